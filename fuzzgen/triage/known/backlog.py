"""Groups the known bugs by root cause, and ranks them for a maintainer."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.ir.serial import MAX_BYTES, from_json
from fuzzgen.store.files import read_json
from fuzzgen.targets.driver import Harm
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.entries import KnownBug


@dataclass(frozen=True)
class Ranked:
    bug: KnownBug
    options: tuple[str, ...]
    """These are the planner and the switches of its reproducer that are not the default."""

    @property
    def rank(self) -> tuple[int, bool, bool, str]:
        """Harm counts most, then whether the default options show it, then whether people write such programs."""
        bug = self.bug
        return bug.harm.rank if bug.harm else len(Harm), bool(self.options), not bug.is_common, bug.id

    @property
    def harm(self) -> str:
        if self.bug.kind != "bug":
            return self.bug.kind.replace("_", " ")
        return self.bug.harm.words if self.bug.harm else "harm not known"

    @property
    def remarks(self) -> list[str]:
        return [*(f"needs {each}" for each in self.options), *["rare program"] * (not self.bug.is_common)]


def by_cause(entries: Sequence[KnownBug]) -> list[list[Ranked]]:
    """Returns the entries of each root cause. The worst cause comes first, and in it the worst entry."""
    causes = {entry.id: entry.cause for entry in entries}
    groups = defaultdict(list)
    for ranked in sorted((Ranked(entry, _options_of(entry)) for entry in entries), key=lambda each: each.rank):
        groups[_root(ranked.bug.id, causes)].append(ranked)
    return list(groups.values())


def named(names: Sequence[str], entries: Sequence[KnownBug], what: str = "known bug") -> list[KnownBug]:
    """Raises `InputError` for an id that no entry has."""
    by_id = {entry.id: entry for entry in entries}
    for name in (name for name in names if name not in by_id):
        raise InputError(f"there is no {what} {name!r:.80}.{did_you_mean(name, by_id)}")
    return [by_id[name] for name in dict.fromkeys(names)]


def _root(name: str, causes: dict[str, str | None]) -> str:
    """Entries that name each other as their cause have the first of their ids."""
    chain = [name]
    while cause := causes.get(chain[-1]):
        if cause in chain:
            return min(chain[chain.index(cause) :])
        chain.append(cause)
    return chain[-1]


def _options_of(bug: KnownBug) -> tuple[str, ...]:
    """It only parses the case, since verifying hundreds of them would take seconds."""
    with suppress(InputError):
        case = from_json(read_json(Path(bug.case), MAX_BYTES) if isinstance(bug.case, str) else bug.case, bug.id)
        has_default_planner = case.planner == TARGETS[bug.target].default_planner
        return (*[case.planner] * (not has_default_planner), *case.options)
    return ()
