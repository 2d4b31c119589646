"""Where a campaign's programs come from. This file has the protocol, and the source that generates them."""

import hashlib
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from fuzzgen.campaign.focus import Coverage, Offer
from fuzzgen.errors import InputError
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.program import Program
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.respelling import features_of_spelling, spellings
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.checking import Checker, Failing
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.programs import AnyProgram

Focus = tuple[str, ...]


@dataclass(frozen=True)
class NotGenerated:
    reason: str


@dataclass(frozen=True)
class Drawn:
    program: AnyProgram
    features: Sequence[str]
    ops: Sequence[str] = ()
    narrow: Callable[[Outcome, Checker], Failing | NotGenerated] | None = None
    """If the program fails, this finds the part of it that is to blame. It may find that the program is not valid."""
    spellings: Iterable["Drawn | NotGenerated"] = ()
    """These programs share its evaluation. Each is made when it is asked for."""


class Source(Protocol):
    @property
    def digest(self) -> str:
        """Another digest means other programs, so a campaign starts a new run."""

    @property
    def wanted_passes(self) -> Sequence[str]: ...

    @property
    def most_spellings(self) -> int:
        """A campaign checks up to so many programs of one draw."""

    def focus(self, number: int, coverage: Coverage, passes: Sequence[str] = ()) -> Focus:
        """Chooses what a program is biased to. It aims at `passes`, unless it has passes of its own."""

    def draw(self, number: int, focus: Focus, avoid: Sequence[Trigger]) -> Drawn | NotGenerated:
        """The program depends on nothing but the arguments. This runs on a worker."""


@dataclass(frozen=True)
class Generated:
    config: Config
    target: str
    dialect: Dialect | None = field(default=None, kw_only=True)
    """By default it is that of the compiler where a case is drawn."""

    @property
    def digest(self) -> str:
        entries = [
            (sorted(each.features), each.model_dump(exclude={"features"}, exclude_defaults=True))
            for each in self.config.entries
        ]
        return hashlib.sha256(repr(entries).encode()).hexdigest()[:16]

    @property
    def wanted_passes(self) -> Sequence[str]:
        return self.config.passes

    @property
    def most_spellings(self) -> int:
        return TARGETS[self.target].spellings

    def focus(self, number: int, coverage: Coverage, passes: Sequence[str] = ()) -> Focus:
        entry, _ = self.config.place(number)
        offer = Offer.of(entry, TARGETS[self.target])
        return coverage.choose_focus(Random(f"{entry.seed}/{number}"), offer, entry.passes or passes)

    def draw(self, number: int, focus: Focus, avoid: Sequence[Trigger]) -> Drawn | NotGenerated:
        """If an entry's first case cannot be made, the config is at fault. A later one must not end the campaign."""
        entry, instance = self.config.place(number)
        try:
            program = generate(entry, instance, TARGETS[self.target], avoid, focus, dialect=self.dialect)
        except InputError as error:
            if instance == 0:
                raise
            return NotGenerated(str(error))
        except Exception as error:
            return _own_error(error)
        return Drawn(program, program.features, program.ops, spellings=self._spellings(program, number, avoid))

    def _spellings(self, program: Program, number: int, avoid: Sequence[Trigger]) -> Iterator[Drawn | NotGenerated]:
        entry, _ = self.config.place(number)
        random, dialect = Random(f"{entry.seed}/{number}/spellings"), self.dialect or dialect_of(self.target)
        try:
            for other in spellings(program, entry, random, avoid, dialect):
                yield Drawn(other, features_of_spelling(other, program), program.ops)
        except Exception as error:
            yield _own_error(error)


def _own_error(error: Exception) -> NotGenerated:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return NotGenerated(f"an error of fuzzgen's own in {place.name}: {error!r}")
