"""Scalar arithmetic. Integers are held as signed numbers of their width, so a true `i1` is -1."""

import operator
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Unwritten
from fuzzgen.emulator.numeric import Number, dtype_named, fit, from_bits, is_integer, truncated_quotient, wrap
from fuzzgen.emulator.pto.builder import Builder, form

Formula = Callable[..., Any]
VECTOR = "vector<4xi16>"
"""The type in which a merge sort reports its counts."""
_SMALL = 1 << 31
_DECIMAL = re.compile(r"-?\d+\.")


def _bits(type: str) -> int:
    return 1 if type == "i1" else 8 * dtype_named(type).itemsize


@cache
def fitter(type: str) -> Callable[[Any], Number]:
    """Returns what wraps or rounds a number to `type`."""
    dtype, bits = dtype_named(type), _bits(type)
    if is_integer(dtype):
        half, mask = 1 << (bits - 1) if dtype.kind == "i" else 0, (1 << bits) - 1
        return lambda value: ((value + half) & mask) - half
    return lambda value: fit(value, dtype)


def _require(type: str, integer: bool) -> None:
    if is_integer(dtype_named(type)) != integer:
        raise Fault(FaultKind.TYPE, f"it takes {'an integer' if integer else 'a float'} type, not {type}")


def _unsigned(formula: Formula, type: str) -> Formula:
    bits = _bits(type)
    return lambda *operands: formula(*[wrap(operand, bits, False) for operand in operands])


def _emit(builder: Builder, formula: Formula, result_type: str, slots: list[int]) -> int:
    """Emits an operation of one operand or of two. If one came from unwritten memory, so does the result."""
    result, fit_result = builder.result(result_type), fitter(result_type)
    first, last = slots[0], slots[-1]
    is_wide = result_type in ("index", "i64", "i32")

    def unary(core: Core) -> None:
        values = core.values
        a = values[first]
        values[result] = a if type(a) is Unwritten else fit_result(formula(a))

    def binary(core: Core) -> None:
        values = core.values
        a, b = values[first], values[last]
        if type(a) is Unwritten:
            values[result] = a
        elif type(b) is Unwritten:
            values[result] = b
        else:
            value = formula(a, b)
            # Most results are indices, which need no wrapping.
            values[result] = value if is_wide and 0 <= value < _SMALL else fit_result(value)

    builder.emit(unary if len(slots) == 1 else binary)
    return result


_SIGNED: dict[str, Formula] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": truncated_quotient,
    "remsi": lambda a, b: a - b * truncated_quotient(a, b),
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": lambda a, b: a << (b & 63),
    "shrsi": lambda a, b: a >> (b & 63),
    "minsi": min,
    "maxsi": max,
}
_UNSIGNED = {name.replace("si", "ui"): formula for name, formula in _SIGNED.items() if name.endswith("si")}
_FLOAT: dict[str, Formula] = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "divf": np.divide,
    "remf": np.fmod,
    "minimumf": np.minimum,
    "maximumf": np.maximum,
}
_BINARY = {**_SIGNED, **_UNSIGNED, **_FLOAT}
_ORDER: dict[str, Formula] = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_INTEGER_PREDICATES: dict[str, Formula] = {
    "eq": operator.eq,
    "ne": operator.ne,
    **{sign + name: formula for sign in "su" for name, formula in _ORDER.items()},
}
_FLOAT_PREDICATES: dict[str, Formula] = {
    "oeq": operator.eq,
    "one": lambda a, b: a < b or a > b,
    "une": operator.ne,
    **{f"o{name}": formula for name, formula in _ORDER.items()},
}
# Whether the source and the result are integers.
_CASTS = {
    **dict.fromkeys(
        ("index_cast", "index_castui", "extsi", "extui", "trunci", "unrealized_conversion_cast"), (True, True)
    ),
    **dict.fromkeys(("extf", "truncf"), (False, False)),
    **dict.fromkeys(("sitofp", "uitofp"), (True, False)),
    **dict.fromkeys(("fptosi", "fptoui"), (False, True)),
}


def _operation(builder: Builder) -> str:
    return builder.place.instruction.partition(".")[2]


@form("arith.constant", r"(\S{1,400}) : (\S+)")
def _constant(builder: Builder, text: str, type: str) -> None:
    if (text, type) == ("dense<0>", VECTOR):
        builder.result(type)
        return
    dtype = dtype_named(type)
    try:
        if text.startswith("0x"):
            value = from_bits(int(text, 16), dtype)
        else:
            value = int(text) if is_integer(dtype) else float(text)
    except ValueError:
        raise Malformed(f"{text} is not a number of type {type}") from None
    if not (is_integer(dtype) or text.startswith("0x") or _DECIMAL.match(text)):
        raise Fault(
            FaultKind.ASSEMBLER_RULE, f"a constant of a float type needs a decimal point (MLIR; {text} : {type})"
        )
    builder.result(type, builder.new_slot(fitter(type)(value)))


@form(" ".join(f"arith.{name}" for name in _BINARY), "NAME, NAME : TYPE")
def _binary(builder: Builder, a: str, b: str, type: str) -> None:
    name = _operation(builder)
    _require(type, integer=name not in _FLOAT)
    formula = _unsigned(_BINARY[name], type) if name in _UNSIGNED else _BINARY[name]
    left, right = builder.use(a, type), builder.use(b, type)
    builder.kernel.formulas[_emit(builder, formula, type, [left, right])] = (name, left, right)


@form("arith.select", "NAME, NAME, NAME : TYPE")
def _select(builder: Builder, condition: str, a: str, b: str, type: str) -> None:
    chooser, first, second = builder.use_all([condition, a, b], ["i1", type, type])
    result = builder.result(type)

    def step(core: Core) -> None:
        values = core.values
        chosen = values[chooser]
        values[result] = chosen if isinstance(chosen, Unwritten) else values[first if chosen else second]

    builder.emit(step)


@form("arith.negf math.absf math.absi", "NAME : TYPE")
def _unary(builder: Builder, a: str, type: str) -> None:
    name = _operation(builder)
    _require(type, integer=name == "absi")
    _emit(builder, operator.neg if name == "negf" else abs, type, [builder.use(a, type)])


@form("arith.cmpi arith.cmpf", r"(\w+), NAME, NAME : TYPE")
def _compare(builder: Builder, predicate: str, a: str, b: str, type: str) -> None:
    integer = _operation(builder) == "cmpi"
    _require(type, integer)
    formula = (_INTEGER_PREDICATES if integer else _FLOAT_PREDICATES).get(predicate)
    if formula is None:
        raise Unsupported(f"the predicate {predicate}")
    if integer and predicate.startswith("u"):
        formula = _unsigned(formula, type)
    left, right = builder.use(a, type), builder.use(b, type)
    builder.kernel.formulas[_emit(builder, formula, "i1", [left, right])] = (predicate, left, right)


@form(
    " ".join(f"{'builtin' if name.startswith('unrealized') else 'arith'}.{name}" for name in _CASTS),
    "NAME : TYPE to TYPE",
)
def _cast(builder: Builder, a: str, source: str, target: str) -> None:
    name = _operation(builder)
    for type, integer in zip((source, target), _CASTS[name], strict=True):
        _require(type, integer)
    formula: Formula = operator.pos
    if name in ("extui", "uitofp", "index_castui"):
        formula = _unsigned(formula, source)
    elif name.startswith("fpto"):
        formula = partial(fit, dtype=dtype_named(target))
    _emit(builder, formula, target, [builder.use(a, source)])
