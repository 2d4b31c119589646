"""`Dialect`: what to write for one compiler in the place of each word, and which words it has no form of."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_

from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.language import Language
from fuzzgen.targets.dialect.signatures import Signature, signature_in
from fuzzgen.targets.dialect.words import Use, Word


@dataclass(frozen=True)
class Survey:
    """What probing one build has found."""

    names: Mapping[str, str]
    """As in `Reference.names`."""
    retired: list[str] = field(default_factory=list)
    """The instructions of the reference that its native code seems to lack. An optimiser can hide a short name."""
    lost_abilities: Mapping[str, str] = field(default_factory=dict)
    """Each with the attribute that is missing."""
    forms: list[str] = field(default_factory=list)
    """The names of the rows of forms.toml that hold for it."""


@dataclass(frozen=True, eq=False)
class Dialect:
    language: Language
    changes: Changes = field(default_factory=Changes)
    survey: Survey | None = None
    """None if the compiler is not installed. It is then taken to have every word."""

    @cached_property
    def renamed(self) -> dict[Word, str]:
        """A row counts only where the compiler has its new word and not its old one, so one file suits many commits."""
        rows = {word: new for text, new in self.changes.names.items() if (word := Word.parse(text))}
        if self.survey is None:
            return rows
        renamed: dict[Word, str] = {}
        # A keyword belongs to a function, and a member to a namespace, which may have a new name too.
        for word, new in sorted(rows.items(), key=lambda row: (bool(row[0].keyword), row[0].name.count("."))):
            entry = self.survey.names.get(_their_name(word.name, renamed))
            if word.value:
                holds = True
            elif word.keyword:
                theirs = signature_in(entry or "")
                holds = theirs is None or (word.keyword not in theirs.names and theirs.takes(new))
            else:
                holds = entry is None and new in self.survey.names
            if holds:
                renamed[word] = new
        return renamed

    @cached_property
    def order(self) -> dict[str, list[str]]:
        """For each function whose parameters have moved, their order now."""

        def holds(name: str, order: list[str]) -> bool:
            theirs = self.signature(name)
            return self.survey is None or (theirs is not None and list(theirs.positional) == order)

        return {name: order for name, order in self.changes.order.items() if holds(name, order)}

    @cached_property
    def digest(self) -> str:
        """Equal for dialects in which a case has the same source. Empty for that of the reference."""
        rows = [sorted(table.items()) for table in (self.renamed, self.order, self.changes.ops)]
        return hashlib.sha256(repr(rows).encode()).hexdigest()[:8] if any(rows) else ""

    @cached_property
    def is_whole(self) -> bool:
        """The compiler has every word of the reference, as it was."""
        names = self.language.reference.names
        return not self.changes.off and (self.survey is None or names.items() <= self.survey.names.items())

    @property
    def lost_abilities(self) -> Mapping[str, str]:
        return self.survey.lost_abilities if self.survey else {}

    @property
    def retired(self) -> list[str]:
        """The instructions that the compiler seems to have lost, and for which no row names another."""
        return [name for name in (self.survey.retired if self.survey else ()) if name not in self.changes.emitted]

    def with_changes(self, *more: Changes) -> "Dialect":
        return replace(self, changes=reduce(or_, more, self.changes))

    def name(self, name: str) -> str:
        """The compiler's form of a dotted name."""
        return _their_name(name, self.renamed)

    def keyword(self, function: str, keyword: str) -> str:
        return self.renamed.get(Word(function, keyword), keyword)

    def signature(self, name: str) -> Signature | None:
        """That of the installed compiler's function, with fuzzgen's names for its parameters."""
        theirs = signature_in(self.survey.names.get(self.name(name), "")) if self.survey else None
        ours = {new: word.keyword for word, new in self.renamed.items() if word.name == name and not word.value}
        return theirs and theirs.renamed(ours)

    def has(self, word: Word) -> bool:
        """A word that the reference lacks too is somebody's mistake, and not drift, so it counts as present."""
        if str(word) in self.changes.off and word not in self.renamed:
            return False
        if self.survey is None or word.name not in self.language.reference.names:
            return True
        if self.name(word.name) not in self.survey.names:
            return False
        ours, theirs = signature_in(self.language.reference.names[word.name]), self.signature(word.name)
        return not (word.keyword and ours and theirs and ours.takes(word.keyword) and not theirs.takes(word.keyword))

    def lacking(self, uses: Iterable[Use]) -> list[str]:
        """The words and the forms of calls that the compiler does not have."""
        return [] if self.is_whole else sorted({each for use in uses for each in self._lacking(use)})

    def _lacking(self, use: Use) -> Iterator[str]:
        gone = [word for word in use.words if not self.has(word)]
        if gone:
            shortest = min(map(_length, gone))
            yield from (str(word) for word in gone if _length(word) == shortest)
            return
        ours, theirs = signature_in(self.language.reference.names.get(use.name, "")), self.signature(use.name)
        if use.positional is None or ours is None or theirs is None or ours == theirs:
            return
        passed = ours.positional[: use.positional]
        for at, parameter in enumerate(passed):
            there = theirs.positional[at] if at < len(theirs.positional) else None
            if use.name in self.order:
                is_in_place = parameter in theirs.names
            else:
                # A new name alone does not matter to an argument that is passed by position.
                has_new_name = there not in ours.names and parameter not in theirs.names
                is_in_place = there == parameter or (has_new_name and (there is not None or theirs.takes_more))
            if not is_in_place:
                yield f"{use.name} with {parameter} as argument {at + 1}"
                return
        filled = passed if use.name in self.order else theirs.positional[: use.positional]
        for parameter in sorted(theirs.required - ours.required - {*filled, *use.keywords}):
            yield f"{use.name} without {parameter}"


def _length(word: Word) -> int:
    return sum(map(bool, word))


def _their_name(name: str, renamed: Mapping[Word, str]) -> str:
    if Word(name) in renamed:
        return renamed[Word(name)]
    owner, dot, member = name.rpartition(".")
    return f"{_their_name(owner, renamed)}.{member}" if dot else name
