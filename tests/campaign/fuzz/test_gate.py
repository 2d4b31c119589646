"""`fuzzgen fuzz` with `--baseline` and `--fail-on`."""

import json
from dataclasses import replace
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from fuzzgen.targets.driver import Harm
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.programs import read_case
from tests.campaign.fuzz.test_schedule import SIN_BUG, fuzzgen, night
from tests.compilers import DIED, PASS, WRONG, MockSide, failing_on, has, op, passing

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def against(monkeypatch):
    def run(old, new, *words, count=12, **fields):
        monkeypatch.setattr("fuzzgen.campaign.fuzz.gate.baseline_runner", lambda _: MockSide(old, **fields))
        return night(new, "--baseline", "old", "--junit", "junit.xml", *words, count=count)

    return run


def titles(done):
    # Before click 8.2, what went to stderr comes first.
    findings = json.loads(done.stdout[done.stdout.index("{") :])["findings"]
    return {standing: [each["title"] for each in found] for standing, found in findings.items()}


def junit(tag):
    return ElementTree.parse("junit.xml").findall(f".//{tag}")


def test_nights_are_green_for_old_bugs_and_red_for_a_new_one_alone(against):
    for seed in (1, 2):
        done = against(SIN_BUG, SIN_BUG, "--seed", seed)
        assert done.exit_code == 0 and "[backlog]" in done.output and junit("skipped") and not junit("failure")
    done = against(SIN_BUG, failing_on(sin=WRONG, cos=WRONG), "--seed", 3, "--format", "json")
    (news,), (old,) = titles(done)["news"], titles(done)["backlog"]
    assert done.exit_code == 1 and "cos" in news and "sin" in old and junit("failure")
    assert Path("campaign/summary.md").read_text().startswith("## fuzzgen fuzz: The job fails: 1 finding")


def test_the_backlog_fails_a_job_that_has_no_baseline(against):
    assert against(SIN_BUG, SIN_BUG).exit_code == 0 and night(SIN_BUG).exit_code == 1


@pytest.mark.parametrize(("old", "new", "status"), [(DIED, WRONG, 1), (WRONG, DIED, 0)])
def test_only_a_worse_harm_is_news(against, old, new, status):
    assert against(failing_on(sin=old), failing_on(sin=new)).exit_code == status


def test_news_is_not_reduced_to_an_old_bug(against):
    def without_transpose(program):
        return PASS if has(program, "transpose") else SIN_BUG(program)

    done = against(without_transpose, SIN_BUG, "--format", "json")
    (news,) = json.loads(done.stdout)["findings"]["news"]
    assert done.exit_code == 1 and has(read_case(Path(news["folder"], "reduced.json")), "transpose", op("sin"))


def test_an_old_bug_that_comes_and_goes_is_no_news(against):
    rng = Random(1)

    def sometimes(program):
        return SIN_BUG(program) if rng.random() < 0.5 else PASS

    done = against(sometimes, sometimes)
    assert done.exit_code == 0 and "[backlog]" in done.output


def test_a_known_bug_that_the_baseline_does_not_have_is_news(against):
    night(SIN_BUG, "--out", "first")
    fuzzgen(SIN_BUG, "known", "first")
    assert against(SIN_BUG, SIN_BUG).exit_code == 0
    done = against(passing, SIN_BUG)
    assert done.exit_code == 1 and "Known bugs that the baseline does not have" in done.output


@pytest.mark.parametrize(
    ("outcome", "least", "status"),
    [
        (replace(DIED, harm=Harm.OPTIONAL_CHECK), "refusal_or_crash", 0),
        (replace(DIED, harm=Harm.OPTIONAL_CHECK), "optional_check", 1),
        (DIED, "wrong_code", 0),
        (WRONG, "refusal_or_crash", 1),
    ],
)
def test_only_the_chosen_harm_or_a_worse_one_fails_the_job(outcome, least, status):
    done = night(failing_on(sin=outcome), "--fail-on", least, "--format", "markdown")
    assert done.exit_code == status and done.stdout.startswith("## fuzzgen fuzz: ")
    assert ("Minor: 1" in done.stdout) == (not status)


def test_a_baseline_of_another_target_is_refused_and_leaves_no_green_report(against):
    assert against(passing, passing).exit_code == 0
    assert against(passing, passing, target=TARGETS["cann"]).exit_code == 2
    assert junit("failure") and "did not finish" in Path("campaign/summary.md").read_text()
