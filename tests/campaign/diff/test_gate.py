"""What makes `fuzzgen diff` red: known bugs, waivers, and changes that no case reaches."""

import json
from dataclasses import replace
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Measurement, Outcome
from fuzzgen.targets.driver import Harm, Verdict
from fuzzgen.triage.known.files import local_entries
from tests.compilers import DIED, PASS, WRONG, entry_for, failing_on, has, passing, program_with

REFUSED = Outcome(Verdict.REJECTED, 'refused: no "transpose" here', "no transpose here", "parse")
ROUND_TRIP = replace(DIED, symptom="round trip", harm=Harm.OPTIONAL_CHECK)


def report():
    return json.loads(Path("diff/diff.json").read_text())


def know(feature, but, failure="^mismatch", harm=Harm.WRONG_CODE, **keys):
    case = json.loads(to_json(program_with(feature, but=[but], num_kernels=1, num_ops_range=(2, 3)).case))
    with local_entries() as entries:
        entries["pl", feature] = entry_for(feature, failure=failure, harm=harm, case=case, **keys)


def fates():
    return {
        fate: [each["id"] for each in bugs] for fate, bugs in report()["known_bugs"].items() if fate != "run" and bugs
    }


@pytest.mark.parametrize("behind", [PASS, ROUND_TRIP])
def test_a_fix_of_a_known_bug_leads_the_report_whatever_lies_behind_it(diff, behind):
    know("transpose", "concat", "^crash: internal", Harm.REFUSAL_OR_CRASH)
    done = diff(failing_on(transpose=DIED), failing_on(transpose=behind))
    assert done.exit_code == 0 and done.output.splitlines()[:2] == ["Nothing got worse.", "Fixes transpose: transpose"]
    assert report()["counts"]["fixed"] > 0 == report()["counts"]["failing differently"]


def test_a_crash_that_becomes_wrong_code_is_no_plain_fix(diff):
    know("concat", "transpose", "^crash", Harm.REFUSAL_OR_CRASH)
    done = diff(failing_on(concat=DIED), failing_on(concat=WRONG), "--count", "1")
    assert done.exit_code == 1 and fates() == {"failing_differently": ["concat"]}


@pytest.mark.parametrize("enabled", [True, False])
def test_a_bug_that_comes_back_fails_the_gate_though_no_case_has_it(diff, enabled):
    know("slice", "concat", enabled=enabled)
    done = diff(passing, failing_on(slice=WRONG), "--count", "2")
    assert done.exit_code == 1 and done.output.splitlines()[1] == "Brings back slice: slice"
    assert report()["newly_failing"][0]["resembles"] == "slice"


def test_a_bug_that_comes_and_goes_is_neither_fixed_nor_brought_back(diff):
    know("slice", "concat")
    rng = Random(4)

    def sometimes(program):
        return WRONG if has(program, "slice") and rng.random() < 0.5 else PASS

    for old, new in ((sometimes, failing_on(slice=WRONG)), (failing_on(slice=WRONG), sometimes)):
        assert diff(old, new, "--count", "1").exit_code == 0 and fates() == {}


def hidden_by_concat(program):
    return WRONG if has(program, "transpose") and not has(program, "concat") else PASS


def test_an_old_bug_that_shows_in_more_cases_is_named_and_does_not_fail_the_gate(diff):
    assert diff(hidden_by_concat, failing_on(transpose=WRONG), "--count", "24").exit_code == 1
    know("transpose", "concat")
    done = diff(hidden_by_concat, failing_on(transpose=WRONG), "--count", "24")
    assert done.exit_code == 0 and [each["id"] for each in report()["by_known_bug"]] == ["transpose"]


def test_a_known_bug_does_not_hide_a_new_one_with_its_symptom(diff):
    know("transpose", "concat")
    done = diff(hidden_by_concat, failing_on(transpose=WRONG, concat=WRONG), "--count", "24")
    assert done.exit_code == 1 and report()["newly_failing"][0]["resembles"] is None


def accept(*lines, file="fuzzgen.toml"):
    Path(file).write_text("\n".join(["[accepted]", *lines]))


def refusing_some(program):
    return REFUSED if has(program, "transpose", "concat") and len(program.ops) % 2 else PASS


def test_the_line_that_the_report_offers_accepts_a_refusal_and_nothing_else(diff):
    assert diff(passing, refusing_some).exit_code == 1
    accept(*report()["waivers"]["offered"])
    done = diff(passing, refusing_some)
    assert done.exit_code == 0 and report()["counts"]["accepted"] > 0 and "Accepted, " in done.output
    assert diff(passing, failing_on(transpose=DIED)).exit_code == 1
    assert f"matches nothing: {REFUSED.failure}" in diff(passing, passing).output
    assert diff(passing, lambda _: REFUSED).exit_code == 3


def test_a_line_that_the_old_side_has_too_accepts_nothing(diff, monkeypatch):
    files = iter(["old.toml", "new.toml"])
    for name in ("old.toml", "new.toml"):
        accept(f"'{REFUSED.failure}' = 'why'", file=name)
    monkeypatch.setattr("fuzzgen.campaign.diff.waivers.settings_file", lambda _: Path(next(files)))
    done = diff(passing, refusing_some)
    assert done.exit_code == 1 and "is left from an earlier change" in done.output


def test_wrong_code_cannot_be_accepted(diff):
    accept(f'"{WRONG.failure}" = "no"')
    assert diff(passing, failing_on(transpose=replace(WRONG, names_cause=True))).exit_code == 1
    assert report()["waivers"]["offered"] == []


def test_a_worse_metric_can_be_accepted(diff):
    old, new = (
        lambda _, cost=cost: replace(PASS, others=(Measurement("cost", "units", True, (cost,)),)) for cost in (1, 2)
    )
    done = diff(old, new, "--count", "3")
    assert done.exit_code == 1, done.output
    accept(*report()["waivers"]["offered"])
    assert diff(old, new, "--count", "3").exit_code == 0 and report()["waivers"]["used"][0]["cases"] == 3


OPS, RUNTIME, SHARED = "src/ir/op/tile_ops/transform.cpp", "python/pypto/runtime/runner.py", "src/ir/expr.cpp"


@pytest.mark.parametrize(
    ("paths", "status", "words"),
    [
        ([OPS], 0, "Nothing got worse.\n"),
        (["src/ir/transforms/some_pass_pass.cpp"], 0, "Nothing got worse.\n"),
        ([OPS, RUNTIME], 0, "Nothing got worse, but no case reached 1 of the 2"),
        ([SHARED], 0, "Nothing got worse, but nothing shows"),
        ([RUNTIME, SHARED], 3, "Not reached: no case ran"),
        (["src/ir/op/tile_ops/sort.cpp"], 3, "Not reached: no case ran"),
        (["docs/a.md", "tests/ut/a.py"], 3, "Not reached: no file"),
    ],
)
def test_a_change_that_no_case_reached_has_a_verdict_of_its_own(diff, paths, status, words):
    Path("changes").write_text("\n".join(paths))
    done = diff(passing, passing, "--changes", "changes", "--junit", "junit.xml", "--count", "4")
    assert done.exit_code == status and done.output.startswith(words)
    assert (ElementTree.parse("junit.xml").find(".//skipped") is not None) == bool(status)
    assert ("Nothing got worse" in Path("diff/diff.md").read_text()) == (not status)


def test_a_difference_proves_that_the_change_was_reached(diff):
    Path("changes").write_text(RUNTIME)
    assert diff(failing_on(transpose=DIED), passing, "--changes", "changes").exit_code == 0


@pytest.mark.parametrize(("has_run", "status", "shown"), [(False, 3, "1-3"), (True, 0, "2-3")])
def test_gcov_decides_whether_a_file_was_reached_and_lists_the_lines(diff, monkeypatch, has_run, status, shown):
    monkeypatch.setattr("fuzzgen.run.gcov.has_counters", lambda: True)
    monkeypatch.setattr(
        "fuzzgen.run.gcov.executed", lambda _, jobs, lines, __: {each: has_run and each[1] == 1 for each in lines}
    )
    Path("changes").write_text(f"--- a/{OPS}\n+++ b/{OPS}\n@@ -0,0 +1,3 @@\n+a\n+b\n+c\n")
    done = diff(passing, passing, "--changes", "changes", "--count", "4")
    assert done.exit_code == status and f"Not executed: {OPS}:{shown}\n" in done.output


def test_a_finding_shows_where_the_sides_part(diff):
    done = diff(passing, failing_on(transpose=WRONG))
    (group,) = report()["newly_failing"]
    assert "The sides part in SomePass" in done.output and len(done.output.splitlines()) < 24
    assert "-pass\n+mismatch\n" in Path(group["folder"], "ir.diff").read_text()
    assert "+mismatch" in Path("diff/diff.md").read_text()
