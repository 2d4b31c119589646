"""Trigger conditions on one value, one loop or the case's options, written as JSON objects."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, model_serializer

from fuzzgen.analysis.facts import Facts, Maker, Place, Reader, Use, Value
from fuzzgen.analysis.loops import carrying_loops
from fuzzgen.errors import did_you_mean
from fuzzgen.ir.nodes import LoopKind
from fuzzgen.ir.types import DType
from fuzzgen.ops import OPS
from fuzzgen.triggers.properties import OF_A_LOOP


def _one_of(kind: str, names: Any) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"there is no {kind} {name!r:.40}.{did_you_mean(name, names)}")
        return name

    return AfterValidator(check)


class Pattern(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_serializer
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}

    def __str__(self) -> str:
        keys = ", ".join(f"{key} {value}" for key, value in self.model_dump(mode="json").items())
        return f"({keys})"


class ValuePattern(Pattern):
    """One tile has all that is given."""

    made_by: Maker | None = None
    op: Annotated[str, _one_of("op", OPS)] | None = None
    dtype: DType | None = None
    rank: int | None = None
    inside: Place | None = None
    tail: bool | None = None
    """It is only partly valid."""
    reused: bool | None = None
    """It is read more than once."""
    read_by: Reader | None = None
    from_outside: bool | None = None
    """It is read in a block other than its own."""

    def holds(self, facts: Facts) -> bool:
        values = facts.made_by(self.made_by) if self.made_by else facts.values.values()
        return any(self._describes(value, facts) for value in values)

    def _describes(self, value: Value, facts: Facts) -> bool:
        return (
            self.op in (None, value.op)
            and self.dtype in (None, value.tile.dtype)
            and self.rank in (None, len(value.tile.shape))
            and self.tail in (None, value.tile.valid is not None)
            and (self.inside is None or self.inside in value.places)
            and (self.reused is None or self.reused == (facts.use_counts[value.name] > 1))
            and (
                (self.read_by, self.from_outside) == (None, None)
                or any(self._is_read_so(value, use) for use in value.uses)
            )
        )

    def _is_read_so(self, value: Value, use: Use) -> bool:
        return self.read_by in (None, use.read_by) and self.from_outside in (None, value.comes_from_outside(use))


class LoopPattern(Pattern):
    """One loop that carries values is of that kind, and has the property."""

    loop: LoopKind | Literal["any"]
    has: Annotated[str, _one_of("property of a loop", OF_A_LOOP)] | None = None

    def holds(self, facts: Facts) -> bool:
        loops = carrying_loops(facts) if self.loop == "any" else carrying_loops(facts, self.loop)
        return any(self.has is None or OF_A_LOOP[self.has](loop) for loop in loops)


class OptionPattern(Pattern):
    """The case has these options."""

    backend: str | None = None
    planner: str | None = None

    def holds(self, facts: Facts) -> bool:
        return self.backend in (None, facts.case.backend) and self.planner in (None, facts.case.planner)
