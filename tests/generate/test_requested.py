"""What a config asks for is made, or refused, or said to be withheld."""

import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.config.size import most_ops
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.requested import withheld_features
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known

PL = TARGETS["pl"]


def asking_for(features, **keys):
    return Entry(name="t", features=features, **{"shape": (32, 32), "num_kernels": 1} | keys)


def test_named_features_take_turns_so_that_each_is_made():
    names = ["concat", "matmul", "spmd", "transpose"]
    assert all(name in generate(asking_for(names), turn, PL).features for turn, name in enumerate(names))


def test_a_feature_that_the_shape_leaves_no_room_for_is_refused_with_the_reason():
    with pytest.raises(InputError, match="t: features: no case can have matmul, because"):
        withheld_features([asking_for("matmul", shape=(256,))], PL, {})


def test_a_member_of_a_group_need_not_suit_the_shape():
    assert withheld_features([asking_for("advanced_ops", shape=(256,))], PL, {}) == []


def test_withheld_members_of_groups_share_one_sentence():
    (sentence,) = withheld_features([asking_for("all")], PL, load_known("pl").avoid)
    assert "always meets a known bug" in sentence
    assert "exported_scalars" in sentence


def test_what_a_known_bug_or_the_target_withholds_is_said():
    (sentence,) = withheld_features([asking_for("exported_scalars")], PL, load_known("pl").avoid)
    assert sentence.startswith("No case has exported_scalars: it always meets the known bug scalar-leaves-scope")
    assert withheld_features([asking_for("exported_scalars")], PL, {}) == []
    assert withheld_features([asking_for("spmd")], TARGETS["cann"], {}) == ["No case has spmd: cann does not have it."]


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("shape: [1024, 1024], num_kernels: 1, num_ops: 500", "num_ops_range is at most 190"),
        ("shape: [1024, 4096], num_kernels: 16", "num_kernels is at most 5"),
    ],
)
def test_a_config_that_is_too_large_is_refused_as_it_is_read(tmp_path, keys, advice):
    (tmp_path / "c.yaml").write_text(f"{{name: big, {keys}}}")
    with pytest.raises(InputError, match=f"c.yaml:1: big: .*{advice}"):
        load_config(str(tmp_path / "c.yaml"))


def test_a_range_of_ops_is_cut_to_what_fits():
    assert most_ops(asking_for([], shape=(1024, 1024), num_ops_range=(3, 500)), kernels=2) == 95
    assert most_ops(asking_for([], num_ops_range=(3, 500)), kernels=2) == 500
