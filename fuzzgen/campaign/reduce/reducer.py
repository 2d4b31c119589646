"""Applies the passes until none gives a smaller case that fails in the same way."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from fuzzgen.campaign.reduce import details, shapes, structure, tasks
from fuzzgen.campaign.reduce.cleanup import cleaned, if_valid, renumbered
from fuzzgen.campaign.reduce.liveness import with_dead_code
from fuzzgen.campaign.reduce.order import size
from fuzzgen.campaign.reduce.windows import has_a_stray_window
from fuzzgen.campaign.signature import signature_words
from fuzzgen.ir.case import Case
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.program import Program
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triggers.trigger import Trigger

_NEIGHBOURS = 8

Check = Callable[[Program], Outcome]
Pass = Callable[[Program], Iterator[Case]]

# Those that remove most come first, since every later try then compiles faster.
PASSES: tuple[Pass, ...] = (
    tasks.order_by_tensors,
    structure.keep_one_call,
    details.plain_options,
    structure.drop_statements,
    structure.unwrap,
    details.plain_sums,
    tasks.own_tensors,
    tasks.plain_calls,
    tasks.unname_tasks,
    structure.store_early,
    structure.load_instead,
    structure.bypass,
    structure.drop_carries,
    details.plain_types,
    shapes.two_axes,
    details.plain_loops,
    shapes.whole_tiles,
    shapes.fit_tensors,
    details.plain_ops,
    details.plain_scalars,
    shapes.halve_shapes,
)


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
    _needs_dead_code: bool = False

    def run(self, seconds: float) -> "Reduction":
        deadline = time.monotonic() + seconds
        before = None
        while before is not self.program and time.monotonic() < deadline:
            before = self.program
            self._try_without_dead_code()
            for each in PASSES:
                self._apply(each, deadline)
        self.finished = time.monotonic() < deadline
        if neat := if_valid(renumbered(self.program.case)):
            self._keep_if_it_fails_alike(neat)
        return self

    def neighbour(self) -> Program | None:
        """A program that passes, and is one small edit away from the reduced one."""
        own_size = size(self.program)
        smaller = (each for each in one_edit_away(self.program) if size(each) < own_size)
        nearest = sorted(islice(smaller, 4 * _NEIGHBOURS), key=size, reverse=True)[:_NEIGHBOURS]
        return next((each for each in nearest if self.check(each).verdict is Verdict.PASS), None)

    def _try_without_dead_code(self) -> None:
        """If the failure needs a statement whose result is unused, cleaning would spoil every candidate."""
        case = cleaned(self.program.case)
        clean = if_valid(case) if statement_count(case) < statement_count(self.program.case) else None
        self._needs_dead_code = clean is not None and not self._keep_if_it_fails_alike(clean)

    def _apply(self, reduction: Pass, deadline: float) -> None:
        """After a success it goes on from the same place, since the earlier candidates have just failed."""
        position, candidates, to_beat = 0, list(reduction(self.program)), size(self.program)
        while position < len(candidates) and time.monotonic() < deadline:
            candidate = self._if_new_and_valid(candidates[position])
            worth_running = candidate and size(candidate) < to_beat and not self._gains_another_cause(candidate)
            if candidate and worth_running and self._keep_if_it_fails_alike(candidate):
                candidates, to_beat = list(reduction(self.program)), size(self.program)
            else:
                position += 1

    def _if_new_and_valid(self, proposal: Case) -> Program | None:
        case = cleaned(proposal, with_dead_code) if self._needs_dead_code else cleaned(proposal)
        key = to_json(case)
        if key in self._tried or case == self.program.case:
            return None
        self._tried.add(key)
        return if_valid(case)

    def _gains_another_cause(self, candidate: Program) -> bool:
        if has_a_stray_window(candidate) and not has_a_stray_window(self.program):
            return True
        return any(each.matches(candidate.facts) and not each.matches(self.program.facts) for each in self.other_bugs)

    def _keep_if_it_fails_alike(self, candidate: Program) -> bool:
        outcome = self.check(candidate)
        if outcome.failure != self.outcome.failure:
            return False
        self.program, self.outcome = candidate, outcome
        return True


def one_edit_away(program: Program) -> Iterator[Program]:
    """The valid cases that one pass proposes, those with most statements first."""
    cases = {to_json(case): case for each in PASSES for case in map(cleaned, each(program))}
    return filter(None, map(if_valid, sorted(cases.values(), key=statement_count, reverse=True)))


def without(program: Program, unwanted: Sequence[Trigger]) -> Iterator[Program]:
    """The cases one edit away that have none of these triggers and still have every other feature, largest first."""
    named = {feature.name for trigger in unwanted for feature in trigger.features}
    others = set(signature_words(program.features)) - named
    for candidate in one_edit_away(program):
        if not any(trigger.matches(candidate.facts) for trigger in unwanted) and others <= set(candidate.features):
            yield candidate
