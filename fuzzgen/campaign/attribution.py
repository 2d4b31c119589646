"""Says whether a known bug is the cause of a failure. Its trigger being present is not enough."""

from dataclasses import dataclass
from itertools import islice

from fuzzgen.campaign.reduce.reducer import Check, Reduction, without
from fuzzgen.ir.walk import statement_count
from fuzzgen.known.entries import Known, KnownBug
from fuzzgen.program import Program
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.targets.driver import Verdict

REDUCTION_SECONDS = 120.0
_EDITS_CONSIDERED = 3


@dataclass(frozen=True)
class Failing:
    program: Program
    outcome: Outcome

    def suspects(self, known: Known) -> list[KnownBug]:
        return list(known.suspects(self.program.facts, self.outcome.failure))


def cause_of(failing: Failing, check: Check, known: Known) -> KnownBug | None:
    rest = take_out_known_bugs(failing, check, known)
    if isinstance(rest, KnownBug):
        return rest
    if not rest.suspects(known):
        return None
    return needed_by(reduce(rest, check, known, REDUCTION_SECONDS), known)


def take_out_known_bugs(failing: Failing, check: Check, known: Known) -> KnownBug | Failing:
    """The entry whose trigger's removal cures the case, or else what is left of the case, which still fails."""
    for suspect in failing.suspects(known):
        rest = _without_trigger(failing.program, suspect)
        if rest is None:
            continue
        outcome = check(rest)
        if outcome.verdict is Verdict.PASS:
            return suspect
        if outcome.verdict in FAILING:
            cleared = Known(tuple(entry for entry in known.entries if entry is not suspect))
            return take_out_known_bugs(Failing(rest, outcome), check, cleared)
    return failing


def reduce(failing: Failing, check: Check, known: Known, seconds: float) -> Reduction:
    alike = [entry for entry in known.entries if entry.causes(failing.outcome.failure)]
    other_bugs = [trigger for entry in alike for trigger in entry.all_triggers()]
    return Reduction(failing.program, failing.outcome, check, other_bugs).run(seconds)


def needed_by(reduction: Reduction, known: Known) -> KnownBug | None:
    """Nothing more can be taken from a reduced case, so a trigger that is still there is needed."""
    suspects = Failing(reduction.program, reduction.outcome).suspects(known)
    return suspects[0] if reduction.finished and suspects else None


def _without_trigger(program: Program, suspect: KnownBug) -> Program | None:
    candidates = islice(without(program, suspect.all_triggers()), _EDITS_CONSIDERED)
    return next((each for each in candidates if _keeps_the_rest(program, each)), None)


def _keeps_the_rest(program: Program, edited: Program) -> bool:
    """An edit that drops an op may drop another bug with it, unless it touches only the trigger's own statement."""
    lost_ops = set(program.ops) - set(edited.ops)
    lost_statements = statement_count(program.case) - statement_count(edited.case)
    return not lost_ops or (len(lost_ops) == 1 and lost_statements <= 1)
