"""Which known bugs a hand-written failure is like."""

from fuzzgen.handwritten.resemblance import constructs, similar_bugs
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from tests.handwritten.programs import RUNNING_MAXIMUM, program

WRONG = Outcome(Verdict.MISMATCH, "wrong values", names_cause=False)


def test_constructs_leave_out_plain_arithmetic():
    assert constructs(program()) == set()
    assert constructs(program(RUNNING_MAXIMUM)) == {"loop", "second name in a loop"}


def test_a_bug_is_similar_only_with_its_failure_and_its_constructs():
    assert any(bug.startswith("second-name-of-carry: ") for bug in similar_bugs(WRONG, program(RUNNING_MAXIMUM)))
    assert similar_bugs(WRONG, program()) == ()
    assert similar_bugs(Outcome(Verdict.CRASH, "a new error"), program(RUNNING_MAXIMUM)) == ()
