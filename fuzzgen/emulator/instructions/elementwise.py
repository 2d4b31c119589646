"""Arithmetic on tiles and scalars, over the valid region of the destination."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.operands import Operand, remembered, scalar_operand, use_scratch, valid_part
from fuzzgen.emulator.instructions.overlap import (
    REPEAT_BYTES,
    Order,
    apart,
    arithmetic_order,
    in_order,
    overlap,
    overlaps_partly,
    stride_fits,
)
from fuzzgen.emulator.instructions.table import Execute, instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Window, merge
from fuzzgen.emulator.numeric import Array, convert, is_integer
from fuzzgen.emulator.tiles import Tile

Formula = Callable[..., Array]


def _in_float64(formula: Formula) -> Formula:
    return lambda operand: formula(operand.astype(np.float64))


def _divide(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b if is_integer(a.dtype) else a / b)


def _leaky(x: Array, slope: Array) -> Array:
    return np.where(x > 0, x, x * slope)


ARITHMETIC: dict[str, Formula] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "max": np.maximum,
    "min": np.minimum,
}
_UNARY: dict[str, Formula] = {
    "abs": np.abs,
    "not": np.invert,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "exp": _in_float64(np.exp),
    "log": _in_float64(np.log),
    "sqrt": _in_float64(np.sqrt),
}
_RSQRT = _in_float64(lambda x: 1 / np.sqrt(x))


def compute(core: Core, formula: Formula, result: Window, *operands: Operand) -> None:
    arguments, marks = [], None
    for values, operand_marks in operands:
        arguments.append(values)
        if operand_marks is not None:
            marks = merge(marks, operand_marks)
    core.write(result, convert(formula(*arguments), result.dtype), marks)


def _define(
    name: str, signature: str, formula: Formula, *, reread: int = 0, by_rows: bool = False, as_scalar: bool = False
) -> Execute:
    """The keywords say how a2a3 does it.

    The result may not replace the first `reread` tiles, which are needed after it is begun. With `by_rows`
    the header has a loop over the rows. With `as_scalar` it calls an instruction that takes a scalar.
    """
    has_scratch = signature.endswith("W")
    has_scalar = as_scalar or "s" in signature
    is_source = [role == "T" for role in signature]
    scalar_positions = [position for position, role in enumerate(signature) if role == "s"]

    @remembered
    def windows(arch: str, *operands: Tile) -> list[Window]:
        *tiles, dst = operands
        result = dst.region
        sources = [valid_part(tile, dst.valid) for tile in tiles]
        if reread or any(overlaps_partly(result, source) for source in sources):
            order = Order.ROWS if by_rows or arch == "a5" else arithmetic_order(dst, tiles, has_scalar)
            for position, source in enumerate(sources):
                if position < reread and arch == "a2a3":
                    apart(result, source)
                else:
                    in_order(result, source, order)
        return sources

    # Results are rounded once from the exact value, which is as good as any `precisionType` asks for.
    def execute(core: Core, *operands: Any, precisionType: str = "") -> None:
        dst = operands[-1]
        sources = windows(core.arch, *compress(operands, is_source), dst)
        inputs = [core.read(source) for source in sources]
        for position in scalar_positions:
            inputs.insert(position, scalar_operand(operands[position], dst.dtype))
        if has_scratch:
            use_scratch(core, operands[-2], dst.region, *sources, used=(1, dst.valid[1]) if by_rows else dst.valid)
        compute(core, formula, dst.region, *inputs)

    return instruction(f"t{name}", f"{signature}>T")(execute)


for _name, _formula in _UNARY.items():
    _define(_name, "T", _formula)
for _name, _formula in ARITHMETIC.items():
    _define(_name, "TT", _formula)
    _define(f"{_name}s", "Ts", _formula)
_define("neg", "T", np.negative, as_scalar=True)
# a2a3 fills the destination with the scalar, and then uses it as an operand (a2a3/TDivS.hpp:57, TBitwiseSOp.hpp:99).
_define("divs", "sT", _divide, reread=1)
_define("recip", "T", _in_float64(np.reciprocal), reread=1)
_define("ands", "Ts", np.bitwise_and, reread=1)
_define("ors", "Ts", np.bitwise_or, reread=1)
_define("xors", "TsW", np.bitwise_xor, reread=1)
_define("and", "TT", np.bitwise_and)
_define("or", "TT", np.bitwise_or)
_define("xor", "TTW", np.bitwise_xor)
_define("shl", "TT", np.left_shift, by_rows=True)
_define("shr", "TT", np.right_shift, by_rows=True)
_define("shls", "Ts", np.left_shift)
_define("shrs", "Ts", np.right_shift)
_define("rsqrt", "T", _RSQRT)
_define("rsqrt", "TW", _RSQRT, by_rows=True)
# a2a3 works out quotient * divisor in the destination, and subtracts that (a2a3/TFmod.hpp:20, TRem.hpp:23).
_define("fmod", "TT", np.fmod, reread=2, by_rows=True)
_define("fmods", "Ts", np.fmod, reread=1, by_rows=True)
_floored_remainder = _define("rem", "TTW", np.remainder, reread=2, by_rows=True)
_define("rems", "TsW", np.remainder, reread=1, by_rows=True)
_define("lrelu", "Ts", _leaky)
# a2a3 multiplies into the destination, and then selects between that and the first source (a2a3/TPrelu.hpp:46).
_define("prelu", "TTW", _leaky, reread=1)
_define("addc", "TTT", lambda a, b, c: a + b + c)
_define("subc", "TTT", lambda a, b, c: a - b + c)
_define("addsc", "TsT", lambda a, b, c: a + b + c)
_define("subsc", "TsT", lambda a, b, c: a - b + c)


@instruction("trem", "TTW>T")
def _remainder(core: Core, dividend: Tile, divisor: Tile, scratch: Tile, dst: Tile, precisionType: str = "") -> None:
    """a2a3 turns INT32 sources into floats where they lie, and leaves the divisor so (a2a3/TRem.hpp:78 and 101)."""
    _floored_remainder(core, dividend, divisor, scratch, dst)
    if core.arch == "a2a3" and is_integer(dst.dtype):
        if overlap(divisor.window(dst.valid), dividend.window(dst.valid)):
            raise Fault(FaultKind.OVERLAP, "the integer dividend overlaps the divisor, and both are converted in place")
        core.spoil(divisor.window(dst.valid))


def _partial_order(core: Core, dst: Tile, wide: Tile, narrow: Tile) -> Order:
    """Follows a2a3/TPartOp.hpp:137"""
    rows, cols = narrow.valid
    by_strips = stride_fits(dst, wide, narrow) and rows * REPEAT_BYTES >= cols * dst.dtype.itemsize
    return Order.STRIPS if core.arch == "a2a3" and by_strips else Order.ROWS


def _partial(formula: Formula, core: Core, a: Tile, b: Tile, dst: Tile) -> None:
    """Computes the formula where both sources are valid, and a copy where only one is."""
    if 0 in dst.valid:
        return
    wide, narrow = (a, b) if a.valid == dst.valid else (b, a)
    rows, cols = narrow.valid
    if wide.valid != dst.valid or rows > dst.valid[0] or cols > dst.valid[1]:
        # a2a3 then writes nothing at all (a2a3/TPartAdd.hpp:36, a5/TPartBinOps.hpp:155).
        raise Fault(FaultKind.BROKEN_RULE, "one source must be valid as far as the result, and the other no further")
    both = dst.window(narrow.valid)
    in_order(dst.region, wide.region)
    if core.arch == "a2a3" and cols < dst.valid[1]:
        # The wider source is copied into the destination before the other is read (a2a3/TPartOp.hpp:174).
        apart(dst.region, narrow.region, "the narrower source")
    else:
        order = _partial_order(core, dst, wide, narrow)
        in_order(both, wide.window(narrow.valid), order)
        in_order(both, narrow.region, order)
    (wide_values, wide_marks), (narrow_values, narrow_marks) = core.read(wide.region), core.read(narrow.region)
    values = wide_values.copy()
    values[:rows, :cols] = formula(values[:rows, :cols], narrow_values)
    if narrow_marks is not None:
        narrow_marks = np.pad(narrow_marks, ((0, dst.valid[0] - rows), (0, dst.valid[1] - cols)))
    core.write(dst.region, values, merge(wide_marks, narrow_marks))


for _name in ("add", "mul", "max", "min"):
    instruction(f"tpart{_name}", "TT>T")(partial(_partial, ARITHMETIC[_name]))
