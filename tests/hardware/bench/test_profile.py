import pytest

from fuzzgen.errors import InputError
from fuzzgen.hardware.bench.inputmeta import Port
from fuzzgen.hardware.bench.profile import load_profile
from fuzzgen.run.remote.rpc import CallFailed

INPUTS = [(Port("x", (1, 2)), b"\x01\x02"), (Port("y", (1,)), b"\x03")]


@pytest.fixture
def profile(tmp_path):
    def load(text):
        (tmp_path / "p.yaml").write_text(text)
        return load_profile(tmp_path / "p.yaml")

    return load


def test_by_default_each_input_is_one_base64_parameter():
    assert load_profile(None).params(INPUTS) == ["AQI=", "Aw=="]


def test_a_profile_shapes_the_call(profile):
    changed = profile("infer_params: [{in: [$inputs]}, 0.5]\ninput: [$lid, $shape, $bytes]")
    assert changed.params(INPUTS) == [{"in": [["x", [1, 2], [1, 2]], ["y", [1], [3]]]}, 0.5]


def test_a_profile_says_where_the_time_is_and_its_unit(profile):
    assert profile("time_path: [1, cost]\nTime_Unit: US").milliseconds([0, {"cost": 2500}]) == 2.5


@pytest.mark.parametrize("result", [None, "5", {}, {"time_ms": -1}, {"time_ms": True}, {"time_ms": "nan"}])
def test_a_reply_without_a_time_fails(result):
    with pytest.raises(CallFailed, match="Set time_path"):
        load_profile(None).milliseconds(result)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "a mapping"),
        ("time_units: s", "p.yaml:1: unknown key 'time_units'. Did you mean 'time_unit'"),
        ("port: 80", "unknown key 'port'. The keys are: format, delete_method"),
        ("time_unit: s\nTime_Unit: ms", "p.yaml:2: time_unit is repeated"),
        ("format: 2", "format must be"),
        ("delete_method: 5", "delete_method must be"),
        ("infer_params: $inputs", "infer_params must be"),
        ("time_path: time", "time_path must be"),
        ("time_unit: [h]", "time_unit must be"),
        ("input: $data", "input: unknown"),
        ("input: 2020-01-01", "no JSON form"),
    ],
)
def test_a_bad_profile_is_refused(profile, text, cause):
    with pytest.raises(InputError, match=cause):
        profile(text)
