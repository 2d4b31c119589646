"""Conversion of a tile to another element type."""

import numpy as np

from fuzzgen.emulator.instructions.operands import chosen, valid_part
from fuzzgen.emulator.instructions.overlap import Order, apart, in_order
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import FP4_PAIR, ROUNDINGS, convert, is_integer, pack_fp4, unpack_fp4, widened
from fuzzgen.emulator.tiles import Tile

_MODES = {mode: mode for mode in (*ROUNDINGS, "NONE")}


def _rounding(asked: str, src: Tile, dst: Tile) -> str:
    """Returns the mode that the device uses (a2a3/TCvt.hpp:88 to 750, a5/TCvt.hpp:2959)."""
    mode = chosen(_MODES, asked, "rounding mode")
    if mode == "NONE" or (mode == "ODD" and (src.dtype.name, dst.dtype.name) != ("float32", "float16")):
        return "TRUNC" if is_integer(dst.dtype) else "RINT"
    is_fp8 = dst.dtype.itemsize == 1 and not is_integer(dst.dtype) and dst.dtype != FP4_PAIR
    return "RINT" if is_fp8 else mode  # a5/TCvt.hpp:1123


@instruction("tcvt", "T>T")
def _cast(core: Core, src: Tile, dst: Tile, rmode: str = "RINT") -> None:
    mode = _rounding(rmode, src, dst)
    if FP4_PAIR in (src.dtype, dst.dtype):
        _cast_fp4(core, src, dst, mode)
        return
    source = valid_part(src, dst.valid)
    in_order(dst.region, source, Order.TAILS_LAST if core.arch == "a2a3" else Order.ROWS)  # a2a3/TCvt.hpp:1136
    values, marks = core.read(source)
    if src.dtype == dst.dtype:
        values = ROUNDINGS[mode](widened(values))  # the device rounds to a whole number
    core.write(dst.region, convert(values, dst.dtype, mode), marks)


def _cast_fp4(core: Core, src: Tile, dst: Tile, mode: str) -> None:
    """The columns of an FP4 tile are counted in pairs."""
    rows, cols = dst.valid
    if dst.dtype == FP4_PAIR:
        source = src.window((rows, 2 * cols))
        in_order(dst.region, source)
        values, marks = core.read(source)
        pair_marks = None if marks is None else np.maximum(marks[:, ::2], marks[:, 1::2])
        core.write(dst.region, pack_fp4(values, mode), pair_marks)
    else:
        source = src.window((rows, -(-cols // 2)))
        apart(dst.region, source)
        values, marks = core.read(source)
        element_marks = None if marks is None else marks.repeat(2, axis=1)[:, :cols]
        core.write(dst.region, convert(unpack_fp4(values)[:, :cols], dst.dtype), element_marks)
