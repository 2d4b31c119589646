"""The source of `--programs`: captured programs, first as they are and then with changes that keep their meaning."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from random import Random

from fuzzgen.campaign.diff.sides import Pythons, sides_of
from fuzzgen.campaign.focus import Coverage
from fuzzgen.campaign.sources import Drawn, Focus, NotGenerated
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.rewrites.catalogue import KINDS, applied, drawn
from fuzzgen.generate.rewrites.sites import Source
from fuzzgen.generate.rewrites.structure import ONE, with_one
from fuzzgen.ir.case import Rewrite
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.captured import TARGET, Captured, read_captured
from fuzzgen.run.scripts.capturing import Programs, capture
from fuzzgen.run.scripts.check import pl_runner, require_pl
from fuzzgen.run.workers import reliable_workers
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.checking import Checker, Failing, fails_alike
from fuzzgen.triage.patterns.trigger import Trigger

_STORE = "programs"
_MOST_REWRITES = 4
_DOES_NOT_FIT = re.compile(r"exceeds? (the )?(platform|capacity|limit)|no feasible|capacity", re.IGNORECASE)

_read = lru_cache(maxsize=8)(read_captured)


def capture_in_a_worker(target: str, paths: Sequence[Path], out: Path) -> Programs:
    """This process must load no compiler, since the campaign's workers are forked from it."""
    require_pl(target)
    with reliable_workers(1) as workers:
        return workers.submit(_capture_here, paths, out).result()


def _capture_here(paths: Sequence[Path], out: Path) -> Programs:
    return capture(pl_runner(), paths, out / _STORE)


def capture_on_old_side(pythons: Pythons, paths: Sequence[Path], out: Path) -> Programs:
    return sides_of(pythons).old.call(capture, [path.resolve() for path in paths], out.resolve() / _STORE)


def failing_as_they_are(programs: Programs) -> list[Failing]:
    """Returns the programs of the files that fail without any change, where the compiler may be to blame."""
    return [
        Failing(replace(read_captured(each.folder), name=f"{each.path.name} {each.test}".strip()), each.outcome)
        for each in programs.failed
        if each.folder
    ]


@dataclass(frozen=True)
class Variants:
    """The programs take turns."""

    folders: Sequence[Path]
    contents: str
    """It is a hash of the programs and their data."""
    seed: int
    wanted_passes = ()
    most_spellings = 1

    @classmethod
    def of(cls, programs: Programs, config: Config) -> "Variants":
        """The config gives only the seed."""
        return cls(programs.folders, programs.digest, config.entries[0].seed)

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"variants {self.seed} {self.contents}".encode()).hexdigest()[:16]

    def focus(self, number: int, coverage: Coverage, passes: Sequence[str] = ()) -> Focus:
        return ()

    def draw(self, number: int, focus: Focus, avoid: Sequence[Trigger]) -> Drawn | NotGenerated:
        if not self.folders:
            return NotGenerated("every file fails as it is")
        original = _read(self.folders[number % len(self.folders)])
        if number < len(self.folders):
            return Drawn(original, ())
        changes = draw_rewrites(original.source, Random(f"{self.seed}/{number}"))
        program = replace(variant(original, changes), name=f"{original.name}, variant {number}")
        return Drawn(program, _kinds(changes), narrow=partial(_narrowed, original, changes))


@lru_cache(maxsize=1)
def _source(text: str) -> Source:
    """A source keeps the results of its rewrites, so only the last one is kept."""
    return Source(text, TARGETS[TARGET])


def draw_rewrites(text: str, random: Random) -> list[Rewrite]:
    return drawn(_source(text), (), list(KINDS), random.randint(1, _MOST_REWRITES), random)


def variant(original: Captured, changes: Sequence[Rewrite]) -> Captured:
    text = applied(_source(original.source), changes).text
    if ONE not in text:
        return replace(original, source=text)
    return replace(original, source=with_one(text), arguments={ONE: 1, **original.arguments})


def _kinds(changes: Sequence[Rewrite]) -> list[str]:
    return sorted({change.kind for change in changes})


def _narrowed(original: Captured, changes: list[Rewrite], outcome: Outcome, checker: Checker) -> Failing | NotGenerated:
    """The result is named after the changes that it needs, since undoing those is what cures it."""
    if outcome.verdict is Verdict.REJECTED:
        # A change keeps a program's meaning, but it may break a rule of the language or need too much memory.
        return NotGenerated(f"the compiler refuses the variant: {outcome.symptom}")
    if outcome.verdict is Verdict.CRASH and _DOES_NOT_FIT.search(outcome.message):
        return NotGenerated("the variant does not fit in on-chip memory")
    for change in list(changes):
        rest = [other for other in changes if other is not change]
        if rest and fails_alike(checker.quickly(variant(original, rest).job()), outcome):
            changes = rest
    failing = replace(variant(original, changes), name=f"{original.name} with {', '.join(_kinds(changes))}")
    # Values that are off have a picture. If they are what the variant means, the original's are wrong or rounded.
    if outcome.picture and checker.quickly(replace(failing, reference=None).job()).verdict is Verdict.PASS:
        failing = replace(original, reference=None)
        return Failing(failing, checker.surely(failing.job()))
    return Failing(failing, outcome)
