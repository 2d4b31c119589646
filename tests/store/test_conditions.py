"""The conditions of known-bugs formats 1 and 2 keep their meaning as patterns."""

import json
from pathlib import Path

import pytest

from fuzzgen.generate.program import program_from_json
from fuzzgen.store.migrations.conditions import _table, triggers_as_patterns
from fuzzgen.triage.patterns.trigger import Trigger
from tests.triage.patterns.test_language import PROGRAM

WIDER = {"init_read_after", "range:init_read_after", "range:init_reuse", "keeps_a_popped_tile", "slice_across_tiles"}
"""Their patterns also hold in a few cases in which they did not. A reuse now counts at any depth of nesting."""


def samples(number, target):
    lines = Path(__file__).with_name(f"conditions{number}.jsonl").read_text().splitlines()
    return [each for each in map(json.loads, lines) if each["case"]["target"] == target]


def migrated(condition, target="pl"):
    (patterns,) = triggers_as_patterns([[condition]], target)
    trigger = Trigger.of(target, patterns)
    trigger.check()
    return trigger


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_words_of_format_1_keep_their_meaning(target):
    """The file has cases with the words that version 0.1.0 gave each kernel."""
    cases = samples(1, target)
    triggers = {word: migrated(word, target) for sample in cases for words in sample["words"] for word in words}
    for sample in cases:
        for facts, words in zip(program_from_json(sample["case"], "sample").facts, sample["words"], strict=True):
            found = {word for word, trigger in triggers.items() if trigger.matches([facts])}
            assert set(words) <= found <= set(words) | WIDER


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_names_of_format_2_keep_their_meaning(target):
    """The file has cases with the names that version 0.2.0 gave each."""
    triggers = {name: migrated(name, target) for name in (*_table()["names"], *_table()[target])}
    for sample in samples(2, target):
        kernels = program_from_json(sample["case"], "sample").facts
        found = {name for name, trigger in triggers.items() if trigger.matches(kernels)}
        assert set(sample["names"]) <= found <= set(sample["names"]) | WIDER


@pytest.mark.parametrize(
    ("matching", "other"),
    [
        ({"made_by": "slice", "read_by": "init"}, {"made_by": "slice", "read_by": "store"}),
        ({"op": "add", "inside": "loop"}, {"op": "sub", "inside": "loop"}),
        ({"made_by": "load", "reused": True}, {"made_by": "result", "reused": True}),
        ({"made_by": "load", "from_outside": True}, {"made_by": "load", "read_by": "slice", "from_outside": True}),
        ({"dtype": "FP32", "rank": 2, "tail": False}, {"dtype": "FP32", "tail": True}),
        ({"loop": "range", "has": "init_read_after"}, {"loop": "while", "has": "init_read_after"}),
        ({"loop": "while"}, {"loop": "any", "has": "carry_swap"}),
        ({"backend": "a2a3", "planner": "PYPTO"}, {"backend": "a2a3", "planner": "DSA_RP"}),
        ("!transpose", "!slice"),
        ("!stores_in_a_branch", "!init_read_after"),
    ],
    ids=str,
)
def test_the_objects_of_format_2_keep_their_meaning(matching, other):
    assert migrated(matching).matches(PROGRAM.facts)
    assert not migrated(other).matches(PROGRAM.facts)
