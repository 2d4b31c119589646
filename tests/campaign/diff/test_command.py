"""`fuzzgen diff` on two mock compilers."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import psutil
import pytest
from click.testing import CliRunner

from fuzzgen.campaign.diff.comparing import Change, compare
from fuzzgen.campaign.diff.sides import Pythons, Sides, sides_of
from fuzzgen.cli import main
from fuzzgen.errors import NothingMeasured
from fuzzgen.generate.emit.module import read_module
from fuzzgen.generate.program import validate
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import Measurement, Outcome
from fuzzgen.targets.driver import Code, Verdict
from fuzzgen.targets.identity import Build
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.programs import read_case
from tests.cases import doubling
from tests.compilers import COMPILER, DIED, PASS, WRONG, MockSide, failing_on, has, mock_compiler, passing
from tests.dialects import dialect

HANG = Outcome(Verdict.TIMEOUT, "no answer")


def costing(cost):
    return replace(PASS, others=(Measurement("cost", "units", True, (cost,)),))


def report():
    return json.loads(Path("diff/diff.json").read_text())


def compared(old, new):
    with mock_compiler(passing):
        return compare(program_job(validate(doubling())), Sides(old, new), 20).change


def test_a_bug_that_both_sides_have_is_not_reported(diff):
    done = diff(failing_on(transpose=WRONG), failing_on(transpose=WRONG))
    assert (done.exit_code, report()["counts"]["unchanged"], report()["code"]["changed"]) == (0, 12, 0)
    assert "Nothing got worse" in done.output and not Path("diff/findings").exists()


def test_the_report_keeps_the_keys_that_scripts_read(diff):
    diff(passing, passing)
    stored = json.loads((Path(__file__).parents[2] / "stored" / "3" / "diff.json").read_text())
    for key, value in stored.items():
        assert key in report()
        if key in ("counts", "code", "known_bugs"):
            assert value.keys() <= report()[key].keys()


def test_a_new_bug_is_one_finding_that_is_not_reduced_to_an_old_bug(diff):
    done = diff(failing_on(concat=WRONG), failing_on(concat=WRONG, transpose=WRONG), "--junit", "junit.xml")
    (group,) = report()["newly_failing"]
    program = read_case(Path(group["folder"], "reduced.json"))
    assert done.exit_code == 1 and has(program, "transpose") and not has(program, "concat")
    assert group["cases"] == report()["code"]["changed"] > 0
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "1"


def test_what_the_new_side_turns_off_is_in_no_case(diff):
    done = diff(passing, failing_on(transpose=WRONG), dialect=dialect(off=["pl.transpose"]))
    assert done.exit_code == 0 and "no form of 2 of" in done.output


def test_each_side_can_be_given_its_own_settings(monkeypatch, tmp_path):
    monkeypatch.setattr("fuzzgen.campaign.diff.sides.OtherPython", lambda _, under_review, extra: extra)
    assert sides_of(Pythons("a", "b", 1, new_toml=tmp_path)) == Sides({}, {"FUZZGEN_TOML": str(tmp_path)})


def test_fail_fast_stops_soon_after_the_first_new_failure(diff):
    assert diff(passing, lambda _: DIED, "--fail-fast").exit_code == 1 and report()["cases"] <= 3


def test_the_cases_do_not_depend_on_the_number_of_workers(diff, monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.diff.guide.LAG", 3)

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
    assert (done.exit_code, group["title"]) == (0, "OtherPass: a check failed for `transpose`")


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


UNREADABLE = Outcome(Verdict.INCONCLUSIVE, "malformed in pto.tmul")


def junit_failures():
    return int(ElementTree.parse("junit.xml").find("testsuite").get("failures"))


def test_cases_that_neither_side_can_check_are_not_called_fine(diff):
    done = diff(lambda _: UNREADABLE, lambda _: replace(UNREADABLE, message="other code"), "--junit", "junit.xml")
    assert done.exit_code == 3 and UNREADABLE.symptom in done.output and "Nothing got worse" not in done.output
    assert junit_failures() == 1


def test_a_case_that_can_no_longer_be_checked_fails_the_gate_and_is_shown(diff):
    done = diff(passing, failing_on(transpose=UNREADABLE), "--junit", "junit.xml")
    (group,) = report()["no_longer_checked"]
    assert done.exit_code == 1 and junit_failures() == 1 and not Path("diff/findings").exists()
    assert has(read_case(Path(group["folder"], "reduced.json")), "transpose")


@pytest.mark.parametrize(("old", "new", "status"), [(DIED, WRONG, 1), (WRONG, DIED, 0), (UNREADABLE, DIED, 1)])
def test_only_a_move_to_a_worse_harm_fails_the_gate(diff, old, new, status):
    done = diff(failing_on(transpose=old), failing_on(transpose=new))
    assert (done.exit_code, len(report()["newly_failing"])) == (status, status)


@pytest.mark.parametrize("share", [0.3, 0.06])
def test_an_op_that_is_wrong_in_some_compiles_fails_the_gate(diff, share):
    rng = Random(1)
    done = diff(
        passing, lambda program: WRONG if has(program, "transpose") and rng.random() < share else PASS, "--count", "60"
    )
    assert done.exit_code == 1 and report()["newly_failing"]


def test_a_bug_that_comes_and_goes_on_both_sides_does_not(diff):
    rng = Random(1)

    def sometimes(program):
        return WRONG if has(program, "transpose") and rng.random() < 0.3 else PASS

    assert diff(sometimes, sometimes, "--count", "30").exit_code == 0


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (NothingMeasured("new stopped"), 3)])
def test_a_run_that_is_cut_short_keeps_what_it_found_and_is_never_green(diff, monkeypatch, error, status):
    def cut_short(self):
        if self._summary.cases >= 6:
            raise error

    assert diff(passing, passing, "--junit", "junit.xml").exit_code == 0
    monkeypatch.setattr("fuzzgen.campaign.diff.schedule.Diff.tick", cut_short)
    assert diff(passing, passing, "--junit", "junit.xml").exit_code == status
    assert not report()["finished"] and junit_failures() == 1 and "did not finish" in Path("diff/diff.md").read_text()
    assert diff(passing, lambda _: DIED).exit_code == status
    assert Path(report()["newly_failing"][0]["folder"], "test_repro.py").exists()


def test_two_executables_that_load_one_build_by_accident_are_refused(diff, monkeypatch, tmp_path):
    monkeypatch.setattr("fuzzgen.campaign.diff.sides.package_folders", lambda: [tmp_path / "build" / "pypto"])
    assert diff(passing, passing).exit_code == 0
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "build"))
    refused = diff(passing, passing)
    assert refused.exit_code == 2 and "PYTHONPATH leads there" in refused.output and not report()["finished"]
    assert diff(passing, passing, "--new", "a").exit_code == 0


def test_a_pass_is_named_with_its_count_or_refused(diff):
    assert "SomePass changed 12 of the cases" in diff(passing, passing, "--pass", "SomePass").output
    refused = diff(passing, passing, "--pass", "SomePas")
    assert refused.exit_code == 2 and "Did you mean 'SomePass'?" in refused.output


def test_two_targets_are_not_compared(diff):
    assert diff(passing, passing, target=TARGETS["cann"]).exit_code == 2


def test_a_difference_that_does_not_repeat_is_flaky():
    class FailsOnce(MockSide):
        def check(self, job, options):
            self.calls.append(options)
            return WRONG if len(self.calls) == 1 else PASS

    assert compared(MockSide(passing), FailsOnce(lambda _: WRONG)) is Change.FLAKY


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


@pytest.mark.parametrize(("last_ir", "change"), [("", Change.NONE), ("other", Change.NEWLY_FAILING)])
def test_a_case_whose_ir_changes_without_a_trace_in_the_code_gets_the_full_checks(last_ir, change):
    class BrokenIr(MockSide):
        def code(self, job, options):
            return replace(super().code(job, options), last_ir=last_ir)

        def check(self, job, options):
            return DIED if options.full_checks else PASS

    assert compared(MockSide(passing), BrokenIr(passing)) is change


@pytest.mark.parametrize(("script", "status"), [(None, 2), ("echo No module named fuzzgen >&2; exit 1", 3)])
def test_a_side_that_cannot_run_is_named(tmp_path, script, status):
    python = tmp_path / "python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
    done = CliRunner().invoke(main, f"diff --old {python} --new {python} -j1 --out {tmp_path}".split())
    assert done.exit_code == status and str(python) in done.output and "Traceback" not in done.output


def test_a_side_that_hangs_as_it_starts_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzzgen.run.other_python._LEAST_START_SECONDS", 0)
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\necho $$ >> {tmp_path}/started\nsleep 600\n")
    python.chmod(0o755)
    done = CliRunner().invoke(main, f"diff --old {python} --new {python} -j1 --timeout 0.05 --out {tmp_path}".split())
    assert done.exit_code == 3 and "did not start in 0.75 s" in done.output
    assert [psutil.pid_exists(int(each)) for each in (tmp_path / "started").read_text().split()] == [False, False]


def test_both_sides_must_have_an_assembler_or_neither(diff):
    compiler = replace(COMPILER, build=Build(fingerprint="1", assembler="ptoas 0.57 (2)"))
    done = diff(passing, passing, compiler=compiler)
    assert done.exit_code == 2 and "only the new side has an assembler" in done.output
    done = diff(passing, passing, "--old-assembler", ".", compiler=compiler)
    assert done.exit_code == 2 and "that side uses no ptoas" in done.output
