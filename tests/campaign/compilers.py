"""Mocks of a compiler's verdict, so that the campaign's logic is tested without a compiler."""

import os
import signal
from pathlib import Path

from fuzzgen.campaign.triage import triage
from fuzzgen.campaign.trial import Trial
from fuzzgen.config.model import Entry
from fuzzgen.features.registry import FEATURES
from fuzzgen.generate.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import KnownBug
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Trigger

PASS = Outcome(Verdict.PASS)
WRONG = Outcome(Verdict.MISMATCH, "wrong values", "out0 is off", "SomePass", "emitted", ("09", "90"), names_cause=False)
DIED = Outcome(Verdict.CRASH, "internal error", "a check failed", "OtherPass")


def trigger(*conditions, target="pl"):
    return Trigger(target, conditions)


def has(program, *conditions):
    return trigger(*conditions, target=program.case.target).matches(program.facts)


def failing_on(**bugs):
    """A check that gives the outcome of the first condition that the program has."""
    return lambda program: next((outcome for condition, outcome in bugs.items() if has(program, condition)), PASS)


def program_with(*conditions, but=(), target="pl", **keys):
    features = [condition for condition in conditions if condition in FEATURES]
    entry = Entry(name="t", shape=(16, 32), features=features, **{"num_kernels": 2, "num_ops_range": (6, 8)} | keys)
    programs = (generate(entry, n, TARGETS[target], focus=features) for n in range(500))
    return next(p for p in programs if has(p, *conditions) and not any(has(p, condition) for condition in but))


def one_alias_and_a_concat():
    programs = (program_with("alias", "concat", seed=n, num_kernels=1, num_ops_range=(4, 5)) for n in range(99))
    return next(program for program in programs if to_json(program.case).count('"alias"') == 1)


def entry_for(condition, failure="^mismatch"):
    return KnownBug(
        id=condition, title=condition, target="pl", compiler="0", triggers=[[condition]], failures=[failure]
    )


def trial_with_a_transpose_bug(ticket):
    check = failing_on(transpose=WRONG)
    program = generate(ticket.entry, ticket.instance, TARGETS[ticket.target], ticket.known.avoid, ticket.focus)
    outcome = check(program)
    result = None if outcome is PASS else triage(program, outcome, check, ticket.known)
    return Trial(ticket.number, "0", outcome.verdict, outcome.failure, program.features, program.ops, result)


def trial_that_kills_its_worker_once(marker, ticket):
    if ticket.number == 3 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    with Path(f"{marker}.log").open("a") as log:
        log.write(f"{ticket.number}\n")
    return Trial(ticket.number, "0", Verdict.PASS, PASS.failure, [], [])
