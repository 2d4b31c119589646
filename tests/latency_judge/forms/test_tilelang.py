import json
import math

import pytest

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.forms.tilelang import MARKER
from fuzzgen.latency_judge.results import read_run

FLAT = {"gemm": 0.25, "results": 2}
LISTED = [{"name": "gemm", "latency": 0.25}, {"name": "results", "latency": 2}]


@pytest.fixture
def read(tmp_path):
    def read_text(text, metric=None):
        (tmp_path / "run").write_text(text)
        return read_run(tmp_path / "run", metric)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(FLAT),
        json.dumps(LISTED),
        json.dumps({"results": LISTED}),
        json.dumps({"results": FLAT, "failures": {"x": {"output": f"{MARKER}[]"}}}),
        f"\x1b[01;31m{MARKER}\x1b[m{json.dumps(FLAT)}\n",
        f"building\n{MARKER}{json.dumps(FLAT)}\ndone\n",
        f"[12:00] + grep {MARKER} out\n[12:01] \x1b[32m{MARKER}{json.dumps(LISTED)}\x1b[0m\r\n",
        f"{MARKER}{json.dumps(LISTED[:1])}\n{MARKER}{json.dumps(LISTED[1:])}\n{MARKER}{json.dumps(FLAT)}",
    ],
)
def test_every_form_gives_the_same_latencies(read, text):
    assert read(text).measured == FLAT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(LISTED * 2), r"result \[2\] repeats the name 'gemm'"),
        (json.dumps([*LISTED, {"latency": 1}]), r"result \[2\] must be an object"),
        (f'{MARKER}{{"a": 5}}\n{MARKER}{{"a": 1}}', "run:2: 'a' has another latency"),
        (f'{MARKER}{{"a": 5}}\n{MARKER}[{{"name": "b", "lat', "run:2: .* not valid JSON"),
    ],
)
def test_a_result_that_would_be_lost_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_one_latency_that_is_no_number_does_not_hide_the_form(read):
    assert math.isnan(read(json.dumps(FLAT | {"softmax": "n/a"})).measured["softmax"])


def test_these_forms_have_no_metric_to_choose(read):
    with pytest.raises(InputError, match="leave out --metric"):
        read(json.dumps(FLAT), "avg")
