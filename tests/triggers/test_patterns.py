"""A pattern speaks of one value or one loop, where names speak of a whole kernel."""

import json
from pathlib import Path

import pytest

from fuzzgen.ir.nodes import Apply, Carry, Loop
from fuzzgen.program import program_from_json, validate
from fuzzgen.triggers.patterns import LoopPattern, OptionPattern, ValuePattern
from fuzzgen.triggers.trigger import Trigger
from tests.cases import LOAD, SHAPE, case_of, store

PROGRAM = validate(
    case_of(
        LOAD,
        Apply("v1", "slice", ("v0",), shape=SHAPE, offsets=(0, 0)),
        Loop("i0", 0, 2, 1, (Apply("v2", "add", ("c0", "v0")),), (Carry("c0", "v1", "v2", "r0"),)),
        Loop("i1", 0, 2, 1, (Apply("v3", "neg", ("c1",)),), (Carry("c1", "r0", "v3", "r1"),), "while"),
        Apply("v4", "sub", ("r1", "v1")),
        store("v4"),
    )
)
RELEASED = [json.loads(line) for line in Path(__file__).with_name("format1.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("matching", "other"),
    [
        (ValuePattern(made_by="slice", read_by="init"), ValuePattern(made_by="slice", read_by="store")),
        (ValuePattern(op="add", inside="loop"), ValuePattern(op="sub", inside="loop")),
        (ValuePattern(made_by="load", reused=True), ValuePattern(made_by="result", reused=True)),
        (
            ValuePattern(made_by="load", from_outside=True),
            ValuePattern(made_by="load", read_by="slice", from_outside=True),
        ),
        (ValuePattern(dtype="FP32", rank=2, tail=False), ValuePattern(dtype="FP32", tail=True)),
        (ValuePattern(rank=2), ValuePattern(dtype="FP16", rank=2)),
        (LoopPattern(loop="range", has="init_read_after"), LoopPattern(loop="while", has="init_read_after")),
        (LoopPattern(loop="while"), LoopPattern(loop="any", has="carry_swap")),
        (OptionPattern(backend="a2a3", planner="PYPTO"), OptionPattern(backend="a2a3", planner="DSA_RP")),
        ("!transpose", "!slice"),
    ],
    ids=str,
)
def test_a_condition_holds_only_where_all_of_it_does(matching, other):
    assert Trigger("pl", (matching,)).matches(PROGRAM.facts)
    assert not Trigger("pl", (other,)).matches(PROGRAM.facts)
    assert not Trigger("pl", (matching, other)).matches(PROGRAM.facts)


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_words_of_format_1_keep_their_meaning(target):
    """The file has cases with the words that version 0.1.0 gave each kernel."""
    samples = [each for each in RELEASED if each["case"]["target"] == target]
    triggers = {word: Trigger(target, (word,)) for sample in samples for words in sample["words"] for word in words}
    for sample in samples:
        kernels = program_from_json(sample["case"], "sample").facts
        found = [sorted(word for word, trigger in triggers.items() if trigger.matches([facts])) for facts in kernels]
        assert found == sample["words"]
