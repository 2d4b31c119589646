"""Reading configs: their forms, and what is refused."""

import re
from collections import Counter
from pathlib import Path

import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.targets.registry import TARGETS
from tests.paths import ROOT

MANUAL = (ROOT / "docs/reference/keys.md").read_text(encoding="utf-8").partition("## fuzzgen.toml")[0]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, encoding="utf-8"):
        Path("c.yaml").write_bytes(text.encode(encoding))
        return load_config("c.yaml", TARGETS["pl"])

    return read


@pytest.mark.parametrize("text", ["name: a", "- name: a", "cases:\n  - name: a"])
def test_only_a_name_is_required(load, text):
    (entry,) = load(text).entries
    assert (entry.num_kernels, entry.mode, entry.shape) == ((3, 3), "sequential", (128, 128))
    assert (entry.num_ops_range, entry.atol, entry.rtol) == ((3, 7), None, None)


def test_top_level_keys_are_defaults_that_an_entry_overrides(load):
    first, second = load("seed: 4\nnum_ops: 2\ncases:\n- name: a\n- {name: b, num_ops_range: [1, 5]}").entries
    assert (first.seed, first.num_ops_range, second.seed, second.num_ops_range) == (4, (2, 2), 4, (1, 5))


def test_letter_case_and_short_exponents_do_not_matter(load):
    (entry,) = load("Name: a\nmode: MIXED\ntensor_init_type: Ones\natol: 1e-4\nenable_if_else: Yes").entries
    assert (entry.mode, entry.tensor_init_type, entry.atol, entry.enable_if_else) == ("mixed", "ones", 1e-4, True)


def test_feature_switches_apply_in_order(load):
    (entry,) = load("name: a\nfeatures: {views: true, slice: false, fp16: true}").entries
    assert entry.features == {*GROUPS["views"], "fp16"} - {"slice"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("description", ["两个内核串联", "café"])
def test_a_config_reads_the_same_however_it_was_saved(load, encoding, description):
    text = f"name: a\ndescription: {description}\n"
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)
    assert load(text).entries[0].description == description


@pytest.mark.parametrize("text", ["007", "1.10", "1e3", "0x1F", "1_000", "true", "2026-01-01"])
def test_a_name_and_a_description_are_the_text_that_was_written(load, text):
    (entry,) = load(f"Name: {text}\ndescription: {text}").entries
    assert (entry.name, entry.description) == (text, text)


def test_an_alias_can_be_both_a_name_and_a_number(load):
    (entry,) = load("seed: &n 007\nname: *n").entries
    assert (entry.seed, entry.name) == (7, "007")


def test_pasted_spaces_and_accents_read_as_plain_ones(load):
    assert load("name:\xa0cafe\u0301\n") == load("name: caf\xe9\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("num_kernal: 2", "unknown key 'num_kernal'. Did you mean 'num_kernels'?"),
        ("colour: red", "unknown key 'colour'. The keys are: atol, backend,"),
        ("name: b", 'not valid YAML: found duplicate key "name"'),
        ("NAME: b", "NAME: repeats name of line 2"),
        ("mode: brancing", "mode: 'brancing' is not one of sequential, branching, mixed. Did you mean 'branching'?"),
        ("tensor_init_type: one", "tensor_init_type: 'one' is not one of"),
        ("numerics: fast", "numerics: 'fast' is not one of"),
        ("backend: a9", "backend: 'a9' is not one of"),
        ("planner: x", "planner: 'x' is not one of"),
        ("num_kernels: true", "num_kernels: expected a number"),
        ("num_kernels: [3, 2]", "num_kernels: expected 1 <= low <= high <= 16"),
        ("num_kernels: [1, 2, 3]", "num_kernels: expected a number, or [low, high]"),
        ("num_ops: 501", "num_ops: expected 1 <= low <= high <= 500"),
        ("num_instances: 0", "num_instances: Input should be greater"),
        ("num_instances: 1000001", "num_instances: Input should be less"),
        ("seed: -1", "seed: Input should be greater"),
        ("shape: [64, 60]", "shape [64, 60]: an FP32 row of 60 is 240 bytes, not a multiple of 32. Use 56 or 64."),
        ("shape: [12, 1]", "shape [12, 1]: an FP32 column of 12 is 48 bytes, not a multiple of 32. Use 8 or 16."),
        ("shape: 64x64", "shape: expected a list in brackets"),
        ("shape: [0, 8]", "shape: a shape has one to four positive extents"),
        ("shape: [100000, 100000]", "shape: [100000, 100000] has more than the limit"),
        ("input_shapes_list: [[[8]], [[8]], [[8]], [[8]]]", "input_shapes_list: it has 4 lists"),
        ("input_shapes_list: [[[8, 9]]]", "input_shapes_list [8, 9]: an FP32 row of 9"),
        ("input_shapes_list: [[[8, 8], [8]]]", "input_shapes_list [8]: its rank is not that of [8, 8]"),
        ("atol: -1", "atol: Input should be greater"),
        ("rtol: .inf", "rtol: Input should be a finite number"),
        ("enable_for_loop: maybe", "enable_for_loop: Input should be a valid boolean"),
        ("for_loop_probability: 2", "for_loop_probability: Input should be less"),
        ("max_depth: 5", "max_depth: Input should be less"),
        ("features: [slise]", "features: there is no feature 'slise'. Did you mean 'slice'?"),
        ("features: {slice: 3}", "features: slice takes true or false"),
        ("description: [a]", "description: expected text. Put it in quotes."),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_key(load, line, message):
    with pytest.raises(InputError, match=re.escape(f"c.yaml:3: {message}")):
        load(f"cases:\n- name: a\n  {line}\n")


def test_a_shape_is_refused_only_by_a_target_that_cannot_take_it(tmp_path):
    (tmp_path / "c.yaml").write_text("{name: a, shape: [64, 60]}")
    assert load_config(str(tmp_path / "c.yaml"), TARGETS["cann"]).entries[0].shape == (64, 60)


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "c.yaml: there is no entry"),
        ("- name: a\n- mode: mixed", "c.yaml:2: name: this key is required"),
        ("- name: a\n- name: a", "c.yaml:2: name: 'a' is used twice"),
        ("- name: a\n- 3", "c.yaml:2: expected an entry"),
        ("cases: 3", "c.yaml:1: cases: expected a list"),
        ("name: a\nnum_ops: 3\nnum_ops_range: 4", "c.yaml:3: num_ops_range: repeats num_ops_range of line 2"),
        ("name: a\ninput_shapes_list: [[[64]]]", "c.yaml:1: shape [128, 128]: its rank is not that of [64]"),
        ("cases:\n\t- name: a", "Indent with spaces, not tabs."),
        ("name: !!python/object/apply:os.getcwd []", "c.yaml:1: name: expected text"),
        ("num_instances: 600000\ncases: [{name: a}, {name: b}]", "1200000 cases are more than the limit"),
        ("#" * 300_000, "larger than the limit of 0.25 MiB"),
        ("- " * 3000, "not valid YAML"),
        (ALIAS_BOMB, "more than the limit of 200000 values"),
        (ALIAS_BOMB + "name: *a60\nname: *a60", "more than the limit of 200000 values"),
        (f"a: &a {'x' * 20_000}\nname: [{'*a,' * 600}]\nname: 1", "more than the limit of 10000000 characters"),
        ("name\uff1aa", "expected an entry, such as `name: first` (it has the full-width '\uff1a'; type ': ' instead)"),
        ("name: a\nseed\uff1a1\nmode: mixed", "(it has the full-width '\uff1a'"),
        ("name: a\nshape: [16\uff0c32]", "(it has the full-width '\uff0c'; type ',' instead)"),
        ("[" * 200_000, "c.yaml:1: not valid YAML: nested too deeply"),
        ('name: a\ndescription: "\\UFFFFFFFF"', "c.yaml:2: not valid YAML: this escape is no character"),
        ('name: a\nseed: !!int ""', "c.yaml:2: not valid YAML: this value cannot be read as int"),
        ("name: a\nseed: \x01", "c.yaml:2: not valid YAML: the character U+0001 is not allowed"),
        ("name: a\n---\nname: b", "c.yaml:2: not valid YAML: expected a single document"),
        ("%YAML 1.3\n---\nname: a", "c.yaml: not valid YAML: version"),
    ],
    ids=lambda text: text[:30],
)
def test_a_malformed_or_oversized_file_is_refused(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize("name", ["mutli", "x" * 5000], ids=["misspelt", "too long"])
def test_a_missing_file_is_refused_with_the_shipped_names(name):
    with pytest.raises(InputError, match=r"no such file, and not a shipped config \(all, .*multi"):
        load_config(name)


def test_entries_take_turns_and_each_gets_its_instances(load):
    config = load("- {name: a, num_instances: 3}\n- {name: b}\n- {name: c, num_instances: 2}")
    places = [(entry.name, instance) for entry, instance in map(config.place, range(12))]
    assert places[:6] == [("a", 0), ("b", 0), ("c", 0), ("a", 1), ("c", 1), ("a", 2)]
    assert len(set(places)) == 12
    assert Counter(name for name, _ in places) == {"a": 6, "b": 2, "c": 4}


def test_the_manual_states_the_real_defaults(load):
    defaults = re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", MANUAL, re.MULTILINE)
    assert len(defaults) > 15
    assert load("name: a\n" + "\n".join(map(": ".join, defaults))) == load("name: a")


def test_a_platform_leaves_only_the_entries_for_its_back_end(load):
    config = load("cases: [{name: any}, {name: old, backend: a2a3}, {name: new, backend: a5}]")
    assert [(each.name, each.backend) for each in config.on_backend("a5").entries] == [("any", "a5"), ("new", "a5")]
    with pytest.raises(InputError, match="another back end than a5"):
        load("name: old\nbackend: a2a3").on_backend("a5")


def test_a_platform_gets_no_cases_for_several_devices(load):
    assert load("name: a\nfeatures: [ranks, tails]").on_backend("a5").entries[0].features == {"tails"}
