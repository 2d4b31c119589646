"""A program that breaks a rule must be refused clearly, or compiled right."""

from random import Random

import pytest

from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.program import validate
from fuzzgen.generate.rewrites.broken_rules import BREAKERS
from fuzzgen.generate.whole_cases.respelling import with_rewrites
from fuzzgen.run.almost_valid import allowing_refusal
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Harm, Verdict
from tests.cases import doubling

VALID = validate(doubling())
BROKEN = bare_text(with_rewrites(VALID, (), Random(1), (), first=["undeclared_write"]))


def test_a_refusal_passes_only_if_the_program_breaks_a_rule():
    refusal = Outcome(Verdict.REJECTED, "refused")
    assert allowing_refusal(BROKEN, refusal).verdict is Verdict.PASS
    assert allowing_refusal(bare_text(VALID), refusal) is refusal


@pytest.mark.parametrize("verdict", [Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT])
def test_any_other_failure_cites_the_rule_and_ranks_below_those_of_valid_programs(verdict):
    outcome = allowing_refusal(BROKEN, Outcome(verdict))
    assert (outcome.verdict, outcome.harm) == (verdict, Harm.POOR_REFUSAL)
    assert "must be declared pl.Out or pl.InOut (docs/en/user/language/00-types.md)" in outcome.message
    assert Outcome(Verdict.CRASH).is_worse_than(outcome)


@pytest.mark.parametrize(("message", "verdict"), [("Move the op.", Verdict.PASS), ("Internal error", Verdict.CRASH)])
def test_an_error_of_the_code_generator_is_a_refusal_unless_it_is_internal(message, verdict):
    assert allowing_refusal(BROKEN, Outcome(Verdict.CRASH, "codegen failed: why", message)).verdict is verdict


def test_a_verifier_refuses_only_if_it_says_what_to_write():
    helpful, bare = (Outcome(Verdict.CRASH, "verifier X", text) for text in ("wrap it in pl.f(...)", "v is undefined"))
    source = 'BREAKS = "a rule"'
    assert [allowing_refusal(source, each).verdict for each in (helpful, bare)] == [Verdict.PASS, Verdict.CRASH]


def test_a_rule_is_broken_only_on_request():
    assert set(GROUPS["broken_rules"]) == set(BREAKERS)
    assert not with_rewrites(VALID, BREAKERS, Random(1), ()).case.rewrites
