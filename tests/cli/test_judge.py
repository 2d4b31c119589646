import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.latency_judge import history
from tests.latency_judge.samples import ours, save, untimed

GATE = "--fail-on-regression"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def judge(*arguments):
    return CliRunner().invoke(main, ["judge", *arguments], catch_exceptions=False)


def pair(old, new):
    return ["--old", str(save("old.json", old)), "--new", str(save("new.json", new))]


def store(*documents):
    for number, document in enumerate(documents):
        save(f"runs/{number}/results.json", document)


def test_the_tilelang_report_is_the_settings_the_sorted_table_and_the_verdict():
    files = pair({"results": {"b": 0.123456789, "a": 1}}, {"results": {"b": 0.25, "a": {"latency": 2}}})
    assert judge(*files, "--rule", "tilelang").output.splitlines() == [
        "threshold=0.9 min_count=2 cases=2",
        "",
        "| case | old | new | speedup |",
        "| --- | ---: | ---: | ---: |",
        "| a | 1 | 2 | 0.5000x |",
        "| b | 0.123457 | 0.25 | 0.4938x |",
        "",
        "REGRESSION: 2 of 2 cases slow",
        "- slow: a 0.5000x",
        "- slow: b 0.4938x",
    ]


def test_a_regression_fails_only_when_asked_to():
    files = pair(ours({"a": 100}), ours({"a": 120}))
    assert judge(*files).exit_code == 0
    assert judge(*files, GATE).exit_code == 1
    assert judge(*files, GATE, "--threshold", "0.8").exit_code == 0
    assert judge(*files, GATE, "--min-count", "2").exit_code == 0
    assert judge(*files, GATE, "--metric", "compile_time").exit_code == 0


def test_the_report_says_the_rule_the_metric_and_what_came_and_went():
    output = judge(*pair(ours({"a": 1, "b": 1, "c": 1}), ours({"a": 1, "d": 1}, {"b": "crash"}))).output
    assert "rule: exact, chosen because the metric is deterministic" in output
    assert "metric: modelled_cycles in cycles (modelled" in output
    assert {"only in old (1): c", "only in new (1): d", "- now crash: b"} <= set(output.splitlines())


def test_a_file_with_no_unit_is_pointed_out_beside_one_with_a_unit():
    assert "taken to be the same (1): old.json" in judge(*pair({"results": {"a": 1}}, ours({"a": 1}))).output


@pytest.mark.parametrize("new", [ours({"b": 1}), untimed("a")])
def test_a_gate_that_compared_nothing_is_exit_3_except_under_tilelang(new):
    files = pair(ours({"a": 1}), new)
    assert judge(*files).exit_code == 0
    assert judge(*files, GATE).exit_code == 3
    assert judge(*files, GATE, "--rule", "tilelang").exit_code == 0


def test_runs_without_latencies_are_judged_by_their_verdicts():
    assert judge(*pair(untimed("ab"), untimed("ab")), GATE).exit_code == 0
    assert judge(*pair(untimed("ab"), untimed("a", {"b": "mismatch"})), GATE).exit_code == 1
    assert judge(*pair(untimed("ab"), untimed("cd")), GATE).exit_code == 3


def test_the_newest_run_is_compared_with_the_newest_comparable_one():
    others = [ours({"b": 1}), ours({"a": 1}, target="pl"), ours({"a": 1}, unit="ms"), untimed("a")]
    store(ours({"a": 1}), ours({"a": 2}), *others, ours({"a": 4}))
    report = json.loads(judge("--format", "json").output)
    assert (report["old"], report["new"]) == (["runs/1/results.json"], ["runs/6/results.json"])
    assert report["cases"] == [{"name": "a", "old": 2, "new": 4, "speedup": 0.5, "interval": None, "slow": True}]
    assert (report["verdict"], report["slow"]) == ("regression", ["a"])


def test_a_run_that_lacks_the_chosen_metric_is_passed_over():
    store(ours({"a": 1}), untimed("a"), ours({"a": 1}))
    assert "old: runs/0/results.json" in judge("--metric", "compile_time").output


def test_a_named_baseline_is_compared_with_the_newest_run():
    store(ours({"a": 4}))
    assert "| a | 8 | 4 | 2.0000x |" in judge("--old", str(save("base.json", ours({"a": 8})))).output


def test_a_first_run_is_shown_as_the_baseline():
    store(ours({"a": 8162}))
    result = judge()
    assert result.exit_code == 0
    assert all(part in result.output for part in ["| a | 8162 |", "not measured on", "now the baseline"])
    assert json.loads(judge("--format", "json").output)["verdict"] == "baseline"
    assert judge(GATE).exit_code == 3


def test_folders_of_bench_files_are_judged_against_their_noise():
    for side, slowdown in [("old", 1), ("new", 2)]:
        Path(side).mkdir()
        for number, time in enumerate([1.0, 1.01, 0.99]):
            rows = f"model_name,model_type,avg(ms),best(ms)\nnet,fp16,{time * slowdown},1\nnet,symi8,{time},1"
            Path(side, f"{number}.csv").write_text(rows)
    result = judge("--old", "old", "--new", "new", GATE, "--plot", "plots/speedups.svg")
    assert result.exit_code == 1
    assert "| case | old | new | speedup | interval |" in result.output
    assert "- slow: net/fp16 0.5000x (0.4" in result.output
    assert "net/fp16" in Path("plots/speedups.svg").read_text()


def test_a_name_stays_text_in_every_format():
    name = "$\\x$ <b>|`@all\n\x1b"
    files = pair(ours({name: 1}), ours({name: 1}))
    assert "| $\\x$ <b>\\|`@all\\n\\x1b | 1 |" in judge(*files, "--plot", "p.png").output
    assert "| `` $\\x$ <b>\\|`@all\\n\\x1b `` | 1 |" in judge(*files, "--format", "markdown").output
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_the_self_test_fails_when_a_scenario_is_judged_wrongly():
    result = judge("--self-test")
    assert (result.exit_code, result.output.count("threshold=0.9 min_count=2 cases=40")) == (0, 3)
    assert judge("--self-test", "--min-count", "1").exit_code == 1
    assert judge("--self-test", "--threshold", "0.5").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no run to judge"),
        ("--old gone.json --new a.json", "gone.json: cannot read it"),
        ("--old empty --new a.json", "empty: the folder has no"),
        ("--old a.json --old ./a.json --new a.json", "named twice"),
        ("--old a.json --old b.json --old c.json --new a.json", "the limit is 2"),
        ("--old a.json --new a.json --threshold nan", "above 0"),
        ("--old a.json --new a.json --plot p.txt", "must end in"),
        ("--old a.json --new a.json --plot a.json/p.svg", "cannot write it"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause(monkeypatch, arguments, cause):
    monkeypatch.setattr(history, "RUN_LIMIT", 2)
    save("a.json", ours({"a": 1}))
    Path("empty").mkdir()
    result = judge(*arguments.split())
    assert (result.exit_code, cause in result.output) == (2, True)


def test_judging_two_runs_imports_nothing_heavy():
    store(ours({"a": 1}), ours({"a": 1}))
    command = [sys.executable, "-X", "importtime", "-m", "fuzzgen", "judge"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "click" in imported
    assert not imported & {"numpy", "scipy", "matplotlib", "rich", "torch", "pypto", "pydantic"}


def test_an_interrupted_run_fails_the_gate_with_what_it_found_or_else_with_exit_3():
    old = ours({"a": 1, "b": 1, "c": 1})
    files = pair(old, ours({"a": 1, "b": 1}, partial=True))
    result = judge(*files, GATE)
    assert result.exit_code == 3 and "INCOMPLETE: the new run was interrupted" in result.output
    assert json.loads(judge(*files, "--format", "json").output)["verdict"] == "incomplete"
    assert judge(*files, GATE, "--rule", "tilelang").exit_code == 0
    assert judge(*pair(old, ours({"a": 3}, partial=True)), GATE).exit_code == 1


def test_cases_that_lost_their_latency_are_in_the_verdict():
    old = ours({"a": 1, "b": 1, "c": 1})
    result = judge(*pair(old, old | {"results": {"a": 1, "b": 1}}), GATE)
    assert result.exit_code == 3
    assert "1 of the old results could not be compared; 0 of 2 cases slow\n- no latency now: c\n" in result.output


def test_models_that_bench_did_not_time_are_in_the_verdict():
    header = "model_name,model_type,avg(ms),best(ms)\n"
    Path("old.csv").write_text(header + "a,fp16,10,10\nb,fp16,10,10\nc,fp16,10,10\n")
    Path("new.csv").write_text(header + "a,fp16,10,10\n")
    result = judge("--old", "old.csv", "--new", "new.csv", GATE)
    assert result.exit_code == 3 and "- failed or not run: b/fp16, c/fp16" in result.output


@pytest.mark.parametrize("first", [ours({"a": 1}, partial=True), untimed([], {"a": "crash"})])
def test_a_first_run_that_is_interrupted_or_all_failed_is_not_called_the_baseline(first):
    store(first)
    assert "cannot be the baseline" in judge().output


def test_a_plot_is_written_through_a_link():
    Path("plot.png").symlink_to("real.png")
    judge(*pair(ours({"a": 1}), ours({"a": 2})), "--plot", "plot.png")
    assert Path("plot.png").is_symlink() and Path("real.png").read_bytes().startswith(b"\x89PNG")


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    files = pair({"卷": 1}, {"卷": 1})
    command = [sys.executable, "-m", "fuzzgen", "judge", *files]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert b"| \\u5377 | 1 | 1 |" in result.stdout
