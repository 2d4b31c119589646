"""Nodes describe themselves, and the generic edits follow from that."""

from dataclasses import dataclass
from typing import get_args, get_type_hints

import pytest

from fuzzgen.ir import nodes
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, Carry, Compound, If, Load, Loop, Merge, Statement, Store
from fuzzgen.ir.parts import _LAYOUTS, Node, Part
from fuzzgen.ir.walk import defined_names, rename, rewrite, use_counts

BRANCH = If(Condition("<", "i0", 1), (Apply("v1", "adds", ("c0",), "n0"),), (), (Merge("m0", "v1", "c0"),))
LOOP = Loop("i0", 0, "n1", 1, (BRANCH,), (Carry("c0", "v0", "m0", "r0"),))
BODY = (Load("v0", "x0", (Arith("+", "n0", 1), 0), (8, 8)), LOOP, Store("r0", "out0", (0, 0)))


@pytest.mark.parametrize("kind", get_args(Statement))
def test_every_statement_says_which_part_each_field_plays_and_can_be_unwrapped_if_it_has_blocks(kind):
    assert bool(_LAYOUTS[kind][Part.BLOCK]) == issubclass(kind, Compound)


def test_every_node_is_a_statement_or_a_link_of_one():
    defined = {each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, Node)}
    links = {
        get_args(get_type_hints(kind)[name])[0] for kind in get_args(Statement) for name in _LAYOUTS[kind][Part.LINK]
    }
    assert defined - {Node, Compound} == {*get_args(Statement), *links}


@pytest.mark.parametrize("kind", get_args(Statement))
def test_a_statement_that_writes_a_tensor_has_an_effect(kind):
    assert kind.has_effect or not _LAYOUTS[kind][Part.DESTINATION]


def test_a_field_that_may_hold_a_name_must_say_its_part():
    @dataclass(frozen=True)
    class Careless(Node):
        names: tuple[str, ...]

    with pytest.raises(TypeError, match=r"Careless\.names"):
        assert Careless(("v0",)).operands


def test_a_compound_has_the_parts_of_its_links_but_not_of_its_blocks():
    assert (LOOP.results, LOOP.locals, LOOP.uses) == (("r0",), ("i0", "c0"), ["v0", "m0", "n1"])


def test_renaming_reaches_every_name():
    names = {*defined_names(BODY), *use_counts(BODY)}
    renamed = rename(BODY, {name: f"new{name}" for name in names})
    assert repr(renamed).replace("new", "") == repr(BODY)
    assert not any(f"'{name}'" in repr(renamed) for name in names)


def test_a_scalar_may_become_a_constant_which_is_folded():
    assert rename(BODY, {"n0": 3})[0].offsets == (4, 0)


def test_one_expression_can_be_replaced():
    load = Load("v0", "x0", (1, 2), (8, 8), (3, 4))
    assert [load.with_expression(position, 0).expressions for position in (1, 2)] == [(1, 0, 3, 4), (1, 2, 0, 4)]


def test_rewriting_reaches_inner_blocks():
    assert "v1" not in defined_names(rewrite(BODY, lambda each: None if isinstance(each, Apply) else each))
