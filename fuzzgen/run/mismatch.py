"""Describes wrong values, in words and as a small picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.oracle.compare import compare
from fuzzgen.oracle.tasks import Waits
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import Mask, Reference
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.tensors import Arguments, Tensors

_PICTURE_SIDE = 64

WRONG_VALUES = "wrong values"


def find_mismatch(reference: Reference, before: Arguments, after: Tensors) -> Outcome | None:
    wrong = reference.wrong_elements(before, after)
    if not wrong:
        return None
    symptom = WRONG_VALUES if wrong.keys() <= reference.expected.keys() else "an input changed"
    lines = [_describe(name, reference, np.asarray(before[name]), after[name], mask) for name, mask in wrong.items()]
    first_mask = next(iter(wrong.values()))
    return Outcome(Verdict.MISMATCH, symptom, "\n".join(lines), picture=_picture(first_mask), names_cause=False)


def find_lost_dependency(asked: Sequence[Waits], emitted: Sequence[Waits] | None) -> Outcome | None:
    """Calls are matched by their order, so nothing is said if the compiler dropped one whose results nothing uses."""
    if emitted is None or len(asked) != len(emitted):
        return None
    for number, (wanted, kept) in enumerate(zip(asked, emitted, strict=True)):
        if lost := wanted.calls - kept.calls:
            message = f"The program tells task {number} to wait for task {min(lost)}, and the emitted code does not."
        elif wanted.barriers > kept.barriers:
            message = f"The program tells task {number} to wait for a dummy task that the emitted code leaves out."
        else:
            continue
        counting = "Tasks are counted from 0 in the order of submission, without dummy tasks."
        return Outcome(Verdict.MISMATCH, "lost dependency", f"{message}\n{counting}", names_cause=False)
    return None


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
