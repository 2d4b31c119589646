"""Guesses, from signatures alone, what has become of each name and keyword that the compiler has lost."""

from collections.abc import Mapping
from difflib import SequenceMatcher

from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.signatures import signature_in
from fuzzgen.targets.dialect.words import Word

MOST_GUESSES = 4
_ALIKE = 0.6
"""The share of its parameters or members that a new name must have in common with the lost one."""
_LEAST_SCORE = 2.2


def likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()


def owner_of(name: str) -> str:
    return name.rpartition(".")[0]


def name_guesses(dialect: Dialect) -> dict[Word, list[str]]:
    """The best first. Each word's guesses take those for its namespace or function as right."""
    written = {word for word in dialect.language.reference.words if not word.value}
    owners = {Word(word.name.rsplit(".", cut)[0]) for word in written for cut in range(word.name.count("."))}
    guesses: dict[Word, list[str]] = {}
    for word in sorted(written | owners, key=lambda each: (bool(each.keyword), each.name.count("."), each)):
        if dialect.has(word) or str(word) in dialect.changes.off:
            continue
        found = _keywords_for(word, dialect) if word.keyword else _names_for(word.name, dialect)
        if found:
            guesses[word] = found[:MOST_GUESSES]
            dialect = dialect.with_changes(Changes(names={str(word): found[0]}))
    return guesses


def new_orders(dialect: Dialect) -> dict[str, list[str]]:
    """For the functions in which a parameter has moved, or now takes only a keyword."""
    orders = {}
    for name in sorted({word.name for word in dialect.language.reference.words} - set(dialect.order)):
        ours, theirs = signature_in(dialect.language.reference.names.get(name, "")), dialect.signature(name)
        if ours and theirs:
            kept = [(at, each) for at, each in enumerate(ours.positional) if each in theirs.names]
            if any(theirs.positional[at : at + 1] != (each,) for at, each in kept):
                orders[name] = list(theirs.positional)
    return orders


def _keywords_for(word: Word, dialect: Dialect) -> list[str]:
    ours, theirs = signature_in(dialect.language.reference.names[word.name]), dialect.signature(word.name)
    if ours is None or theirs is None:
        return []
    place = ours.names.index(word.keyword) if word.keyword in ours.names else None

    def score(keyword: str) -> float:
        return (theirs.names.index(keyword) == place) + likeness(keyword, word.keyword)

    # A required parameter with a new name stands for the required one that was in its place.
    is_required = word.keyword in ours.required
    new = (each for each in theirs.names if each not in ours.names and (is_required or each not in theirs.required))
    return sorted(new, key=score, reverse=True)


def _names_for(name: str, dialect: Dialect) -> list[str]:
    assert dialect.survey
    ours, theirs = dialect.language.reference.names, dialect.survey.names
    owner, _, last = dialect.name(name).rpartition(".")
    form, identity = _form_and_identity(name, ours)
    members = _members(name, ours)
    taken = {dialect.name(each) for each in ours}
    scores = {}
    for candidate, entry in theirs.items():
        other_owner, _, other_last = candidate.rpartition(".")
        other_form = entry.partition(" = ")[0]
        is_alias = candidate in ours and _form_and_identity(candidate, ours)[1] == identity
        # A function with the same name in another namespace is often the one that the lost one called.
        if _kind(other_form) != _kind(form) or not (is_alias or other_last == last or candidate not in taken):
            continue
        if candidate.partition(".")[0] != name.partition(".")[0]:
            continue
        shared_members = len(members & _members(candidate, theirs)) / len(members) if members else 0
        alike = shared_members if members and _kind(form) != "function" else likeness(other_form, form)
        takes_its_place = candidate not in taken and other_owner == owner and alike > _ALIKE
        if not (takes_its_place or is_alias or other_last == last or _kind(form) == "function"):
            continue
        scores[candidate] = 3 * takes_its_place + is_alias + 1.5 * (alike + likeness(other_last, last))
    return sorted((each for each in scores if scores[each] > _LEAST_SCORE), key=lambda each: (-scores[each], each))


def _form_and_identity(name: str, names: Mapping[str, str]) -> tuple[str, str]:
    form, _, first_name = names[name].partition(" = ")
    return form, first_name or name


def _kind(form: str) -> str:
    return "function" if form.startswith("(") else form.partition(" ")[0]


def _members(name: str, names: Mapping[str, str]) -> set[str]:
    return {each.removeprefix(f"{name}.") for each in names if each.startswith(f"{name}.")}
