"""Index expressions and conditions that are known only at run time."""

from typing import Literal

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import combine, compute, unmarked
from fuzzgen.generate.features.vector.dtypes import index_dtype
from fuzzgen.ir.index import RELATIONS, Arith, Condition, Index, Scalar, arith
from fuzzgen.ir.nodes import Apply, If, Jump, Read, Write
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import DType, Number
from fuzzgen.kernel_facts.facts import Facts

_CONNECTIVES: tuple[Literal["and", "or"], ...] = ("and", "or")
_ROUNDING_OPERATORS = ("//", "%", "max")


def runtime_data(b: Builder) -> str:
    """Returns a small natural number that the compiler cannot know."""
    known = [name for name in b.scalars(Number.INDEX) if name not in b.context.indices]
    if known and b.chance(0.7):
        return b.rng.choice(known)
    table = b.tensors.indices((max(b.context.iterations, 8),), InRange(0, 4), dtype=index_dtype(b))
    return b.read(table, b.context.iteration)


def variable(b: Builder) -> str:
    """Returns a loop index, or runtime data."""
    if b.context.indices and b.chance(0.8):
        return b.rng.choice(b.context.indices)
    return runtime_data(b)


def below(b: Builder, limit: int) -> Index:
    """Returns an expression that changes at run time and stays in [0, limit)."""
    name = variable(b)
    if b.maybe(NEGATIVE_INDEX, 0.8):
        return _from_negative(b, Arith("-", name, b.rng.randint(1, 5)), limit)
    if b.maybe(INDEX_ARITHMETIC, 0.8):
        scaled = arith("+", arith("*", name, b.rng.randint(1, 3)), b.rng.randint(0, 3))
        if b.limits.shifts and b.chance(0.3):
            scaled = Arith(">>", arith("+", Arith("<<", name, b.rng.randint(1, 2)), name), 1)
        return Arith("%", arith("//", scaled, b.rng.randint(1, 2)), limit)
    return Arith("min", name, limit - 1)


def _from_negative(b: Builder, negative: Arith, limit: int) -> Index:
    operator = b.rng.choice(_ROUNDING_OPERATORS) if b.limits.floor_division else "max"
    if operator == "%":
        return Arith("%", negative, limit)
    if operator == "//":
        return Arith("min", arith("+", Arith("//", negative, 2), 3), limit - 1)
    return Arith("min", Arith("max", negative, 0), limit - 1)


def condition_on(b: Builder, name: str) -> Condition:
    if b.maybe(COMPOUND_CONDITIONS, 0.8):
        other = variable(b) if b.chance(0.5) else name
        return Condition(b.rng.choice(_CONNECTIVES), _comparison(b, name), _comparison(b, other))
    return _comparison(b, name)


def _comparison(b: Builder, name: str) -> Condition:
    """It is near the values that the scalar takes, so that both outcomes are common."""
    if b.maybe(INDEX_ARITHMETIC):
        return Condition("==", Arith("%", name, 2), b.rng.randint(0, 1))
    value = b.rng.choice(b.values_of(name))
    return Condition(b.rng.choice(RELATIONS), name, value + b.rng.randint(0, 1))


def use_runtime_scalar(b: Builder, x: str) -> str:
    """Uses it as an operand where the target takes one, and otherwise as the row that a load starts at."""
    tile = b.tile(x)
    if not b.scope.ops["adds"].runtime or b.chance(0.3):
        tensor = b.tensors.input(resized(tile.shape, 0, tile.shape[0] + 4), tile.dtype)
        return combine(b, x, b.load(tensor, (below(b, 5), *origin(tile.shape[1:])), tile.shape, tile.valid))
    floats = b.scalars(Number.FLOAT) if tile.dtype is DType.FP32 else []
    operand: Scalar
    if floats and b.chance(0.6):
        operand = b.rng.choice(floats)
    elif b.has(INDEX_ARITHMETIC, NEGATIVE_INDEX):
        operand = arith("+", below(b, 5), 2)
    else:
        operand = arith("+", variable(b), 2)
    return compute(b, b.rng.choice(("adds", "subs", "muls")), x, scalar=operand)


def has_runtime_operand(facts: Facts) -> bool:
    return any(isinstance(node.scalar, str | Arith) for node in facts.body.of(Apply))


def operators_on_negatives(facts: Facts) -> set[str]:
    """Returns those whose left side is a difference."""
    rounding = (each for each in facts.arithmetic if each.op in _ROUNDING_OPERATORS)
    return {each.op for each in rounding if isinstance(each.left, Arith) and each.left.op == "-"}


def _has_compound_condition(facts: Facts) -> bool:
    around_calls = [each for call in facts.calls for each in call.around if isinstance(each, If)]
    tests: list[If | Jump] = [*facts.body.of(If), *facts.body.of(Jump), *around_calls]
    return any(each.condition.is_compound for each in tests)


def under_a_condition(b: Builder, x: str) -> str:
    with b.branch(condition_on(b, variable(b))) as branch:
        branch.then(unmarked(b, grow(b, x, 1)))
        branch.otherwise(unmarked(b, x))
    return branch.result


_USE_SCALAR = OpGenerator(use_runtime_scalar)

RUNTIME_SCALARS = Feature(
    "runtime_scalars",
    Group.TYPES,
    "Scalars read from tensors or passed in, as operands and offsets",
    lambda facts: facts.body.of(Read) or facts.body.of(Write) or has_runtime_operand(facts),
    (_USE_SCALAR,),
)
INDEX_ARITHMETIC = Feature(
    "index_arithmetic",
    Group.TYPES,
    "`//`, `%`, `max` and shifts on indices",
    lambda facts: any(each.op in _ROUNDING_OPERATORS for each in facts.arithmetic),
    (_USE_SCALAR,),
)
NEGATIVE_INDEX = Feature(
    "negative_index",
    Group.TYPES,
    "Index arithmetic with negative intermediate values",
    operators_on_negatives,
    (_USE_SCALAR,),
)
SCALAR_ARGUMENTS = Feature(
    "scalar_arguments",
    Group.ORCHESTRATION,
    "A kernel with scalar parameters",
    lambda facts: facts.kernel.scalars,
    (_USE_SCALAR,),
)
COMPOUND_CONDITIONS = Feature(
    "compound_conditions",
    Group.CONTROL_FLOW,
    "Conditions joined by `and` and `or`",
    _has_compound_condition,
    (OpGenerator(under_a_condition, weight=0.5),),
)
