"""Counts the cases that reach each file of a change, since a change that no case ran was not tested."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fuzzgen.campaign.diff.changes import read_changes
from fuzzgen.campaign.diff.sides import Identity, Pythons, sides_of
from fuzzgen.campaign.sources import Focus, NotGenerated
from fuzzgen.campaign.worker import Packed
from fuzzgen.errors import NothingMeasured
from fuzzgen.run import gcov
from fuzzgen.run.gcov import Line
from fuzzgen.run.runner import Runner
from fuzzgen.targets.areas import Area, ChangedFile
from fuzzgen.targets.identity import checkout_of
from fuzzgen.targets.registry import TARGETS, package_folders
from fuzzgen.triage.programs import job_of


@dataclass(frozen=True)
class Recipe:
    """A case can be drawn again from this."""

    number: int
    focus: Focus
    steers: bool
    full_checks: bool = False


@dataclass
class Reach:
    areas: Mapping[str, Area]
    """It has each changed file that is code."""
    lines: frozenset[Line] = frozenset()
    """These are the changed lines, if the new side was built for gcov."""
    of_the_tests: Area = field(default_factory=Area)
    """It has what the changed tests mention. Cases are aimed there too, but need not reach it."""
    cases: int = 0
    """It counts the cases that reached a file, or on which the sides differ."""
    by_file: Counter[str] = field(default_factory=Counter)
    executed: dict[Line, bool] = field(default_factory=dict)
    gcov_problem: str = ""

    def count(self, features: Collection[str], ops: Collection[str], passes: Mapping[str, bool], differs: bool) -> None:
        files = [path for path, area in self.areas.items() if area.is_reached_by(features, ops, passes)]
        self.by_file.update(files)
        self.cases += differs or bool(files)

    def take_lines(self, executed: Mapping[Line, bool] | str) -> None:
        if isinstance(executed, str):
            self.gcov_problem, self.lines, self.executed = executed, frozenset(), {}
            return
        self.executed |= {line: has_run or self.executed.get(line, False) for line, has_run in executed.items()}
        self.lines = frozenset(line for line, has_run in self.executed.items() if not has_run)

    def is_reached(self, path: str) -> bool | None:
        """It is None for a file of which every case runs a part, unless gcov tells."""
        if counted := [has_run for (file, _), has_run in self.executed.items() if file == path]:
            return any(counted)
        return True if self.by_file[path] else None if self.areas[path].is_shared else False

    def not_executed(self, path: str) -> list[int]:
        return sorted(number for (file, number), has_run in self.executed.items() if file == path and not has_run)


def reach_of(changes: str, pythons: Pythons, identity: Identity) -> Reach:
    """This runs on a worker."""
    target = TARGETS[identity.target]
    checkouts, has_counters = sides_of(pythons).new.call(_sources)
    changed = read_changes(changes, [*filter(Path.is_dir, checkouts), Path.cwd()])
    files = [each for each in changed if each.is_code]
    tests = ChangedFile("tests/", tuple(edit for each in changed if each.is_a_test for edit in each.edits))
    passes, rows = sorted({*identity.old.passes, *identity.new.passes}), target.rows_by_key
    lines = frozenset((file.path, number) for file in files for number in file.lines if has_counters)
    areas = {file.path: target.area_of(file, passes, rows) for file in files}
    return Reach(areas, lines, target.area_of(tests, passes, rows) if tests.edits else Area())


def _sources(_runner: Runner) -> tuple[list[Path], bool]:
    return list(filter(None, map(checkout_of, package_folders()))), gcov.has_counters()


def lines_executed_by(
    recipes: Sequence[Recipe], packed: Packed[object], pythons: Pythons, lines: Collection[Line]
) -> dict[Line, bool] | str:
    """Compiles the cases again on the new side. Returns the reason if gcov cannot tell. This runs on a worker."""
    setup = packed.setup()
    jobs = []
    for recipe in recipes:
        drawn = setup.source.draw(recipe.number, recipe.focus, list(setup.known.avoid) if recipe.steers else ())
        if not isinstance(drawn, NotGenerated):
            jobs.append(replace(job_of(drawn.program), full_checks=recipe.full_checks))
    try:
        return sides_of(pythons).new.call(gcov.executed, jobs, lines, pythons.timeout)
    except NothingMeasured as error:
        return str(error)
