import json
import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.latency_judge import results
from fuzzgen.latency_judge.json_report import judgement_json
from fuzzgen.latency_judge.report import as_markdown, as_text
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.rules import judge
from fuzzgen.latency_judge.run import Metric
from tests.latency_judge.samples import CYCLES, ours, save


def test_both_tilelang_forms_are_read_whatever_other_keys_there_are(tmp_path):
    document = {"results": {"a": 0.5, "b": {"latency": 2, "note": "x"}}, "cases": 2, "metrics": []}
    assert read_run(save(tmp_path / "r.json", document)).measured == {"a": 0.5, "b": 2}


def test_only_the_compilers_own_commit_is_shown_beside_the_compiler(tmp_path):
    def origin(document):
        return read_run(save(tmp_path / "r.json", document)).origin

    git = {"commit": "f" * 40, "dirty": False}
    assert origin(ours({"a": 1}, git=git)) == "cann 0.2.0"
    build = {"fingerprint": "1" * 16, "commit": "2" * 40}
    assert origin(ours({"a": 1}, git=git, compiler_build=build)) == f"cann 0.2.0, commit {'2' * 12}, build {'1' * 12}"
    assert origin(ours({"a": 1}, compiler_build=build | {"commit": None})) == f"cann 0.2.0, build {'1' * 12}"
    assert origin({"results": {"a": 1}, "git": git}) == f"working folder at {'f' * 12}"


def test_a_failure_that_stands_only_under_cases_counts(tmp_path):
    document = ours({"a": 1}, {"b": "crash"}) | {"failures": {}}
    assert read_run(save(tmp_path / "r.json", document)).failures == {"b": "crash"}


def test_our_results_give_the_main_metric_or_the_chosen_one(tmp_path):
    path = save(tmp_path / "r.json", ours({"a": 8162}, {"b": "crash"}))
    main, other = read_run(path), read_run(path, "compile_time")
    assert (main.measured, main.metric, main.failures) == ({"a": 8162}, CYCLES, {"b": "crash"})
    assert (other.measured, other.metric) == ({"a": 0.2}, Metric("compile_time", "s"))
    with pytest.raises(InputError, match="Choose from: compile_time, modelled_cycles"):
        read_run(path, "power")


@pytest.mark.parametrize("value", [None, True, "fast", [1], {}, 10**400])
def test_what_is_no_number_is_no_latency(tmp_path, value):
    assert math.isnan(read_run(save(tmp_path / "r.json", {"results": {"a": value}})).measured["a"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_results_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "r").write_bytes('{"results":\r\n {"矩阵乘法": 1e-4}}'.encode(encoding))
    assert read_run(tmp_path / "r").measured == {"矩阵乘法": 1e-4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"results":\n {', "r.json:2:3: not valid JSON"),
        ("[1, 2]", "not a results file. The judge reads:"),
        ('{"format": 1, "entries": []}', "not a results file. The judge reads:"),
        ("// a comment\n{}", "r.json:1:1: not valid JSON"),
        ("\n", "the file is empty"),
        ('{"name": "a", "version": 1}', "not a results file. The judge reads:"),
        ('{"results": {"a": 500, "a": 100}}', "the key 'a' is repeated"),
        ('{"results": "a"}', '"results" must be an object'),
        ('{"results": [1]}', r"result \[0\] must be an object"),
        ('{"results": {}, "failures": [1]}', '"failures" must be an object'),
        ('{"results": {}, "format": 2}', "format 2 is newer"),
        (" " * 100, "larger than the limit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(results, "SIZE_LIMIT", 99)
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_run(tmp_path / "r.json")


KEYS = st.sampled_from(["a", "b\ud800|", "latency", "metrics", "status", "verdict", "unit", "commit", "name", "stats"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | KEYS
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)
OURS = st.fixed_dictionaries(
    {"results": st.dictionaries(KEYS, st.floats() | VALUES)},
    optional=dict.fromkeys(["failures", "cases", "metrics", "metric", "unit", "git", "format", "created"], VALUES),
)
ROWS = st.fixed_dictionaries(
    {"name": KEYS}, optional=dict.fromkeys(["real_time", "time_unit", "aggregate_name", "stats", "latency"], VALUES)
)
DOCUMENTS = OURS | VALUES | st.lists(ROWS) | st.fixed_dictionaries({"benchmarks": st.lists(ROWS | VALUES)})


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(DOCUMENTS, min_size=2, max_size=2), st.sampled_from([1, 3]))
def test_any_json_gives_a_report_or_a_message(tmp_path_factory, documents, repeats):
    path = tmp_path_factory.getbasetemp() / "any.json"
    with suppress(InputError):
        judgement = judge(*([read_run(save(path, document))] * repeats for document in documents))
        assert as_text(judgement).encode() and as_markdown(judgement).encode()
        json.loads(judgement_json(judgement), parse_constant=pytest.fail)
