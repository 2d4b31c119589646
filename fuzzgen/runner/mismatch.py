"""Describes wrong values, in words and as a small picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.oracle.compare import compare
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.reference import Mask, Reference
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.tensors import Arguments, Tensors

_PICTURE_SIDE = 64


def find_mismatch(reference: Reference, before: Arguments, after: Tensors) -> Outcome | None:
    wrong = reference.wrong_elements(before, after)
    if not wrong:
        return None
    symptom = "wrong values" if wrong.keys() <= reference.expected.keys() else "an input changed"
    lines = [_describe(name, reference, np.asarray(before[name]), after[name], mask) for name, mask in wrong.items()]
    first_mask = next(iter(wrong.values()))
    return Outcome(Verdict.MISMATCH, symptom, "\n".join(lines), picture=_picture(first_mask), names_cause=False)


def _describe(name: str, reference: Reference, before: NDArray[Any], after: NDArray[Any], wrong: Mask) -> str:
    expected, tolerance = reference.expected.get(name, before), reference.tolerances.get(name, 0.0)
    # A NaN or an infinity that is right is not the worst element.
    counts = wrong | (np.isfinite(after) & np.isfinite(expected))
    got, wanted = (np.where(counts, values.astype(np.float64), 0) for values in (after, expected))
    difference = compare(got, wanted, tolerance)
    wrong_values = after[wrong].astype(np.float64)
    heading = f"{name} {list(after.shape)}: {wrong_values.size} of {after.size} elements are off"
    if np.array_equal(wrong_values, before[wrong].astype(np.float64), equal_nan=True):
        heading += ", and hold what they held before the run"
    worst = difference.worst
    lines = [
        heading,
        f"  worst at {list(worst.index)}: got {worst.got:.9g}, expected {worst.expected:.9g}, "
        f"tolerance {worst.tolerance:.3g}",
    ]
    not_finite = np.count_nonzero(~np.isfinite(wrong_values))
    cosine = "none" if difference.cosine is None else f"{difference.cosine:.6f}"
    if not_finite == after.size:
        lines.append("  every element is NaN or infinite")
    else:
        errors = f"MAE {difference.mae:.3g}, RMSE {difference.rmse:.3g}, max error {difference.max_abs:.3g}"
        left_out = f"{not_finite} are NaN or infinite; of the others: " if not_finite else ""
        lines.append(f"  {left_out}{errors}, cosine {cosine}")
    return "\n".join(lines)


def _picture(wrong: Mask) -> tuple[str, ...]:
    shares = wrong.reshape(-1, np.atleast_1d(wrong).shape[-1]).astype(np.float64)
    for axis, side in enumerate(shares.shape):
        starts = np.linspace(0, side, min(side, _PICTURE_SIDE), endpoint=False).astype(int)
        shares = np.add.reduceat(shares, starts, axis) / np.expand_dims(np.diff(starts, append=side), 1 - axis)
    return tuple("".join(map(str, row)) for row in np.ceil(shares * 9 - 1e-9).astype(int))
