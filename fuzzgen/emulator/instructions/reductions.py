"""Reductions along rows or columns, over the valid region of the source."""

from functools import partial

import numpy as np

from fuzzgen.emulator.instructions.rules import apart, same_type, use_scratch
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import convert, is_integer
from fuzzgen.emulator.tiles import Tile


def _reduce(method: str, axis: int, core: Core, src: Tile, *rest: Tile, isBinary: str = "") -> None:
    *scratch, dst = rest
    finds_index = method.startswith("arg")
    if not finds_index:
        same_type(dst, src)
    if 0 in src.valid:
        return
    source = src.window(src.valid)
    result = dst.window((src.valid[0], 1) if axis else (1, src.valid[1]))
    values, marks = core.read(source)
    wide = values.astype(np.int64 if is_integer(src.dtype) else np.float64)
    reduced = getattr(wide, method)(axis=axis, keepdims=True)
    # Column reductions gather in one row and may do so in place.
    exclusive = [result] if axis or finds_index else []
    for window in exclusive:
        apart(window, source)
    use_scratch(core, scratch[0] if scratch else None, source, *exclusive)
    core.write(result, convert(reduced, dst.dtype), None if marks is None else marks.max(axis, keepdims=True))


for _method in ("sum", "max", "min", "prod", "argmax", "argmin"):
    instruction(f"trow{_method}", "TT>T")(partial(_reduce, _method, 1))
    instruction(f"tcol{_method}", "T>T", "TT>T")(partial(_reduce, _method, 0))
