"""Each rule refuses the operation just past its edge, and lets through the one just before it."""

import re

import pytest

from fuzzgen.emulator import Fault
from fuzzgen.emulator.rules import table
from tests.emulator.rules.edges import LATE_ON_A5, ON_A2A3, ON_A5, ON_BOTH, ONLY_A5, TYPE_EDGES
from tests.emulator.rules.lines import build

_CHOICE = re.compile(r"\[([^\[\]|]*)\|([^\[\]|]*)\]")


def _edges():
    """The words of the message, and what builds and what is refused, each with its architecture."""
    for arch, edges in (("a2a3", ON_BOTH + ON_A2A3), ("a5", ON_BOTH + ON_A5)):
        for words, spelling in edges:
            yield words, (arch, _CHOICE.sub(r"\1", spelling)), (arch, _CHOICE.sub(r"\2", spelling))
    for words, spelling in ONLY_A5:
        yield words, ("a5", spelling), ("a2a3", spelling)
    for spelling, *types in TYPE_EDGES:
        for arch, pair in zip(("a2a3", "a5"), types, strict=True):
            if pair:
                taken, refused = [spelling.replace(":", f" {dtype}:", 1) for dtype in pair.split()]
                yield "does not take this element type", (arch, taken), (arch, refused)


EDGES = list(_edges())
LATE_EDGES = [(words, *[("a5", _CHOICE.sub(side, text)) for side in (r"\1", r"\2")]) for words, text in LATE_ON_A5]


@pytest.mark.parametrize(("words", "taken", "refused"), EDGES, ids=[" ".join(edge[2])[:70] for edge in EDGES])
def test_a_rule_holds_on_one_side_of_its_edge_only(words, taken, refused):
    with table.only_rules(lambda rule: not rule.is_late):
        build(*taken)
        with pytest.raises(Fault) as caught:
            build(*refused)
    assert words in caught.value.detail


@pytest.mark.parametrize(("words", "taken", "refused"), LATE_EDGES, ids=[edge[0] for edge in LATE_EDGES])
def test_a_late_rule_holds_on_one_side_of_its_edge_only(words, taken, refused):
    build(*taken)
    with pytest.raises(table.LateFault, match=words):
        build(*refused)


def test_every_rule_has_an_edge_that_is_tested(monkeypatch):
    broken, describe = set(), table._fault
    monkeypatch.setattr(table, "_fault", lambda rule, use: broken.add(rule) or describe(rule, use))
    for _, _, refused in EDGES + LATE_EDGES:
        with pytest.raises(Fault):
            build(*refused)
    untested = {rule for rules in table.RULES.values() for rule in rules} - broken
    assert [(rule.source, rule.requirement) for rule in untested] == []


def test_a_fault_names_the_rule_its_source_and_the_operands():
    with pytest.raises(Fault) as caught:
        build("a2a3", "tmov 4x8 > 4x8 in 8x16")
    assert (caught.value.kind, caught.value.instruction) == ("assembler rule", "pto.tmov")
    assert caught.value.detail == (
        "the source and the destination must have one physical shape (a2a3, PTO.cpp:7929; "
        "4x8 f32 ND in vec, 8x16 f32 ND in vec; a subview counts with its parent's shape)"
    )
