"""A pattern speaks of one tile, one read or one statement, and of what it leads to."""

import re

import pytest

from fuzzgen.generate.program import validate
from fuzzgen.ir.nodes import Apply, Carry, Loop
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.patterns.trigger import Trigger
from tests.cases import LOAD, SHAPE, case_of, sample, store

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


def holds(*patterns):
    trigger = Trigger.of("pl", patterns)
    trigger.check()
    return trigger.matches(PROGRAM.facts)


def tile(**keys):
    return {"tile": keys}


def read_after(op):
    """A loop's initial value is read by this op after that loop."""
    return {"statement": {"as": "loop", "local": {"init": {"read_by": {"op": op, "after": "loop"}}}}}


@pytest.mark.parametrize(
    ("matching", "other"),
    [
        ("slice", "transpose"),
        ({"not": "transpose"}, {"not": "slice"}),
        ({"any": ["transpose", "slice"]}, {"all": ["transpose", "slice"]}),
        (tile(made_by="slice", read_by="init"), tile(made_by="slice", read_by="store")),
        (tile(read_by=["init", {"op": "sub"}]), tile(read_by=["init", {"op": "add"}])),
        (tile(op="sub", read_by={"not": "init"}), tile(op="slice", read_by={"not": "init"})),
        (tile(op="slice", read_by={"role": {"not": "init"}}), tile(op="sub", read_by={"role": {"not": "store"}})),
        (tile(op={"any": ["exp", "neg"]}, inside="while"), tile(op={"any": ["exp", "add"]}, inside="while")),
        (tile(made_by="load", read_by={"at_least": 2}), tile(made_by="load", read_by={"at_least": 3})),
        (tile(op="add", inside=True), tile(op="add", inside=False)),
        (tile(columns={">": 16, "multiple_of": 8}), tile(columns={">": 16, "multiple_of": 5})),
        (tile(axis={"side": {"==": "valid"}}), tile(axis={"side": {">": "valid"}})),
        (read_after("sub"), read_after("add")),
        (
            {"tile": {"as": "it", "made_by": "carry", "next": {"operand": {"is": "it"}}}},
            {"tile": {"as": "it", "made_by": "carry", "next": {"is": "it"}}},
        ),
        ({"backend": "a2a3", "planner": "PYPTO"}, {"backend": "a2a3", "planner": "DSA_RP"}),
        ({"call": {"tensor": {"written": True, "role": "output"}}}, {"call": {"inside": "loop"}}),
    ],
    ids=str,
)
def test_a_pattern_holds_only_where_all_of_it_does(matching, other):
    assert holds(matching)
    assert not holds(other)
    assert not holds(matching, other)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("slise", "there is no 'slise'. Did you mean 'slice'?"),
        (tile(madeby="slice"), "at tile.madeby: tile has no such key. Did you mean 'made_by'?"),
        (tile(read_by={"op": "expp"}), "at tile.read_by.op: there is no 'expp'"),
        (tile(rank="2"), "expected int"),
        (tile(op={">": 1}), "compares only numbers"),
        (tile(rank={"<": "op"}), "no key that can be compared"),
        (tile(**{"is": "it"}), "no pattern around this one is named 'it'"),
        (tile(read_by={"at_least": 0}), "at_least must be"),
        (tile(), "with items"),
        ({"any": []}, "not empty"),
        (tile(halved=0, window_of="load"), "tile has no such key"),
    ],
)
def test_a_pattern_that_means_nothing_is_refused_with_its_place(pattern, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        holds(pattern)


def test_a_pattern_that_is_nested_too_deeply_is_refused():
    pattern = "slice"
    for _ in range(30):
        pattern = {"not": pattern}
    with pytest.raises(ValueError, match="at most 20 deep"):
        holds(pattern)


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_the_quick_look_at_a_kernels_words_rules_out_no_match(target):
    entries = load_known(target).entries
    triggers = [trigger for entry in entries for trigger in entry.all_triggers]
    for program in (*sample(target), *(entry.reproducer() for entry in entries[::4])):
        for facts in program.facts:
            assert [each for each in triggers if each.holds_in(facts) != each.matches([facts])] == []
