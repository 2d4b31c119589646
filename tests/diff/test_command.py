"""`fuzzgen diff` on two mock compilers."""

import json
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.finding import read_case
from fuzzgen.cli import main
from fuzzgen.diff.comparing import Change, compare
from fuzzgen.diff.sides import Sides
from fuzzgen.emit.module import read_module
from fuzzgen.program import validate
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import Measurement, Outcome
from fuzzgen.targets.driver import Code, Verdict
from fuzzgen.targets.registry import TARGETS
from tests.campaign.compilers import COMPILER, DIED, PASS, WRONG, MockRunner, failing_on, has, mock_compiler
from tests.cases import doubling

CONFIG = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 3\nfeatures: [transpose, concat]\n"
HANG = Outcome(Verdict.TIMEOUT, "no answer")


@dataclass
class MockSide(MockRunner):
    """It emits other code exactly where it behaves differently."""

    target: object = TARGETS["pl"]
    self_test_problem: str | None = None

    def code(self, job, options):
        return Code(repr(self.verdict_of(self._program(job))), decides_values=True, passes={"SomePass": True})

    def call(self, function):
        return function(self)


def passing(_program):
    return PASS


def costing(cost):
    return replace(PASS, others=(Measurement("cost", "units", True, (cost,)),))


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.yaml").write_text(CONFIG)

    def run(old, new, *options, **fields_of_new):
        compiler = replace(COMPILER, passes=("SomePass",))
        sides = Sides(MockSide(old, compiler), MockSide(new, compiler, **fields_of_new))
        for module in ("sides", "worker"):
            monkeypatch.setattr(f"fuzzgen.diff.{module}.sides_of", lambda _: sides)
        words = ["diff", "--old", "a", "--new", "b", "--config", "small.yaml", "--count", "12", "-j1", *options]
        with mock_compiler(passing):
            return CliRunner().invoke(main, words)

    return run


def report():
    return json.loads(Path("diff/diff.json").read_text())


def compared(old, new):
    with mock_compiler(passing):
        return compare(program_job(validate(doubling())), Sides(old, new), 20).change


def test_a_bug_that_both_sides_have_is_not_reported(diff):
    done = diff(failing_on(transpose=WRONG), failing_on(transpose=WRONG))
    assert (done.exit_code, report()["counts"]["unchanged"], report()["code"]["changed"]) == (0, 12, 0)
    assert "Nothing got worse" in done.output and not Path("diff/findings").exists()


def test_a_new_bug_is_one_finding_that_is_not_reduced_to_an_old_bug(diff):
    done = diff(failing_on(concat=WRONG), failing_on(concat=WRONG, transpose=WRONG), "--junit", "junit.xml")
    (group,) = report()["newly_failing"]
    program = read_case(Path(group["folder"], "reduced.json"))
    assert done.exit_code == 1 and has(program, "transpose") and not has(program, "concat")
    assert group["cases"] == report()["code"]["changed"] > 0
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "1"


def test_fail_fast_stops_soon_after_the_first_new_failure(diff):
    assert diff(passing, lambda _: DIED, "--fail-fast").exit_code == 1 and report()["cases"] <= 3


def test_the_cases_do_not_depend_on_the_number_of_workers(diff, monkeypatch):
    monkeypatch.setattr("fuzzgen.diff.guide.LAG", 3)

    def names(jobs):
        def noting(program):
            with Path(jobs).open("a") as log:
                print(program.name, file=log)
            return PASS

        diff(passing, noting, f"-j{jobs}", "--pass", "SomePass")
        return set(Path(jobs).read_text().split())

    assert names("1") == names("4")


def test_a_fix_is_reported_and_is_no_failure(diff):
    done = diff(failing_on(transpose=DIED), passing, "--format", "json")
    (group,) = json.loads(done.output)["fixed"]
    assert (done.exit_code, group["title"]) == (0, "OtherPass: a check failed")


@pytest.mark.parametrize(("cost", "status"), [(200, 1), (105, 0), (50, 0)])
def test_only_a_metric_that_got_clearly_worse_fails_and_is_reduced(diff, cost, status):
    done = diff(lambda _: costing(100), lambda program: costing(cost if has(program, "transpose") else 100))
    examples = [read_module(path).unedited() for path in Path("diff").glob("worse/cost/test_worse.py")]
    assert done.exit_code == status and [has(each, "transpose") for each in examples] == [True] * status


def test_a_compilers_message_stays_text_in_markdown_and_xml(diff):
    rude = replace(DIED, message="<b>@all</b> \x1b[0m | ```")
    done = diff(passing, failing_on(transpose=rude), "--format", "markdown", "--junit", "junit.xml")
    heading = next(line for line in done.output.splitlines() if line.startswith("### "))
    assert "<" not in heading and "@" not in heading and "\n````text\n" in done.output
    assert "<b>@all</b>" in ElementTree.parse("junit.xml").find(".//failure").text


def test_cases_that_cannot_be_checked_are_not_called_fine(diff):
    done = diff(passing, lambda _: Outcome(Verdict.INCONCLUSIVE, "unknown instruction"))
    assert done.exit_code == 3 and "unknown instruction" in done.output and "Nothing got worse" not in done.output


def test_a_pass_is_named_with_its_count_or_refused(diff):
    assert "SomePass changed 12 of the cases" in diff(passing, passing, "--pass", "SomePass").output
    refused = diff(passing, passing, "--pass", "SomePas")
    assert refused.exit_code == 2 and "Did you mean 'SomePass'?" in refused.output


def test_two_targets_are_not_compared(diff):
    assert diff(passing, passing, target=TARGETS["cann"]).exit_code == 2


def test_a_difference_that_does_not_repeat_is_flaky():
    calls = count()  # Three compiles come before the first check.
    assert compared(MockSide(passing), MockSide(lambda _: WRONG if next(calls) < 4 else PASS)) is Change.FLAKY


def test_code_that_varies_on_one_compiler_does_not_count_as_changed():
    digests = count()

    class Varying(MockSide):
        def code(self, job, options):
            return Code(str(next(digests)), decides_values=True)

    with mock_compiler(passing):
        comparison = compare(program_job(validate(doubling())), Sides(Varying(passing), Varying(passing)), 20)
    assert (comparison.change, comparison.code_changed) == (Change.NONE, None)


def test_a_hang_counts_only_if_the_other_side_is_much_faster():
    class Slow(MockSide):
        def check(self, job, options):
            return PASS if options.timeout > 15 else HANG

    assert compared(MockSide(passing), MockSide(lambda _: HANG)) is Change.NEWLY_FAILING
    assert compared(Slow(passing), MockSide(lambda _: HANG)) is Change.FLAKY


def test_a_case_for_which_one_side_emits_no_code_gets_the_full_checks():
    class BrokenEmitter(MockSide):
        def code(self, job, options):
            return None

        def check(self, job, options):
            return DIED if options.full_checks else PASS

    assert compared(MockSide(passing), BrokenEmitter(passing)) is Change.NEWLY_FAILING


@pytest.mark.parametrize(("script", "status"), [(None, 2), ("echo No module named fuzzgen >&2; exit 1", 3)])
def test_a_side_that_cannot_run_is_named(tmp_path, script, status):
    python = tmp_path / "python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
    done = CliRunner().invoke(main, f"diff --old {python} --new {python} -j1 --out {tmp_path}".split())
    assert done.exit_code == status and str(python) in done.output and "Traceback" not in done.output
