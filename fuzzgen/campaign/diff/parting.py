"""Shows where two compilers part on one program: in the IR after a pass, and in the emitted code."""

import difflib
from dataclasses import dataclass
from itertools import zip_longest

from fuzzgen.campaign.diff.sides import Sides
from fuzzgen.run.job import Job
from fuzzgen.run.runner import Options
from fuzzgen.targets.driver import StageIr


@dataclass(frozen=True)
class Parting:
    stage: str | None = None
    """It is the first stage whose result differs, or which only one side gets through."""
    ir: str = ""
    emitted: str = ""
    """This and `ir` are unified diffs from the old side to the new one. They are empty if there is nothing to show."""

    @property
    def files(self) -> dict[str, str]:
        return {name: text for name, text in (("ir.diff", self.ir), ("emitted.diff", self.emitted)) if text}


def parting_on(job: Job, sides: Sides, options: Options) -> Parting:
    old, new = sides.old.code(job, options), sides.new.code(job, options)
    emitted = _unified(old.text, new.text, "emitted code") if old and new and old.digest != new.digest else ""
    stage, ir = _first_difference(sides.old.ir_by_stage(job, options), sides.new.ir_by_stage(job, options))
    return Parting(stage, ir, emitted)


def _first_difference(old: list[StageIr], new: list[StageIr]) -> tuple[str | None, str]:
    """A pass that only one side has is no difference as long as it changes nothing."""
    if not old or not new:
        return None, ""
    old_names, new_names = {each.stage for each in old}, {each.stage for each in new}
    old_changes, new_changes = _without_idle(old, new_names), _without_idle(new, old_names)
    for number, (before, after) in enumerate(zip_longest(old_changes, new_changes)):
        if before is None or after is None:
            return (after or before).stage, ""
        if before.stage != after.stage and after.stage not in old_names:
            before = StageIr(after.stage, old_changes[number - 1].text)
        elif before.stage != after.stage and before.stage not in new_names:
            after = StageIr(before.stage, new_changes[number - 1].text)
        if before.text != after.text:
            shown = before.text and after.text and _unified(before.text, after.text, f"after {after.stage}")
            return after.stage, shown
    return None, ""


def _without_idle(stages: list[StageIr], of_the_other: set[str]) -> list[StageIr]:
    return [
        each
        for number, each in enumerate(stages)
        if not number or each.stage in of_the_other or each.text != stages[number - 1].text
    ]


def _unified(old: str, new: str, what: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), f"old, {what}", f"new, {what}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
