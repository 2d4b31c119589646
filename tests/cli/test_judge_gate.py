"""The gate never exits 0 while a result got much slower, vanished or was misread, in any form of file."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from tests.latency_judge.samples import ours

STEADY = dict.fromkeys(["图片", "b", "c[1-2]", "d", "e"], 10.0)
COMMENT_BYTES = 65_536


def table(header, row):
    return lambda times: header + "".join(row.format(name, time) for name, time in times.items())


def benchmarks(make_row, **head):
    return lambda times: json.dumps({**head, "benchmarks": [make_row(*each) for each in times.items()]})


FORMS = {
    "bench": table("model_name,model_type,avg(ms),best(ms)\n", "{0},fp16,{1},{1}\n"),
    "plain": table("name,latency\n", "{},{}\n"),
    "op_summary": table("Task ID,Op Name,Task Duration(us)\n", "1,{0},{1}\n2,{0},{1}\n"),
    "results.tsv": table("", "{}\tpass\t{}\n"),
    "google": benchmarks(lambda name, time: {"name": name, "real_time": time}, context={}),
    "pytest": benchmarks(lambda name, time: {"name": name, "stats": {"median": time}}, machine_info={}),
    "on a device": lambda times: json.dumps(ours(times, metric="device_time", unit="us")),
}
PLAIN = FORMS["plain"]
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(form, old, new, *options):
    """Each side is a list of runs."""
    arguments = ["judge", "--fail-on-regression", *options]
    for side, runs in [("old", old), ("new", new)]:
        for number, times in enumerate(runs):
            text = form(times)
            Path(f"{side}{number}").write_bytes(text if isinstance(text, bytes) else text.encode())
            arguments += [f"--{side}", f"{side}{number}"]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def without(name):
    return {each: time for each, time in STEADY.items() if each != name}


@every_form
@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        pytest.param([STEADY], [STEADY | {"f": 99.0}], 0, id="a new case"),
        pytest.param([STEADY], [STEADY | {"b": 13.0}], 0, id="one outlier"),
        pytest.param([STEADY], [STEADY | {"b": 14.0}], 1, id="one much slower"),
        pytest.param([STEADY], [STEADY | {"b": 12.0, "d": 12.0}], 1, id="two slow"),
        pytest.param([STEADY], [without("b")], 3, id="one gone"),
        pytest.param([STEADY], [STEADY | {"b": 0.0}], 3, id="zero now"),
        pytest.param([STEADY], [STEADY | {"b": -1.0}], 3, id="negative now"),
        pytest.param([STEADY], [STEADY | {"b": float("nan")}], 3, id="no number now"),
        pytest.param([STEADY | {"b": 0.0}], [STEADY], 3, id="zero before"),
        pytest.param([STEADY | {"b": 0.0}], [without("b")], 3, id="zero before and gone"),
        pytest.param([STEADY | {"b": 0.0}], [STEADY | {"b": 0.0}], 0, id="always zero"),
        pytest.param([STEADY] * 3, [STEADY, STEADY, without("b")], 3, id="gone from one run"),
        pytest.param([STEADY, without("b"), without("b")], [STEADY | {"b": 1e3}] * 3, 1, id="one old latency"),
        pytest.param([STEADY, without("b"), without("b")], [STEADY | {"b": 12.0}] * 3, 3, id="too few to tell"),
        pytest.param([STEADY] * 3, [STEADY | {"b": time} for time in (20.0, 200.0, 2e3)], 3, id="too noisy to tell"),
        pytest.param([STEADY] * 3, [STEADY, STEADY, STEADY | {"b": 2e3}], 0, id="a spike"),
        pytest.param([STEADY] * 3, [dict.fromkeys(STEADY, time) for time in (10.0, 13.0, 17.0)], 3, id="much drift"),
        pytest.param([{"a": 1.0}, {"b": 1.0}], [{"b": 1.0}, {"a": 1.0}], 0, id="shards"),
    ],
)
def test_every_form_gets_the_same_verdict(form, old, new, status):
    assert gate(form, old, new).exit_code == status


@every_form
def test_naming_the_cases_excuses_only_the_others(form):
    assert gate(form, [STEADY], [without("b")], "--exclude", "b*").exit_code == 0
    assert gate(form, [STEADY], [without("b")], "--only", "c[1-2]*", "--only", "d*").exit_code == 0
    assert gate(form, [STEADY], [without("b")], "--only", "b*", "--only", "d*").exit_code == 3
    assert gate(form, [STEADY], [without("b") | {"d": 1e3}], "--exclude", "b*").exit_code == 1
    assert gate(form, [STEADY], [STEADY], "--exclude", "*").exit_code == 3
    result = gate(form, [without("b")], [STEADY], "--only", "b*", "--only", "d*")
    assert result.exit_code == 2 and "--only b*: no old case" in result.output


@pytest.mark.parametrize("form", [json.dumps, lambda times: json.dumps({"schema_version": 1, "results": times})])
def test_tilelangs_files_get_tilelangs_verdict_unless_another_rule_is_chosen(form):
    for new, status in [(STEADY | {"b": 1e3}, 1), (without("b"), 3)]:
        result = gate(form, [STEADY], [new])
        assert result.exit_code == 0 and "rule: tilelang" in result.output
        assert gate(form, [STEADY], [new], "--rule", "coarse").exit_code == status
        assert gate(PLAIN, [STEADY], [new], "--rule", "tilelang").exit_code == 0
    assert gate(form, [STEADY], [{"b": 10.0, "d": 10.0}]).exit_code == 3
    assert gate(form, [STEADY, without("b"), without("b")], [STEADY | {"b": 1e3}] * 3).exit_code == 0


def test_the_json_report_says_why_a_result_was_not_compared():
    report = json.loads(gate(PLAIN, [STEADY], [without("b") | {"d": 1e3}], "--format", "json").output)
    assert (report["unchecked"], report["much_slower"]) == ({"b": "failed or not run"}, pytest.approx(0.729))


def test_a_count_that_the_user_gives_holds_however_slow_a_case_is():
    assert gate(PLAIN, [STEADY], [STEADY | {"b": 1e3}], "--min-count", "2").exit_code == 0


def test_a_name_that_was_decoded_in_two_ways_is_named_with_the_cause():
    result = gate(lambda encoding: PLAIN(STEADY).encode(encoding), ["utf-8"], ["gbk"])
    assert result.exit_code == 3 and "another encoding on one side (save both files as UTF-8): 图片" in result.output


def test_a_run_that_timed_nothing_is_not_hidden_by_the_others():
    result = gate(PLAIN, [STEADY], [STEADY, {}])
    assert result.exit_code == 3 and "one of the new runs has no case" in result.output


def test_a_case_that_sometimes_passed_and_now_never_does_is_not_fine():
    passing, failing = "a\tpass\t1\nb\tpass\t1\n", "a\tpass\t1\nb\tfail\t-\n"
    assert gate(str, [passing, failing], [failing, failing]).exit_code == 3


def test_a_case_that_fails_fast_is_a_regression():
    assert gate(str, ["a\tpass\t1\nb\tpass\t9\n"], ["a\tpass\t1\nb\tfail\t0.1\n"]).exit_code == 1


def test_a_trace_with_other_launches_is_compared_only_when_that_is_asked_for():
    def trace(launches):
        return "Task ID,Op Name,Task Duration(us)\n" + "1,mm,5\n" * launches

    assert gate(trace, [2], [200]).exit_code == 3
    assert gate(trace, [2], [200], "--average-repeats").exit_code == 0


@pytest.mark.parametrize(("title", "cause"), [("latency(ms)", "Different metrics"), ("latency", "states no unit")])
def test_times_in_another_or_an_unknown_unit_are_refused(title, cause):
    result = gate(str, ["name,latency(us)\na,900\n"], [f"name,{title}\na,90\n"])
    assert result.exit_code == 2 and cause in result.output


def test_named_columns_reach_the_reader_and_a_folder_has_its_tsv_files():
    for side, cost in [("old", 1), ("new", 2)]:
        Path(side).mkdir()
        Path(side, "results.tsv").write_text(f"layer\thost\tcost\ngemm\t{side}\t{cost}\n")
    arguments = "judge --old old --new new --name-column layer --metric cost"
    assert "- slow: gemm 0.5000x" in CliRunner().invoke(main, arguments).output


@pytest.mark.parametrize("stem", ["k", "卷积" * 60, "`" * 3000], ids=["short", "Chinese", "backticks"])
def test_markdown_fits_a_comment_and_keeps_the_worst_case(stem):
    old = {f"{stem}{number}": 1 for number in range(6000 if stem == "k" else 900)}
    slow, failing = list(old)[::3], list(old)[1::3]
    new = ours(dict.fromkeys(slow, 2) | {slow[-1]: 50}, dict.fromkeys(failing, "crash"))
    result = gate(json.dumps, [ours(old)], [new], "--format", "markdown")
    assert result.exit_code == 1 and COMMENT_BYTES / 4 < len(result.output.encode()) < COMMENT_BYTES
    assert all(part in result.output for part in [" 0.0200x\n", "- now `crash`", "- missing now", "</details>"])

    first_run = CliRunner().invoke(main, ["judge", "--new", "old0", "--format", "markdown"])
    assert "now the baseline" in first_run.output and len(first_run.output.encode()) < COMMENT_BYTES
