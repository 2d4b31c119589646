"""Matrix products on the cube. The left tile gives M and K, and the right tile gives N."""

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Window, merge
from fuzzgen.emulator.numeric import convert
from fuzzgen.emulator.tiles import Tile


def _multiply(core: Core, left: Tile, right: Tile, dst: Tile, addend: Window | None) -> None:
    spaces = (left.type.space, right.type.space, dst.type.space)
    if spaces != ("left", "right", "acc"):
        raise Fault(FaultKind.BROKEN_RULE, f"its tiles are in {', '.join(spaces)}, not in left, right, acc")
    (m, k), n = left.valid, right.valid[1]
    a, a_marks = core.read(left.window((m, k)))
    b, b_marks = core.read(right.window((k, n)))
    product = a.astype(np.float64) @ b.astype(np.float64)
    marks = merge(
        None if a_marks is None else a_marks.max(axis=1, keepdims=True),
        None if b_marks is None else b_marks.max(axis=0, keepdims=True),
    )
    if addend is not None:
        values, addend_marks = core.read(addend)
        product += values.astype(np.float64)
        marks = merge(marks, addend_marks)
    core.write(dst.window((m, n)), convert(product, dst.dtype), marks)


@instruction("tmatmul", "TT>T")
@instruction("tgemv", "TT>T")
def _product(core: Core, left: Tile, right: Tile, dst: Tile, accPhase: str = "") -> None:
    _multiply(core, left, right, dst, None)


@instruction("tmatmul.acc", "TTT>T")
@instruction("tgemv.acc", "TTT>T")
def _accumulate(core: Core, total: Tile, left: Tile, right: Tile, dst: Tile, accPhase: str = "") -> None:
    _multiply(core, left, right, dst, total.window((left.valid[0], right.valid[1])))


@instruction("tmatmul.bias", "TTT>T")
@instruction("tgemv.bias", "TTT>T")
def _with_bias(core: Core, left: Tile, right: Tile, bias: Tile, dst: Tile, accPhase: str = "") -> None:
    _multiply(core, left, right, dst, bias.window((1, right.valid[1])))
