"""Draws constants, index expressions and conditions."""

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder import Builder
from fuzzgen.ir.index import Arith, Condition, Index, Relation, arith
from fuzzgen.ir.types import DType, Number

_RELATIONS: tuple[Relation, ...] = ("<", "<=", ">", ">=", "==", "!=")
_EXTREMES = (1e-7, 3e-7, 2.5e-6, 1e-3, 255.0, 4096.5, 1e5, 1e7, 1.0000001, 0.9999, 1 / 3)
"""Tiny, large and long ones, which a compiler may print, hash or compare with too few digits."""


def constant(b: Builder, dtype: DType) -> int | float:
    rng = b.draft.rng
    sign = -1 if rng.random() < 0.3 else 1
    if dtype is DType.INT32:
        return sign * rng.randint(1, 7)
    if b.draft.policy.exact:
        return sign * rng.choice((0.25, 0.5, 1.0, 2.0, 3.0, 4.0))
    if dtype is DType.FP32 and rng.random() < 0.12:
        return sign * rng.choice(_EXTREMES)
    return sign * rng.randint(1, 24) / 8 if rng.random() < 0.5 else sign * round(rng.uniform(0.1, 3), 2)


def runtime_data(b: Builder) -> str:
    """A small natural number that the compiler cannot know."""
    known = [name for name in b.scalars(Number.INDEX) if name not in b.indices]
    if known and b.draft.rng.random() < 0.7:
        return b.draft.rng.choice(known)
    return b.read(b.draft.indices((max(b.trips, 8),), InRange(0, 4)), b.trip)


def variable(b: Builder) -> str:
    return b.draft.rng.choice(b.indices) if b.indices and b.draft.rng.random() < 0.8 else runtime_data(b)


def below(b: Builder, limit: int) -> Index:
    """An expression that changes at run time and stays in [0, limit)."""
    draft, rng = b.draft, b.draft.rng
    name = variable(b)
    if draft.maybe("negative_index", 0.8):
        negative = Arith("-", name, rng.randint(1, 5))
        form = rng.choice(("max", "%", "//") if draft.limits.floors else ("max",))
        if form == "%":
            return Arith("%", negative, limit)
        raised = Arith("max", negative, 0) if form == "max" else arith("+", Arith("//", negative, 2), 3)
        return Arith("min", raised, limit - 1)
    if draft.maybe("index_arithmetic", 0.8):
        scaled = arith("+", arith("*", name, rng.randint(1, 3)), rng.randint(0, 3))
        return Arith("%", arith("//", scaled, rng.randint(1, 2)), limit)
    return Arith("min", name, limit - 1)


def condition(b: Builder, name: str) -> Condition:
    """On that scalar, and near the values that it takes, so that both outcomes are common."""
    rng = b.draft.rng
    value = rng.choice(b.values(name))
    if b.draft.maybe("index_arithmetic"):
        return Condition("==", Arith("%", name, 2), rng.randint(0, 1))
    return Condition(rng.choice(_RELATIONS), name, value + rng.randint(0, 1))
