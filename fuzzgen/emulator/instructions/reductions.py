"""Reductions along rows or columns, over the valid region of the source."""

from functools import partial

import numpy as np

from fuzzgen.emulator.instructions.operands import is_true, use_scratch
from fuzzgen.emulator.instructions.overlap import apart
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import Array, convert, is_integer, widened
from fuzzgen.emulator.tiles import Tile


def _sum_by_halves(rows: Array, arch: str) -> Array:
    """An odd row goes to the first pair on a2a3 and to the last on a5 (a2a3/TColSum.hpp:19, a5/TColSum.hpp:33)."""
    while len(rows) > 1:
        sums = rows[:-1:2] + rows[1::2]
        if len(rows) % 2:
            sums[0 if arch == "a2a3" else -1] += rows[-1]
        rows = sums
    return rows


def _sum_in_turn(rows: Array, arch: str) -> Array:
    """a5 adds two rows to each other before it adds them to the total (a5/TColReduceOps.hpp:46)."""
    if arch == "a5":
        paired = len(rows) - 1 + len(rows) % 2
        rows = np.concatenate([rows[:1], rows[1:paired:2] + rows[2:paired:2], rows[paired:]])
    return np.add.accumulate(rows, axis=0, dtype=rows.dtype)[-1:]


def _reduce(method: str, axis: int, core: Core, src: Tile, *rest: Tile, isBinary: str = "false") -> None:
    scratch, dst = rest if len(rest) > 1 else (None, rest[0])
    if 0 in src.valid:
        return
    result = dst.window((src.valid[0], 1) if axis else (1, src.valid[1]))
    values, marks = core.read(src.region)
    if method == "sum" and axis == 0:
        # The headers spell out these additions, each of which rounds. A row is summed inside the hardware.
        reduced = (_sum_by_halves if is_true(isBinary, "isBinary") else _sum_in_turn)(values, core.arch)
    else:
        wide = values.astype(np.int64) if is_integer(src.dtype) else widened(values)
        reduced = getattr(wide, method)(axis=axis, keepdims=True)
    # Column reductions gather in one row, and may do so in the first row of the source.
    exclusive = [result] if axis or method.startswith("arg") else []
    apart(result, src.region if exclusive else src.window((src.valid[0] - 1, src.valid[1]), 1, 0))
    use_scratch(core, scratch, src.region, *exclusive)
    core.write(result, convert(reduced, dst.dtype), None if marks is None else marks.max(axis, keepdims=True))


for _method in ("sum", "max", "min", "prod"):
    instruction(f"trow{_method}", "TW>T")(partial(_reduce, _method, 1))
    instruction(f"tcol{_method}", "T>T")(partial(_reduce, _method, 0))
instruction("tcolsum", "TW>T")(partial(_reduce, "sum", 0))
for _method in ("argmax", "argmin"):
    instruction(f"trow{_method}", "TW>X")(partial(_reduce, _method, 1))
    instruction(f"tcol{_method}", "TW>X")(partial(_reduce, _method, 0))
