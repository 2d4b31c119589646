"""The JSON form of a case, whole and damaged."""

import ast
import json
import re
from dataclasses import replace
from random import Random

import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.program import program_from_json
from fuzzgen.ir.serial import case_name, from_json, to_json
from tests.cases import doubling, sample

CODE = "x0\n__import__('marker')#\"'''{0}{{x}}"
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 2**70, 0.5, 1e308, float("nan"), "", "v0", CODE, [], [[]], {}]


def places(value):
    """Each container inside `value`, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def damage(data, rng):
    everywhere = list(places(data))
    container, key = rng.choice(everywhere)
    alike = [each[at] for each, at in everywhere if type(each[at]) is type(container[key])]
    way = rng.random()
    if way < 0.15:
        del container[key]
    else:
        container[key] = json.loads(json.dumps(rng.choice(ODD_VALUES if way < 0.45 else alike)))


def test_a_name_follows_the_program_and_not_its_description():
    case = doubling(label="my case/../é")
    assert re.fullmatch("my_case_[0-9a-f]{10}", case_name(case))
    assert case_name(replace(case, description="other")) == case_name(case)
    assert case_name(replace(case, atol=0.5)) != case_name(case)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format 3 is unknown"),
        ({"colour": 1}, "case: unknown key 'colour'"),
        ({"label": 3}, "case.label: expected str, found 3"),
        ({"atol": float("inf")}, "case.atol: the number is out of range"),
        ({"main": [{"node": "Call"}]}, "case.main[0]: the key 'kernel' is missing"),
        ({"main": [{"node": "Lanes", "index": "n0", "axis": 0.0, "body": []}]}, "case.main[0].axis: expected"),
        ({"main": [{"node": "Lanes", "index": "n0", "axis": False, "body": []}]}, "case.main[0].axis: expected"),
    ],
)
def test_a_malformed_case_is_refused_with_the_place(change, message):
    with pytest.raises(InputError, match=re.escape(f"a.json: {message}")):
        from_json(json.loads(to_json(doubling())) | change, "a.json")


def test_deep_nesting_is_refused():
    index, lists = 0, []
    for _ in range(2000):
        index, lists = {"node": "Arith", "op": "+", "left": index, "right": 1}, [lists]
    data = json.loads(to_json(doubling()))
    with pytest.raises(InputError, match="expected str"):
        from_json(data | {"label": lists}, "a.json")
    data["main"][0]["scalars"] = [index]
    with pytest.raises(InputError, match="nested more than"):
        from_json(data, "a.json")


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_a_damaged_case_is_refused_or_still_gives_a_module(target):
    rng, refused = Random(0), 0
    texts = [text for program in sample(target) if len(text := to_json(program.case)) < 4000]
    for _ in range(250):
        data = json.loads(rng.choice(texts))
        damage(data, rng)
        try:
            program = program_from_json(data, "a.json")
        except InputError as error:
            assert str(error).startswith("a.json: ")
            refused += 1
        else:
            ast.parse(module_text(replace(program, case=replace(program.case, variants=())), ""))
    assert 100 < refused < 250


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_no_string_of_a_case_can_become_code(target):
    """Each string is replaced wherever it stands, so that a name still matches its uses."""
    accepted, tried = set(), set()
    for program in sample(target):
        text = to_json(program.case)
        for container, key in places(json.loads(text)):
            old = container[key]
            if not isinstance(old, str) or (kind := (str(key).isdigit() or key, old.rstrip("0123456789"))) in tried:
                continue
            tried.add(kind)
            data = json.loads(text)
            for each, at in places(data):
                if each[at] == old:
                    each[at] = CODE
            try:
                tree = ast.parse(module_text(program_from_json(data, "a.json"), CODE))
            except InputError:
                continue
            accepted.add(key)
            assert not any(isinstance(node, ast.Name) and node.id == "__import__" for node in ast.walk(tree))
    # A rewrite's place is only compared with names.
    assert accepted - {"at", "function"} == {"label", "description"}
