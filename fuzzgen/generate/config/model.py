"""The keys of a config entry, with their defaults and limits."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from fuzzgen.errors import did_you_mean
from fuzzgen.generate.config.switches import Choice, as_switches, choice_of_dtypes, choice_of_ops, features_on
from fuzzgen.generate.features.control_flow.branches import IF_DATA, IF_INDEX
from fuzzgen.generate.features.control_flow.loops import FOR_LOOP
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.ir.shapes import MAX_ELEMENTS, MAX_RANK
from fuzzgen.ir.types import Shape
from fuzzgen.targets.registry import TARGETS

MAX_CASES = 1_000_000
MAX_KERNELS = 16
MAX_OPS = 500
MAX_SEED = 2**63 - 1
_BACKENDS = [name.lower() for target in TARGETS.values() for name in target.limits if name]
_PLANNERS = [name.lower() for target in TARGETS.values() for name in target.planners if name]


def _named(*valid: str) -> BeforeValidator:
    def check(value: Any) -> str:
        name = str(value).strip().lower()
        if name not in valid:
            raise ValueError(f"{value!r:.40} is not one of {', '.join(valid)}.{did_you_mean(name, valid)}")
        return name

    return BeforeValidator(check)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_span(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) != 2:
        raise ValueError("expected a number, or [low, high]")
    return value if isinstance(value, list | tuple) else (value, value)


def _within(limit: int) -> AfterValidator:
    def check(span: tuple[int, int]) -> tuple[int, int]:
        if not 1 <= span[0] <= span[1] <= limit:
            raise ValueError(f"expected 1 <= low <= high <= {limit}, found {list(span)}")
        return span

    return AfterValidator(check)


def _shape(shape: Shape) -> Shape:
    if not 1 <= len(shape) <= MAX_RANK or min(shape) < 1:
        raise ValueError("a shape has one to four positive extents")
    if math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(f"{list(shape)} has more than the limit of {MAX_ELEMENTS} elements")
    return shape


Whole = Annotated[int, BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number), Field(ge=0, allow_inf_nan=False)]
Probability = Annotated[Real, Field(le=1)]
Span = Annotated[tuple[Whole, Whole], BeforeValidator(_as_span)]
ValidShape = Annotated[tuple[Whole, ...], AfterValidator(_shape)]
Init = Literal["constant", "random", "normal", "range", "ones", "zeros"]


class Entry(BaseModel):
    """docs/config.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=200)
    description: str = Field("", max_length=2000)
    seed: Whole = Field(0, ge=0, le=MAX_SEED)
    num_instances: Whole = Field(1, ge=1, le=MAX_CASES)
    mode: Annotated[str, _named("sequential", "branching", "mixed")] = "sequential"
    num_kernels: Annotated[Span, _within(MAX_KERNELS)] = (3, 3)
    num_ops_range: Annotated[Span, _within(MAX_OPS)] = (3, 7)
    shape: ValidShape | None = (128, 128)
    """None, written `any`, draws a small shape for each case."""
    input_shapes_list: tuple[Annotated[tuple[ValidShape, ...], Field(min_length=1, max_length=8)], ...] = ()
    tensor_init_type: Annotated[Init, _named(*get_args(Init))] = "random"
    numerics: Annotated[str, _named("derived", "exact")] = "derived"
    atol: Real | None = None
    rtol: Real | None = None
    enable_advanced_ops: bool = False
    enable_for_loop: bool = False
    for_loop_probability: Probability = 0.6
    max_for_loop_iterations: Whole = Field(4, ge=1, le=64)
    enable_if_else: bool = False
    if_else_probability: Probability = 0.6
    max_depth: Whole = Field(2, ge=1, le=4)
    depth_decay: Probability = 0.5
    features: Annotated[frozenset[str], BeforeValidator(features_on)] = frozenset()
    ops: Annotated[Choice, BeforeValidator(choice_of_ops)] = Choice()
    dtypes: Annotated[Choice, BeforeValidator(choice_of_dtypes)] = Choice()
    backend: Annotated[str, _named("any", *_BACKENDS)] = "any"
    planner: Annotated[str, _named("any", *_PLANNERS)] = "any"
    passes: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()

    _named_features: tuple[str, ...] = PrivateAttr(())

    @model_validator(mode="wrap")
    @classmethod
    def _remember_names(cls, keys: Any, validate: Callable[[Any], "Entry"]) -> "Entry":
        entry = validate(keys)
        if isinstance(keys, dict):
            written = {str(name).lower() for name in as_switches(keys.get("features", []))}
            entry._named_features = tuple(sorted(written & entry.features))
        return entry

    @field_validator("shape", mode="before")
    @classmethod
    def _any_shape(cls, value: Any) -> Any:
        return None if str(value).lower() == "any" else value

    @property
    def named_features(self) -> tuple[str, ...]:
        """Returns those that are on by their own names, and not only as members of a group."""
        return self._named_features

    def naming(self, feature: str) -> "Entry":
        """Returns the same entry, as if it named only this feature."""
        entry = self.model_copy()
        entry._named_features = (feature,)
        return entry

    @property
    def always_on(self) -> frozenset[str]:
        """Returns the features of the `enable_` keys, which every case may use. It draws a subset of the others."""
        on: set[str] = set()
        if self.enable_advanced_ops:
            on.update(GROUPS["advanced_ops"])
        if self.enable_for_loop:
            on.add(FOR_LOOP.name)
        if self.enable_if_else:
            on.update((IF_INDEX.name, IF_DATA.name))
        return frozenset(on)
