"""Repairs the kernels of a case until none has the trigger of a bug that is to be avoided."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Protocol

from fuzzgen.generate.builder.feature import Feature
from fuzzgen.generate.builder.refusals import Avoided
from fuzzgen.generate.program import validate
from fuzzgen.generate.steering.repairs import Repair, repairs, with_other_planners
from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.edits import with_kernel
from fuzzgen.ir.liveness import without_dead_code
from fuzzgen.ir.nodes import Load
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import Invalid, Type, require
from fuzzgen.ir.verify import check_kernel
from fuzzgen.ir.walk import find
from fuzzgen.kernel_facts.facts import Facts, Placed, Use, Value, facts_of
from fuzzgen.ops import FORMS
from fuzzgen.targets.registry import TARGETS

_MOST_REPAIRS = 12
"""For one kernel."""


class Unwanted(Hashable, Protocol):
    """What the generator needs to know of a trigger."""

    @property
    def features(self) -> Sequence[str]: ...
    @property
    def is_only_features(self) -> bool: ...
    @property
    def only_feature(self) -> str | None: ...
    @property
    def only_op(self) -> str | None: ...
    @property
    def last_words(self) -> Collection[str]: ...
    @property
    def required_words(self) -> frozenset[str]: ...
    @property
    def needs_the_calls(self) -> bool: ...
    def holds_in(self, facts: Facts) -> bool: ...
    def matched_things(self, facts: Facts) -> Sequence[object]: ...


class Match(NamedTuple):
    trigger: Unwanted
    facts: Facts


class Repaired(NamedTuple):
    case: Case
    types: Mapping[str, Type]
    avoided: list[Unwanted]


def first_match(triggers: Sequence[Unwanted], kernels: Sequence[Facts]) -> Match | None:
    for facts in kernels:
        words = facts.words
        for trigger in triggers:
            if trigger.required_words <= words and trigger.holds_in(facts):
                return Match(trigger, facts)
    return None


@dataclass(frozen=True)
class Steering:
    avoid: Sequence[Unwanted]
    keep: Sequence[Feature] = ()
    """A repair that keeps these is better than one that does not."""
    allowed: Collection[str] = ()
    """The features that a repair may bring in."""
    may_change_planner: bool = False
    is_finished: bool = False
    """The case is whole, so a repair must leave all of it valid. It may leave dead code."""

    def repaired(
        self, case: Case, types: Mapping[str, Type], kernels: Sequence[str], first: Sequence[Unwanted]
    ) -> Repaired:
        """Only these kernels are looked at. Raises `Avoided` for a trigger that no repair takes out.

        Only the triggers in `first` are looked for, until a repair has changed the case.
        """
        avoided: list[Unwanted] = []
        facts = facts_of(case, types, [case.kernel(name) for name in kernels])
        while match := first_match(self.avoid if avoided else first, facts):
            better = self._best_repair(match) if len(avoided) < _MOST_REPAIRS * len(kernels) else None
            if better is None:
                raise Avoided(match.trigger)
            avoided.append(match.trigger)
            case, types = better.case, better.types
            others = [case.kernel(name) for name in kernels if name != better.kernel.name]
            facts = [better, *facts_of(case, types, others)]
        return Repaired(case, types, avoided)

    def _best_repair(self, match: Match) -> Facts | None:
        """It is the first of those that keep the most features. One that keeps the values is better than any other."""
        had = [feature for feature in self.keep if match.facts.passes(feature.recognise)]
        best, most_kept = None, -1
        for repair, facts in self._helpful(match):
            if best and not repair.keeps_values:
                break
            if (kept := sum(facts.passes(feature.recognise) for feature in had)) > most_kept:
                best, most_kept = facts, kept
            if most_kept == len(had):
                break
        return best

    def _helpful(self, match: Match) -> Iterator[tuple[Repair, Facts]]:
        """A repair helps if the trigger is gone, or is left only at another place that was there before."""
        trigger, old = match
        things = trigger.matched_things(old)
        edits = repairs(old, things, trigger.features, self.allowed)
        for repair in chain(edits, with_other_planners(old.case) if self.may_change_planner else ()):
            with suppress(Invalid):
                new = self._checked(repair.case, old)
                if not trigger.holds_in(new) or _is_elsewhere(trigger.matched_things(new), things, old):
                    if self.is_finished:
                        validate(new.case)
                    yield repair, new

    def _checked(self, case: Case, old: Facts) -> Facts:
        """Verifies only the kernel, since the rest of the case may not be finished. Raises `Invalid`."""
        kernel, types = case.kernel(old.kernel.name), dict(old.types)
        if kernel is not old.kernel:
            if not self.is_finished:
                kernel = _pruned(kernel, may_lose_parameters=not old.calls)
                case = with_kernel(case, kernel)
            limits = TARGETS[case.target].limits[case.backend]
            check_kernel(kernel, Scope(FORMS, limits, {}, {}, types, ranks=case.ranks))
        return Facts(case, kernel, types, old.entry)


def _pruned(kernel: Kernel, may_lose_parameters: bool) -> Kernel:
    """Every value must reach an output, and the tiles that a kernel is given must still matter. Raises `Invalid`."""
    used = set(kernel.exports)
    body = without_dead_code(kernel.body, used)
    require(used.issuperset(load.tensor for load in find(kernel.body, Load)), "an input reaches no output")
    tensors = tuple(each for each in kernel.tensors if each.name in used)
    scalars = tuple(each for each in kernel.scalars if each.name in used)
    require(may_lose_parameters or (tensors, scalars) == (kernel.tensors, kernel.scalars), "a parameter is not used")
    return replace(kernel, body=body, tensors=tensors, scalars=scalars)


def _is_elsewhere(now: Sequence[object], before: Sequence[object], old: Facts) -> bool:
    tiles = {each.name for each in now if isinstance(each, Value)}
    tiles.update(each.into for each in now if isinstance(each, Use) and each.into)
    names = (name for each in now if isinstance(each, Placed) for name in each.statement.locals)
    is_old = tiles <= old.values.keys() and all(name in old.types for name in names)
    return is_old and set(map(_identity, now)) != set(map(_identity, before))


def _identity(thing: object) -> object:
    """It stays the same when another part of the kernel is edited."""
    match thing:
        case Value():
            return thing.name
        case Use():
            return thing.read_by, thing.into, thing.position
        case Placed():
            return thing.statement.results, thing.statement.locals
    return None
