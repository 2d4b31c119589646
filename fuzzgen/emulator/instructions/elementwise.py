"""Arithmetic over the valid region of the destination: tile by tile, by scalar, and by row or column."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from fuzzgen.emulator.errors import Unsupported
from fuzzgen.emulator.instructions.rules import (
    Scalar,
    apart,
    in_step,
    integers,
    same_type,
    scalar_operand,
    use_scratch,
)
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Marks, Window, merge
from fuzzgen.emulator.numeric import ROUNDINGS, Array, convert, is_integer
from fuzzgen.emulator.tiles import Shape, Tile, smaller

Formula = Callable[..., Array]
_BLOCK_BYTES = 32


def _in_float64(formula: Formula) -> Formula:
    return lambda *operands: formula(*[operand.astype(np.float64) for operand in operands])


def _divide(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b if is_integer(a.dtype) else a / b)


def _leaky(x: Array, slope: Array) -> Array:
    return np.where(x > 0, x, x * slope)


_ARITHMETIC: dict[str, Formula] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "max": np.maximum,
    "min": np.minimum,
}
_BITWISE: dict[str, Formula] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "shl": np.left_shift,
    "shr": np.right_shift,
}
_UNARY: dict[str, Formula] = {
    "abs": np.abs,
    "neg": np.negative,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "exp": _in_float64(np.exp),
    "log": _in_float64(np.log),
    "sqrt": _in_float64(np.sqrt),
}


def _compute(core: Core, formula: Formula, dst: Tile, result: Window, *operands: tuple[Array, Marks]) -> None:
    marks = None
    for _, operand_marks in operands:
        marks = merge(marks, operand_marks)
    core.write(result, convert(formula(*[values for values, _ in operands]), dst.type.dtype), marks)


def _define(
    name: str,
    signatures: str,
    formula: Formula,
    *,
    bitwise: bool = False,
    scratch: Literal["", "row", "tile"] = "",
    reread: int = 0,
) -> None:
    """With `scratch`, the last input is a scratch tile of which that much is used.

    On a2a3 the result may not replace the first `reread` sources, which are needed after it is begun.
    """

    def execute(core: Core, *operands: Tile | Scalar, precisionType: str = "") -> None:
        *sources, dst = operands
        assert isinstance(dst, Tile)
        temporary = sources.pop() if scratch else None
        if bitwise:
            integers(dst)
        result = dst.window(dst.valid)
        windows, inputs = [result], []
        for position, source in enumerate(sources):
            if isinstance(source, Tile):
                same_type(dst, source)
                window = source.window(dst.valid)
                (apart if position < reread and core.arch == "a2a3" else in_step)(result, window)
                windows.append(window)
                inputs.append(core.read(window))
            else:
                inputs.append(scalar_operand(source, dst.type.dtype))
        if isinstance(temporary, Tile):
            use_scratch(core, temporary, *windows, used=(1, dst.valid[1]) if scratch == "row" else dst.valid)
        _compute(core, formula, dst, result, *inputs)

    instruction(f"t{name}", *[f"{inputs}>T" for inputs in signatures.split()])(execute)


for _name, _formula in _UNARY.items():
    _define(_name, "T", _formula)
for _name, _formula in _ARITHMETIC.items():
    _define(_name, "TT", _formula)
    _define(f"{_name}s", "Ts sT" if _name == "div" else "Ts", _formula)
for _name, _formula in _BITWISE.items():
    _define(_name, "TT", _formula, bitwise=True)
_define("not", "T", np.invert, bitwise=True)
_define("shls", "Ts", np.left_shift, bitwise=True)
_define("shrs", "Ts", np.right_shift, bitwise=True)
_define("ands", "Ts", np.bitwise_and, bitwise=True, reread=1)
_define("ors", "Ts", np.bitwise_or, bitwise=True, reread=1)
_define("xor", "TTT", np.bitwise_xor, bitwise=True, scratch="tile")
_define("xors", "TsT", np.bitwise_xor, bitwise=True, scratch="tile", reread=1)
_define("recip", "T", _in_float64(np.reciprocal), reread=1)
_define("rsqrt", "T", _in_float64(lambda x: 1 / np.sqrt(x)), reread=1)
_define("rsqrt", "TT", _in_float64(lambda x: 1 / np.sqrt(x)), scratch="tile", reread=1)
_define("fmod", "TT", np.fmod, reread=2)
_define("fmods", "Ts", np.fmod, reread=1)
# a2a3 puts quotient * divisor in the destination, and then subtracts that from the dividend.
_define("rem", "TTT", np.remainder, scratch="row", reread=1)
_define("rems", "TsT", np.remainder, scratch="row", reread=1)
_define("lrelu", "Ts", _leaky)
_define("prelu", "TTT", _leaky, scratch="tile", reread=2)
_define("addc", "TTT", lambda a, b, c: a + b + c)
_define("subc", "TTT", lambda a, b, c: a - b + c)
_define("addsc", "TsT", lambda a, b, c: a + b + c)
_define("subsc", "TsT", lambda a, b, c: a - b + c)
_define("expands", "s", lambda value: value)


@instruction("tcvt", "T>T")
def _cast(core: Core, src: Tile, dst: Tile, rmode: str = "RINT") -> None:
    if rmode == "NONE":
        rmode = "TRUNC" if is_integer(dst.dtype) else "RINT"
    if rmode not in ROUNDINGS:
        raise Unsupported(f"the rounding mode {rmode}")
    result, source = dst.window(dst.valid), src.window(dst.valid)
    in_step(result, source)
    values, marks = core.read(source)
    if src.dtype == dst.dtype and not is_integer(dst.dtype):
        values = ROUNDINGS[rmode](values.astype(np.float64))  # the device rounds to a whole number
    core.write(result, convert(values, dst.dtype, rmode), marks)


def _partial(formula: Formula, core: Core, a: Tile, b: Tile, dst: Tile) -> None:
    """The formula where both sources are valid, and a copy where only one is."""
    same_type(dst, a, b)
    result = dst.window(dst.valid)
    values = np.zeros(dst.valid, dst.dtype)
    marks = np.zeros(dst.valid, np.uint8)
    filled = np.zeros(dst.valid, bool)
    for source in (a, b):
        rows, cols = smaller(source.valid, dst.valid)
        part, window = np.s_[:rows, :cols], source.window((rows, cols))
        in_step(dst.window((rows, cols)), window)
        new, new_marks = core.read(window)
        values[part] = np.where(filled[part], formula(values[part], new), new)
        if new_marks is not None:
            marks[part] = np.maximum(marks[part], new_marks)
        filled[part] = True
    if not filled.all():
        marks[~filled] = core.mark()
    core.write(result, values, marks)


def _row_vector(core: Core, vector: Tile, result: Window, shape: Shape) -> tuple[Array, Marks]:
    """One value for each row, or in a row-major tile one 32-byte block that repeats along the row."""
    rows, cols = shape
    width = _BLOCK_BYTES // vector.dtype.itemsize if vector.type.row_major and vector.valid[1] > 1 else 1
    window = vector.window((rows, min(width, cols)))
    apart(result, window, "the vector that it broadcasts")
    values, marks = core.read(window)
    if width == 1:
        return values, marks
    repeat = np.arange(cols) % width
    return values[:, repeat], None if marks is None else marks[:, repeat]


def _by_row(formula: Formula, core: Core, a: Tile, b: Tile, *rest: Tile) -> None:
    *scratch, dst = rest
    same_type(dst, a, b)
    swapped = a.valid != dst.valid and b.valid == dst.valid and a.valid[1] < b.valid[1]
    full, vector = (b, a) if swapped else (a, b)
    result, source = dst.window(dst.valid), full.window(dst.valid)
    in_step(result, source)
    inputs = [core.read(source), _row_vector(core, vector, result, dst.valid)]
    use_scratch(core, scratch[0] if scratch else None, result, source)
    _compute(core, formula, dst, result, *(inputs[::-1] if swapped else inputs))


def _by_column(formula: Formula, core: Core, src: Tile, vector: Tile, dst: Tile) -> None:
    same_type(dst, src, vector)
    result, source, line = dst.window(dst.valid), src.window(dst.valid), vector.window((1, dst.valid[1]))
    in_step(result, source)
    if dst.valid[0] > 1:
        # The last row may replace the vector, since nothing reads it afterwards.
        apart(result[:-1], line, "the vector that it broadcasts")
    _compute(core, formula, dst, result, core.read(source), core.read(line))


for _name, _formula in {**_ARITHMETIC, "expdif": lambda a, b: np.exp((a - b).astype(np.float64))}.items():
    instruction(f"trowexpand{_name}", "TT>T", "TTT>T")(partial(_by_row, _formula))
    instruction(f"tcolexpand{_name}", "TT>T")(partial(_by_column, _formula))
for _name in ("add", "mul", "max", "min"):
    instruction(f"tpart{_name}", "TT>T")(partial(_partial, _ARITHMETIC[_name]))


@instruction("trowexpand", "T>T")
def _spread_column(core: Core, src: Tile, dst: Tile) -> None:
    same_type(dst, src)
    result, source = dst.window(dst.valid), src.window((dst.valid[0], 1))
    apart(result, source)
    core.write(result, *core.read(source))


@instruction("tcolexpand", "T>T")
def _spread_row(core: Core, src: Tile, dst: Tile) -> None:
    same_type(dst, src)
    core.write(dst.window(dst.valid), *core.read(src.window((1, dst.valid[1]))))


@instruction("tci", "s>T")
def _count(core: Core, start: Scalar, dst: Tile, descending: str = "false") -> None:
    first, marks = scalar_operand(start, dst.dtype)
    steps = np.arange(dst.valid[1]).astype(dst.dtype)
    core.write(dst.window((1, dst.valid[1])), first - steps if descending == "true" else first + steps, marks)


@instruction("ttri", "i>T")
def _triangle(core: Core, diagonal: int, dst: Tile, upperOrLower: str = "0") -> None:
    distance = np.arange(dst.valid[1]) - np.arange(dst.valid[0])[:, None]
    core.write(dst.window(dst.valid), distance >= diagonal if upperOrLower == "1" else distance <= diagonal)
