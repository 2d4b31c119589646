"""Judges the launches of a script or a test: by the meaning of the source, or else by testing its own checks."""

import textwrap
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.reference import Mask
from fuzzgen.run.scripts.comparing import compare_with_meaning, transfer_notes
from fuzzgen.run.scripts.own_checks import OwnChecks
from fuzzgen.run.scripts.request import Checked
from fuzzgen.run.scripts.tolerances import differs
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.tensors import tensors_of

_CALL_WIDTH = 200


@dataclass
class Tally:
    """What the launches so far have shown."""

    launches: int = 0
    failure: Checked | None = None
    """The first fault, result that is not what its source means, or error of fuzzgen."""
    unchecked: Checked | None = None
    """The first output that neither the meaning nor the caller's own checks cover."""
    without_meaning: list[str] = field(default_factory=list)
    """For each launch that only the caller's own checks can judge, the reason."""
    notes: dict[str, None] = field(default_factory=dict)
    """They are in order, and each stands once."""


class LaunchJudge:
    """The mock device calls it after each launch."""

    def __init__(self, trusts_own_checks: bool = False) -> None:
        self.tally = Tally()
        self.own_checks = OwnChecks()
        self._trusts_own_checks = trusts_own_checks
        self._noticed: set[object] = set()

    def __call__(self, launch: Launch) -> None:
        self.tally.launches += 1
        if self.own_checks.is_copy or self.tally.failure is not None:
            return
        try:
            self._judge(launch)
        except Exception as error:
            # If it went on through the script, it would look like a failure of the script's own checks.
            self.tally.failure = Checked(Outcome(Verdict.ERROR, type(error).__name__, traceback.format_exc()))

    def take_tally(self) -> Tally:
        """The next launch starts a new one."""
        tally, self.tally = self.tally, Tally()
        self._noticed.clear()
        return tally

    def _judge(self, launch: Launch) -> None:
        tally, comparison = self.tally, compare_with_meaning(launch)
        if comparison.failure is not None:
            tally.failure = comparison.failure.with_notes(f"That is launch {tally.launches}, of {_call(launch)}.")
            return
        tally.notes |= dict.fromkeys(transfer_notes(launch))
        if comparison.unchecked:
            tally.without_meaning.append(next(iter(comparison.unchecked.values())))
            if not self._trusts_own_checks and tally.unchecked is None:
                tally.unchecked = self._test_own_checks(launch, comparison.unchecked)

    def _test_own_checks(self, launch: Launch, unchecked: Mapping[str, str]) -> Checked | None:
        """A loop that launches one program again and again is tested once for each set of shapes."""
        tensors = {name: launch.staged.arguments[name] for name in unchecked}
        key = (launch.folder, *unchecked, *(getattr(value, "shape", ()) for value in launch.staged.arguments.values()))
        if key in self._noticed:
            return None
        counted = _changed(launch, tensors) or {name: np.ones(tensor.shape, bool) for name, tensor in tensors.items()}
        part = self.own_checks.first_unnoticed({name: (tensors[name], mask) for name, mask in counted.items()})
        if part is None:
            self._noticed.add(key)
            return None
        return Checked.inconclusive(
            "no reference",
            f"The source gives no reference: {self.tally.without_meaning[-1]}.\n"
            f"Its own checks are not seen to fail if {part} is wrong after launch {self.tally.launches}.",
        )


def _call(launch: Launch) -> str:
    """It shows the shapes and the scalars, which tell the launches of one program apart."""
    shown = [
        f"{name}={list(each.shape) if hasattr(each, 'shape') else each}"
        for name, each in launch.staged.arguments.items()
    ]
    return textwrap.shorten(f"{launch.entry}({', '.join(shown)})", _CALL_WIDTH, placeholder=" ...)")


def _changed(launch: Launch, names: Iterable[str]) -> dict[str, Mask]:
    """Returns a mask for each of these tensors that the launch changed."""
    if launch.before is None:
        return {}
    before, after = tensors_of(launch.before), launch.after
    masks = {name: differs(before[name], after[name]) for name in names}
    return {name: mask for name, mask in masks.items() if mask.any()}
