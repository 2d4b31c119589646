"""The features and config settings that the generators may use in one case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fuzzgen.generate.builder.feature import BlockKind, Feature, Generator
from fuzzgen.ir.types import DType

FOCUS_WEIGHT = 3.0
"""It is the weight of a feature that the case is aimed at."""


@dataclass(frozen=True)
class Settings:
    """The config keys that generators ask for. docs/reference/keys.md describes them."""

    tensor_init_type: str = "random"
    exact: bool = False
    max_for_loop_iterations: int = 4
    max_depth: int = 2
    depth_decay: float = 0.5
    probabilities: Mapping[BlockKind, float] = field(default_factory=lambda: {"loop": 0.6, "branch": 0.6})
    wanted_op: str | None = None
    """The case must have it, so it is chosen wherever it can be."""
    banned_ops: frozenset[str] = frozenset()
    input_dtype: DType | None = None
    banned_dtypes: frozenset[DType] = frozenset()

    @property
    def constant_inputs(self) -> bool:
        return self.tensor_init_type in ("constant", "ones", "zeros")


class Policy:
    """The features that are on, each with a weight that says how strongly the case is biased towards it."""

    def __init__(
        self, weights: Mapping[Feature, float], basic: Iterable[Generator] = (), fixed: Iterable[Feature] = ()
    ) -> None:
        """The `basic` generators are always drawn, and the `fixed` features are never disabled."""
        self.weights = dict(weights)
        self.basic = tuple(basic)
        self._fixed = frozenset(fixed)
        self.generators = self._weigh_generators()

    def disable(self, features: Iterable[Feature]) -> None:
        """Turns them off for the rest of the case."""
        for feature in features:
            if feature not in self._fixed:
                self.weights.pop(feature, None)
        self.generators = self._weigh_generators()

    def _weigh_generators(self) -> dict[Generator, float]:
        """A generator that several features share has the greatest of their weights."""
        weights = dict.fromkeys(self.basic, 1.0)
        for feature, weight in self.weights.items():
            for generator in feature.generators:
                weights[generator] = max(weight, weights.get(generator, 0.0))
        return weights
