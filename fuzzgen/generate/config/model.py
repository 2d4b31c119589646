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
    """One entry of a config. The manual's table of keys is made from these docstrings."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=200)
    """It starts the names of the entry's cases, and seeds them. It is unique in the file."""
    description: str = Field("", max_length=2000)
    """It is copied into each module as text."""
    seed: Whole = Field(0, ge=0, le=MAX_SEED)
    """`--seed` overrides it."""
    num_instances: Whole = Field(1, ge=1, le=MAX_CASES)
    """The number of cases. `--count` sets the total instead, and the entries take turns."""
    mode: Annotated[str, _named("sequential", "branching", "mixed")] = "sequential"
    """`sequential`: each kernel feeds the next. `branching`: kernels share inputs, and merge kernels join their
    results. `mixed`: a random graph, which has both a fork and a chain from three kernels on.
    """
    num_kernels: Annotated[Span, _within(MAX_KERNELS)] = (3, 3)
    """A number or `[low, high]`, up to 16. Merge kernels, and those that a feature needs, come on top."""
    num_ops_range: Annotated[Span, _within(MAX_OPS)] = (3, 7)
    """Ops in a kernel: a number or `[low, high]`, up to 500. Ops that repair a domain or complete a feature come on
    top. `num_ops` is an alias.
    """
    shape: ValidShape | None = (128, 128)
    """The shape of the inputs, with one to four extents. `any` draws a small shape for each case."""
    input_shapes_list: tuple[Annotated[tuple[ValidShape, ...], Field(min_length=1, max_length=8)], ...] = ()
    """For each kernel, the shapes of its one to eight inputs. Kernels past the end use `shape`. An input that another
    kernel feeds has that kernel's shape.
    """
    tensor_init_type: Annotated[Init, _named(*get_args(Init))] = "random"
    """`random` and `normal`: standard normal. `range`: uniform in [0, 1). `constant`: input i is 2 + 0.5 i. Or `ones`
    or `zeros`. Drawn integers, and all drawn inputs under `exact`, are from -8 to 8, or from 0 with `range`. Index
    tensors always follow their contracts.
    """
    numerics: Annotated[str, _named("derived", "exact")] = "derived"
    """`exact` uses only small integers, powers of two and exact ops, and compares with no tolerance."""
    atol: Real | None = None
    """With this or `rtol`, an element may be off by `atol + rtol * abs(expected)`, and a missing one is 0. Cases are
    drawn again until a correct compiler must meet that, if any can be.
    """
    rtol: Real | None = None
    """Without this and `atol`, each element has a derived tolerance."""
    enable_advanced_ops: bool = False
    """Every case may use reductions, broadcasts and matmul."""
    enable_for_loop: bool = False
    """Every case may use loops that carry values."""
    for_loop_probability: Probability = 0.6
    """The chance that a block of two or more ops gets such a loop."""
    max_for_loop_iterations: Whole = Field(4, ge=1, le=64)
    """The most iterations of such a loop. Loops over the tiles of a tensor take as many as they need."""
    enable_if_else: bool = False
    """Every case may branch on a loop index or on runtime data."""
    if_else_probability: Probability = 0.6
    """The chance that a block of two or more ops gets a branch."""
    max_depth: Whole = Field(2, ge=1, le=4)
    """How deep those loops and branches nest."""
    depth_decay: Probability = 0.5
    """It multiplies both chances at each level."""
    features: Annotated[frozenset[str], BeforeValidator(features_on)] = frozenset()
    """Features, groups or `all`: a name, a list, or a mapping to `true` and `false` that is applied in order. Each case
    draws up to 24 of those that are on. Those that are on by their own names take turns. Others may show as a side
    effect, since a swap needs a loop.
    """
    ops: Annotated[Choice, BeforeValidator(choice_of_ops)] = Choice()
    """Written like `features`. Each case has one of the ops that are on, in turn, even if it is the trigger of a known
    bug. The features and the back end that it needs are switched on. No case has an op that is `false`.
    """
    dtypes: Annotated[Choice, BeforeValidator(choice_of_dtypes)] = Choice()
    """Written like `features`, with `fp32`, `fp16`, `bf16`, `int8`, `int16`, `int32` and `int64`. Each case's inputs
    have one that is on, and the next is taken after each round of `ops`. No tile has one that is `false`.
    """
    backend: Annotated[str, _named("any", *_BACKENDS)] = "any"
    """On `pl`: `a2a3` or `a5`. `any` draws one for each case. `cann` ignores it."""
    planner: Annotated[str, _named("any", *_PLANNERS)] = "any"
    """On `pl`, the memory planner: `pypto`, `dsa_rp` or `ptoas`. `any` draws one for each case. `cann` ignores it."""
    passes: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """On `pl`, a pass or a list of passes to aim at. `--pass` overrides it."""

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
