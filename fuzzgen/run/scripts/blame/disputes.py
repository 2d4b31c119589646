"""An output and the other values that a golden wants for it: how they are found in a script, and how they differ."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import torch

from fuzzgen.run.reference import Mask, Tolerance
from fuzzgen.run.scripts.request import Blame, Party
from fuzzgen.run.scripts.tolerances import distance, finite_sizes
from fuzzgen.targets.pl.auditing.memory import extent
from fuzzgen.targets.pl.interpreter.values import Array
from fuzzgen.targets.tensors import Tensors

# `torch.testing.assert_close` calls `torch.isclose`.
_COMPARISONS = (
    (torch, "isclose"),
    (torch, "allclose"),
    (torch, "equal"),
    (np, "allclose"),
    (np.testing, "assert_allclose"),
)
UNSEEN = "fuzzgen did not see the golden's values, so the check that fails may also be of something else."
_KEPT = 8
_EXPLAINED = 0.05
"""An explanation must leave no more than this share of the error."""
_PLAINLY_WRONG = 0.02


@dataclass(frozen=True)
class Dispute:
    name: str
    got: Array
    expected: Array
    """Both are FP64."""

    @classmethod
    def of(cls, name: str, got: Array, expected: Array) -> "Dispute":
        return cls(name, got.astype(np.float64), expected.astype(np.float64).reshape(got.shape))

    def beyond(self, tolerance: Tolerance) -> Mask:
        """As in PyPTO's own tests, an element for which the golden has NaN does not count."""
        return np.asarray(
            (distance(self.got, self.expected) > tolerance) & (self.got != self.expected) & ~np.isnan(self.expected)
        )

    def plainly_wrong(self) -> Mask:
        sizes = finite_sizes(self.expected)
        return self.beyond(_PLAINLY_WRONG * (sizes + sizes.mean()))

    def is_settled_by(self, values: Array) -> bool:
        """Says whether these values in the place of `got` would leave next to none of the error."""
        counts = np.isfinite(self.expected)
        error, left = (distance(each, self.expected)[counts] for each in (self.got, values))
        sizes = finite_sizes(self.expected)
        return bool(left.mean() < _EXPLAINED * min(np.minimum(error, sizes.max()).mean(), sizes.mean()))

    def of_the_golden(self, rounding: Tolerance) -> Blame | None:
        """Blames the golden if the output is right within `rounding`."""
        if self.beyond(rounding).any():
            return None
        if np.isnan(self.expected).any():
            return Blame(Party.GOLDEN, f"It gives NaN for {extent(self.name, np.isnan(self.expected))}.")
        largest = distance(self.got, self.expected)[self.got != self.expected].max(initial=0)
        why = f"{self.name} is off by at most {largest:.2g}, which the rounding in the source explains."
        return Blame(Party.GOLDEN, f"{why} The comparison is too strict for these types.")

    def pattern(self, wrong: Mask) -> str:
        """Says where the output is wrong, and how, if that is simple."""
        place = f"The golden differs in {extent(self.name, wrong)}"
        with np.errstate(all="ignore"):
            how = next((text for text, values in self._guesses() if self.is_settled_by(values)), None)
        return f"{place}: {how}." if how else f"{place}."

    def _guesses(self) -> Iterator[tuple[str, Array]]:
        got, expected = self.got, np.nan_to_num(self.expected)
        factor, offset = (got * expected).sum() / (expected * expected).sum(), (got - expected).mean()
        yield f"the results are {factor:.4g} times its values", got / factor
        yield f"the results are its values plus {offset:.4g}", got - offset
        if got.ndim < 2:
            return
        if got.shape[-1] == got.shape[-2]:
            yield "the results are transposed", got.swapaxes(-1, -2)
        for line, axis in (("row", -1), ("column", -2)):
            if got.shape[axis] > 2:
                factors = (got * expected).sum(axis, keepdims=True) / (expected * expected).sum(axis, keepdims=True)
                yield f"each {line} is off by a factor of its own", got / factors
                yield f"each {line} is off by an amount of its own", got - (got - expected).mean(axis, keepdims=True)


class FailedComparisons:
    """Keeps the operands of the last comparisons that failed in this process."""

    def __init__(self) -> None:
        self.pairs = deque[tuple[Any, Any]](maxlen=_KEPT)

    def watch(self) -> None:
        for module, name in _COMPARISONS:
            setattr(module, name, self._watched(getattr(module, name)))

    def dispute_over(self, outputs: Tensors) -> Dispute | None:
        """Finds a comparison of the whole of one of these outputs."""
        for pair in reversed(self.pairs):
            one, other = (each.detach().double().numpy() if torch.is_tensor(each) else each for each in pair)
            for got, expected in ((one, other), (other, one)) if one.size == other.size else ():
                for name, values in outputs.items():
                    if got.size == values.size and np.array_equal(
                        got.ravel(), values.ravel().astype(np.float64), equal_nan=True
                    ):
                        return Dispute.of(name, values, expected)
        return None

    def _watched(self, compare: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(compare)
        def watched(*operands: Any, **options: Any) -> Any:
            holds = False
            try:
                result = compare(*operands, **options)
                holds = result is None or bool(result.all() if torch.is_tensor(result) else result)
                return result
            finally:
                if not holds and sum(isinstance(each, torch.Tensor | np.ndarray) for each in operands[:2]) == 2:
                    self.pairs.append(operands[:2])

        return watched
