"""Looks for the smallest change that takes a user's file round a bug of the compiler, by running each."""

import difflib
import os
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.generate.rewrites.catalogue import near
from fuzzgen.generate.rewrites.sites import Source
from fuzzgen.generate.rewrites.structure import ONE
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.check import Progress, installed_target, run_check
from fuzzgen.run.scripts.request import PLANNER, Blame, Checked, CheckRequest, Party, Settings, Workaround
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.cures import (
    Cure,
    copies,
    renamings,
    single_slices,
    spelled_out_conditions,
    substitutions,
    without_continue,
)
from fuzzgen.triage.known.files import load_known

_REWRITES = {
    "other_kind_of_loop": "Use another kind of loop.",
    "other_order": "Reorder independent statements.",
    "named_scalars": "Give the expression a name.",
    "signed_conditions": "Write the condition another way.",
    "loop_of_one_iteration": "Put the statements in a loop that runs once.",
}
_PLAINER = (substitutions, spelled_out_conditions, without_continue, single_slices)
_DEFAULT_PLANNER = "PYPTO"
_COPIES_BEFORE_SETTINGS = 16
_NAMED_IN_KNOWN_BUGS = {
    "enable_pypto_l0c_double_buffer": "L0C double buffering",
    _DEFAULT_PLANNER: "default memory planner",
}


@dataclass(frozen=True)
class _Change:
    words: str
    known_as: str
    settings: Settings = field(default_factory=dict)
    text: str | None = None


def with_workaround(request: CheckRequest, checked: Checked, seconds: float, progress: Progress) -> Checked:
    """`seconds` is CPU time. A cure also shows that the compiler is at fault, where that was not known."""
    if checked.blame is None or checked.blame.party.is_the_users or not seconds:
        return checked
    name, _, number = checked.line.rpartition(":")
    path, line = (Path(name), int(number)) if Path(name).is_file() else (request.path.resolve(), 0)
    with tokenize.open(path) as file:
        text = file.read()
    deadline, tried = _cpu_seconds() + seconds, 0
    for change in _changes(text, line, checked.settings):
        if (left := deadline - _cpu_seconds()) <= 0:
            return checked.with_notes(f"No workaround was found in {tried} tries. --search SECONDS allows more.")
        progress(f"looking for a workaround, try {(tried := tried + 1)}")
        edits = {} if change.text is None else {path: change.text}
        trial = replace(request, settings={**request.settings, **change.settings}, edits=edits)
        if _passes(replace(trial, is_trial=True, trace=None, keep=None), checked.launches, left):
            lines = text.splitlines(True), (change.text or text).splitlines(True)
            diff = "".join(difflib.unified_diff(*lines, os.path.relpath(path), os.path.relpath(path), n=1))
            checked = replace(checked, workaround=Workaround(change.words, diff, _known_bugs(change, checked.outcome)))
            cured = Blame(Party.COMPILER, "A change that keeps the meaning of the source cures it.")
            return checked.blaming(cured) if checked.blame and checked.blame.party is Party.UNKNOWN else checked
    return checked.with_notes(f"None of {tried} workarounds passes.")


def _changes(text: str, line: int, settings: Settings) -> Iterator[_Change]:
    """Taking a setting back comes first, and then edits of one line. A new setting changes every kernel."""
    others = list(_other_settings(settings))
    target = installed_target()

    def nearest_first(cures: Iterator[Cure]) -> list[_Change]:
        in_order = sorted(cures, key=lambda cure: (not cure.line, abs(cure.line - line)))
        return [_Change(cure.words, cure.known_as, text=cure.text) for cure in in_order]

    yield from (change for change in others if {*change.settings.values()} <= {False, _DEFAULT_PLANNER})
    yield from nearest_first(chain(*(cure(text) for cure in _PLAINER)))
    copied = nearest_first(copies(text))
    yield from copied[:_COPIES_BEFORE_SETTINGS]
    yield from (change for change in others if not {*change.settings.values()} <= {False, _DEFAULT_PLANNER})
    yield from copied[_COPIES_BEFORE_SETTINGS:]
    yield from nearest_first(renamings(text))
    for each in near(Source(text, target), line, _REWRITES):
        if ONE not in each.text:
            yield _Change(
                _REWRITES[each.rewrite.kind], "`pl.unroll`" if "pl.unroll(" in each.text else "", text=each.text
            )


def _other_settings(settings: Settings) -> Iterator[_Change]:
    for name, value in settings.items():
        if name != PLANNER:
            words = f"Compile with {name}={not value} (--option {'no-' * bool(value)}{name})."
            yield _Change(words, _NAMED_IN_KNOWN_BUGS.get(name, name), {name: not value})
            continue
        for planner in installed_target().planners:
            if planner != value:
                words = f"Compile with {PLANNER}=MemoryPlanner.{planner} (--planner {planner})."
                yield _Change(words, _NAMED_IN_KNOWN_BUGS.get(planner, f"{planner} memory planner"), {PLANNER: planner})


def _passes(trial: CheckRequest, launches: int, seconds: float) -> bool:
    """A script that ends early, where it would write a file, must still have made all its launches."""
    with suppress(InputError):
        checked = run_check(trial, seconds)
        return checked.outcome.verdict is Verdict.PASS and checked.launches >= launches
    return False


def _known_bugs(change: _Change, outcome: Outcome) -> tuple[str, ...]:
    return tuple(
        bug.id
        for bug in load_known(installed_target().name).entries
        if change.known_as
        and change.known_as in bug.workaround
        and bug.causes(outcome.failure)
        and outcome.stage in bug.stages
    )


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
