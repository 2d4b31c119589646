"""Judges the launches of a script or a test on `pl`."""

import textwrap
import traceback
from collections.abc import Iterable
from dataclasses import replace

from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.reference import Mask
from fuzzgen.run.scripts.blame.disagreements import of_disagreement
from fuzzgen.run.scripts.blame.launches import of_launch
from fuzzgen.run.scripts.comparing import compare_with_meaning, transfer_notes
from fuzzgen.run.scripts.judging import Judge, Tally
from fuzzgen.run.scripts.printing import settings_of
from fuzzgen.run.scripts.request import Blame, Checked
from fuzzgen.run.scripts.tolerances import differs
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.tensors import tensors_of

_CALL_WIDTH = 200
_KEPT_BYTES = 256 << 20


class LaunchJudge(Judge):
    """The mock device calls it after each launch."""

    def __init__(self, trusts_own_checks: bool = False, explains: bool = True) -> None:
        super().__init__(trusts_own_checks, explains)
        self._recent: list[Launch] = []
        """The caller may yet find one of these wrong. The last one is kept whatever its size."""

    def __call__(self, launch: Launch) -> None:
        self.tally.launches += 1
        if self.own_checks.is_copy or self.tally.failure is not None:
            return
        self._recent.append(launch)
        while len(self._recent) > 1 and sum(map(_size, self._recent)) > _KEPT_BYTES:
            del self._recent[0]
        try:
            self._judge(launch)
        except Exception as error:
            # If it went on through the script, it would look like a failure of the script's own checks.
            self.tally.failure = Checked(Outcome(Verdict.ERROR, type(error).__name__, traceback.format_exc()))

    def take_tally(self) -> Tally:
        self._recent.clear()
        return super().take_tally()

    def _judge(self, launch: Launch) -> None:
        tally, comparison = self.tally, compare_with_meaning(launch)
        if comparison.failure is not None:
            failure = blamed(launch, comparison.failure) if self._explains else comparison.failure
            tally.failure = failure.with_notes(f"That is launch {tally.launches}, of {_call(launch)}.")
            return
        tally.notes |= dict.fromkeys(transfer_notes(launch))
        if unchecked := comparison.unchecked:
            arguments = launch.staged.arguments
            key = (launch.folder, *unchecked, *(getattr(value, "shape", ()) for value in arguments.values()))
            outputs = {name: arguments[name] for name in unchecked}
            self._leave_to_own_checks(next(iter(unchecked.values())), key, outputs, _changed(launch, outputs))

    def _blame_for_failed_checks(self) -> Blame:
        for launch in reversed(self._recent):
            if launch.before is not None:
                before, after = tensors_of(launch.before), launch.after
                seen = {name: (after if name in launch.outputs else before)[name] for name in launch.writable}
                if dispute := self.comparisons.dispute_over(seen):
                    return of_disagreement(launch, dispute)
        return of_disagreement(self._recent[-1], None)


def blamed(launch: Launch, failure: Checked) -> Checked:
    if failure.outcome.verdict not in FAILING:
        return failure
    settings = settings_of(launch.compilation) if launch.compilation else {}
    return replace(failure, settings=settings).blaming(of_launch(launch, failure.outcome))


def _size(launch: Launch) -> int:
    return sum(getattr(each, "nbytes", 0) for each in launch.staged.arguments.values())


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
