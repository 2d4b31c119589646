"""Checks a pattern, and turns it into a function that tests one thing of a kernel."""

import operator
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NoReturn, cast

from fuzzgen.errors import did_you_mean
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.kernel_facts.keys import Key, Kind, Vocabulary

Named = Mapping[str, Any]
"""The things that enclosing patterns have named with `as`."""
Test = Callable[[Any, Facts, Named], bool]
_ValueTest = Callable[[Any, Any, Facts, Named], bool]
"""It takes a value, and then the thing that has the value."""

MATCHED = ""
"""If a list has this name, a test adds to it each thing that matched a part of the pattern."""
MOST_DEPTH = 20
_NEAR = 1e-6
"""Constants nearer than this can print alike with six decimals."""
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "multiple_of": lambda value, other: other != 0 and value % other == 0,
    "divides": lambda value, other: value != 0 and other % value == 0,
    "near": lambda value, other: 0 < abs(value - other) < _NEAR,
}
_ORDERED: tuple[Kind, ...] = ("tile", "read", "statement")
_WORDS = ("not", "any", "all", "as", "is", "after", "before")


@dataclass(frozen=True)
class Reader:
    """Stands at one place in a pattern. Its methods raise `ValueError` for a pattern that means nothing."""

    vocabulary: Vocabulary
    kind: Kind = "kernel"
    path: tuple[str, ...] = ()
    named: Mapping[str, Kind] = field(default_factory=dict)

    def thing(self, pattern: object) -> Test:
        """Returns the test that one thing has all that the pattern says."""
        if len(self.path) > MOST_DEPTH:
            self._refuse(f"a pattern may be nested at most {MOST_DEPTH} deep")
        match pattern:
            case str():
                first_key = next(iter(self._keys))
                return self._key(self._keys[first_key], pattern)
            case [_, *_]:
                return _all([self.thing(each) for each in pattern])
            case {"as": str(name), **rest} if name:
                test = replace(self, named={**self.named, name: self.kind}).thing(rest)
                return lambda thing, facts, named: test(thing, facts, {**named, name: thing})
            case dict() if pattern:
                cheap_first = sorted(pattern, key=lambda word: not self._is_plain(word))
                return _all([self._into(word)._word(word, pattern[word]) for word in cheap_first])
        return self._refuse(f"expected a name, or a list or an object with items, but found {reprlib.repr(pattern)}")

    @property
    def _keys(self) -> Mapping[str, Key]:
        return self.vocabulary[self.kind]

    def _is_plain(self, word: str) -> bool:
        return word in self._keys and not isinstance(self._keys[word].holds, str)

    def _word(self, word: str, condition: Any) -> Test:
        if word == "not":
            return _not(self.thing(condition))
        if word in ("any", "all"):
            return (_any if word == "any" else _all)([self.thing(each) for each in self._items(condition)])
        if word == "is":
            self._kind_of(condition)
            return lambda thing, _, named: thing is named[condition]
        if word in ("after", "before"):
            return self._order(word, condition)
        if word not in self._keys:
            self._refuse(f"{self.kind} has no such key.{did_you_mean(word, [*self._keys, *_WORDS])}")
        return self._key(self._keys[word], condition)

    def _order(self, word: str, name: str) -> Test:
        if self.kind not in _ORDERED or self._kind_of(name) not in _ORDERED:
            self._refuse("only tiles, reads and statements have an order")
        if word == "after":
            return lambda thing, _, named: bool(thing.span[0] > named[name].span[1])
        return lambda thing, _, named: bool(thing.span[1] < named[name].span[0])

    def _key(self, key: Key, condition: Any) -> Test:
        """A key has any number of values, and a condition asks for one of them unless it says otherwise."""
        match condition:
            case [_, *_]:
                return _all([self._key(key, each) for each in condition])
            case {"not": unwanted} if len(condition) == 1:
                return _not(self._into("not")._key(key, unwanted))
            case {"any": choices} if len(condition) == 1:
                return _any([self._into("any")._key(key, each) for each in self._items(choices)])
            case bool() if key.holds is not bool:
                return lambda thing, facts, _: any(True for _ in _values(key, thing, facts)) is condition
        if isinstance(key.holds, str):
            return self._related(key, replace(self, kind=cast(Kind, key.holds)), condition)
        if not isinstance(condition, dict):
            return self._equal(key, condition)
        test = self._comparisons(key, condition)
        return lambda thing, facts, named: any(test(each, thing, facts, named) for each in _values(key, thing, facts))

    def _related(self, key: Key, reader: "Reader", pattern: Any) -> Test:
        count = 1
        if isinstance(pattern, dict) and "at_least" in pattern:
            count, pattern = pattern["at_least"], {word: each for word, each in pattern.items() if word != "at_least"}
            if type(count) is not int or count < 1:
                self._refuse(f"at_least must be a whole number from 1 up, but is {reprlib.repr(count)}")
        test: Test = reader.thing(pattern) if pattern or count == 1 else lambda *_: True

        def has_one(thing: Any, facts: Facts, named: Named) -> bool:
            for each in _values(key, thing, facts):
                if test(each, facts, named):
                    if MATCHED in named:
                        named[MATCHED].append(each)
                    return True
            return False

        def has_several(thing: Any, facts: Facts, named: Named) -> bool:
            matching = (each for each in _values(key, thing, facts) if test(each, facts, named))
            return len(list(islice(matching, count))) == count

        return has_one if count == 1 else has_several

    def _equal(self, key: Key, wanted: object) -> Test:
        self._check_value(key, wanted)
        get = key.get
        if key.many:
            return lambda thing, facts, _: wanted in get(thing, facts)
        return lambda thing, facts, _: bool(get(thing, facts) == wanted)

    def _comparisons(self, key: Key, condition: Mapping[str, Any]) -> _ValueTest:
        if not condition:
            self._refuse("the object is empty")
        tests = [self._comparison(key, word, operand) for word, operand in condition.items()]
        return lambda value, thing, facts, named: all(test(value, thing, facts, named) for test in tests)

    def _comparison(self, key: Key, word: str, operand: object) -> _ValueTest:
        """The operand is a number, a key of the same thing, or `NAME.key` for a key of a named one."""
        if word not in COMPARISONS:
            self._refuse(f"there is no comparison {word!r:.40}. Use {', '.join(COMPARISONS)}.")
        compare, is_numeric = COMPARISONS[word], key.holds in (int, float)
        if word != "==" and not is_numeric:
            self._refuse(f"{word} compares only numbers")
        if not isinstance(operand, str):
            self._check_value(key, operand)
            return lambda value, *_: compare(value, operand)
        name, _, other_name = operand.rpartition(".")
        other = self.vocabulary[self._kind_of(name) if name else self.kind].get(other_name)
        if other is None or other.many or (other.holds in (int, float)) != is_numeric:
            self._refuse(f"{operand!r:.40} is no key that can be compared with this one")

        def holds(value: Any, thing: Any, facts: Facts, named: Named) -> bool:
            against = other.get(named[name] if name else thing, facts)
            return against is not None and compare(value, against)

        return holds

    def _check_value(self, key: Key, value: object) -> None:
        if isinstance(key.holds, type):
            if type(value) is not key.holds and (type(value), key.holds) != (int, float):
                self._refuse(f"expected {key.holds.__name__}, but found {reprlib.repr(value)}")
        elif not isinstance(value, str) or value not in key.holds:
            self._refuse(f"there is no {reprlib.repr(value)}.{did_you_mean(str(value), key.holds)}")

    def _kind_of(self, name: object) -> Kind:
        if not isinstance(name, str) or name not in self.named:
            self._refuse(f"no pattern around this one is named {reprlib.repr(name)} with `as`")
        return self.named[name]

    def _items(self, condition: object) -> Sequence[Any]:
        if not isinstance(condition, list) or not condition:
            self._refuse(f"expected a list that is not empty, but found {reprlib.repr(condition)}")
        return condition

    def _into(self, word: str) -> "Reader":
        return replace(self, path=(*self.path, word[:40]))

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"at {'.'.join(self.path)}: {reason}" if self.path else reason)


def _values(key: Key, thing: Any, facts: Facts) -> Iterable[Any]:
    found = key.get(thing, facts)
    if key.many:
        many: Iterable[Any] = found
        return many
    return () if found is None else (found,)


def _not(test: Test) -> Test:
    return lambda thing, facts, named: not test(thing, facts, named)


def _all(tests: Collection[Test]) -> Test:
    first, *others = tests
    if not others:
        return first
    rest = _all(others)
    return lambda thing, facts, named: first(thing, facts, named) and rest(thing, facts, named)


def _any(tests: Collection[Test]) -> Test:
    return lambda thing, facts, named: any(test(thing, facts, named) for test in tests)
