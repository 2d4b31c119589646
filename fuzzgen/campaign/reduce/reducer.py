"""Applies the passes until none gives a smaller case that fails in the same way."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from fuzzgen.campaign.essence import notable, outline
from fuzzgen.campaign.reduce import details, structure
from fuzzgen.campaign.reduce.tidy import renumbered, settled, tidy
from fuzzgen.ir.nodes import Case
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.program import Program
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.traits.case import Trigger, triggers

_NEIGHBOURS = 8

Check = Callable[[Program], Outcome]
Pass = Callable[[Program], Iterator[Case]]

# Those that remove most come first, since every later try then compiles faster.
PASSES: tuple[Pass, ...] = (
    structure.keep_one_call,
    details.plain_options,
    structure.drop_effects,
    structure.flatten,
    structure.store_early,
    structure.load_instead,
    structure.bypass,
    structure.drop_carries,
    details.plain_types,
    details.plain_loops,
    details.fit_tensors,
    details.plain_ops,
    details.plain_scalars,
    details.halve_shapes,
)


def size(program: Program) -> tuple[int, ...]:
    case = program.case
    elements = sum(math.prod(tensor.shape) for tensor in case.tensors)
    traits = sum(map(len, notable(program)))
    return statement_count(case), traits, elements, len(to_json(renumbered(case)))


def has(program: Program, trigger: Trigger) -> bool:
    return any(triggers(trigger, traits) for traits in program.traits)


@dataclass
class Reduction:
    program: Program
    outcome: Outcome
    check: Check
    other_bugs: Sequence[Trigger] = ()
    """A candidate may not gain one of these, or it could fail in the same way for another reason."""
    finished: bool = False
    """No pass can do more. False if the time ran out first."""
    _tried: set[str] = field(default_factory=set)

    def neighbour(self) -> Program | None:
        """A program that passes, and is one small edit away from the reduced one."""
        near = (each for each in _edited(self.program) if size(each) < size(self.program))
        nearest = sorted(islice(near, 4 * _NEIGHBOURS), key=size, reverse=True)[:_NEIGHBOURS]
        return next((each for each in nearest if self.check(each).verdict is Verdict.PASS), None)

    def run(self, seconds: float) -> "Reduction":
        deadline = time.monotonic() + seconds
        before = None
        while before is not self.program and time.monotonic() < deadline:
            before = self.program
            for each in PASSES:
                self._apply(each, deadline)
        self.finished = time.monotonic() < deadline
        neat = settled(renumbered(self.program.case))
        if neat and (outcome := self.check(neat)).failure == self.outcome.failure:
            self.program, self.outcome = neat, outcome
        return self

    def _apply(self, reduction: Pass, deadline: float) -> None:
        """After a success it goes on from the same place, since the earlier candidates have just failed."""
        position, candidates = 0, list(reduction(self.program))
        while position < len(candidates) and time.monotonic() < deadline:
            if self._adopt(candidates[position]):
                candidates = list(reduction(self.program))
            else:
                position += 1

    def _adopt(self, case: Case) -> bool:
        case = tidy(case)
        key = to_json(case)
        if key in self._tried or case == self.program.case:
            return False
        self._tried.add(key)
        candidate = settled(case)
        if candidate is None or size(candidate) >= size(self.program):
            return False
        if any(has(candidate, trigger) and not has(self.program, trigger) for trigger in self.other_bugs):
            return False
        outcome = self.check(candidate)
        if outcome.failure != self.outcome.failure:
            return False
        self.program, self.outcome = candidate, outcome
        return True


def _edited(program: Program) -> Iterator[Program]:
    """The valid cases that are one edit away, those with most statements first."""
    cases = {to_json(case): case for each in PASSES for case in map(tidy, each(program))}
    return filter(None, map(settled, sorted(cases.values(), key=statement_count, reverse=True)))


def without(program: Program, unwanted: Sequence[Trigger]) -> Program | None:
    """The largest case, one edit away, that has none of these triggers and still has every other feature."""
    others = set(outline(frozenset().union(*program.traits))).difference(*unwanted)
    for candidate in _edited(program):
        if not any(has(candidate, trigger) for trigger in unwanted):
            return candidate if others <= frozenset().union(*candidate.traits) else None
    return None
