"""Known-bugs files: reading them, avoiding their triggers, and matching failures."""

import json
import re

import pytest

from fuzzgen.config.model import Entry
from fuzzgen.errors import InputError
from fuzzgen.generate.case import generate
from fuzzgen.ir.nodes import Apply
from fuzzgen.known.entries import LOCAL_FILE, Known, KnownBug, add_entry, known_files, load_known, read_entries
from fuzzgen.program import validate
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triggers.trigger import Trigger
from tests.cases import LOAD, case_of, store

BUG = {
    "id": "mine",
    "title": "exp is wrong",
    "target": "pl",
    "compiler": "0.1.0",
    "triggers": [["op:exp", "!op:neg"]],
    "failures": ["^mismatch"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(*entries, encoding="utf-8", **top):
    LOCAL_FILE.write_text(json.dumps({"format": 1, "entries": entries} | top), encoding=encoding)


def ids(known):
    return {entry.id for entry in known.entries}


def test_shipped_entries_have_distinct_ids_and_evidence():
    for path in known_files():
        entries = read_entries(path)
        assert len({entry.id for entry in entries}) == len(entries)
        assert all(entry.evidence and entry.target in TARGETS for entry in entries)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_working_folders_file_adds_to_the_shipped_entries_of_its_target(encoding):
    shipped = ids(load_known("pl"))
    save(BUG, encoding=encoding)
    assert ids(load_known("pl")) == shipped | {"mine"}
    assert "mine" not in ids(load_known("cann"))


def test_turning_bugs_off_keeps_the_checkers_limits():
    save(BUG, BUG | {"id": "limit", "kind": "checker_limit"})
    assert ids(load_known("pl", bugs=False)) & {"mine", "limit"} == {"limit"}


@pytest.mark.parametrize(
    ("ops", "failure", "matches"),
    [
        (["abs", "exp"], "mismatch: wrong values", True),
        (["exp"], "crash: died of SIGSEGV", False),
        (["abs"], "mismatch: wrong values", False),
        (["exp", "neg"], "mismatch: wrong values", False),
    ],
)
def test_an_entry_explains_only_its_own_failure_in_a_kernel_with_its_trigger(ops, failure, matches):
    chain = [Apply(f"v{number + 1}", op, (f"v{number}",)) for number, op in enumerate(ops)]
    program = validate(case_of(LOAD, *chain, store(chain[-1].name)))
    assert any(Known((KnownBug(**BUG),)).suspects(program.facts, failure)) == matches


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": "p1"}, "there is no target 'p1'"),
        ({"triggers": [["carry_swpa"]]}, "there is no condition 'carry_swpa'. Did you mean 'carry_swap'?"),
        ({"triggers": [["!op:expp"]]}, "there is no condition 'op:expp'"),
        ({"triggers": [["slice>rehsape"]]}, "Did you mean 'slice>reshape'?"),
        ({"triggers": [["backend:a6"]]}, "there is no condition 'backend:a6'"),
        ({"triggers": [[{"planner": "DSA"}]]}, "pl has no planner 'DSA'"),
        ({"triggers": [["unrolling_changes_iterations"]]}, "there is no condition"),
    ],
)
def test_a_misspelt_condition_or_target_is_refused_with_its_entry(change, message):
    save(BUG | {"id": "fine"}, BUG | change)
    with pytest.raises(InputError, match=rf"entries\[1\]: .*in the entry mine, .*{re.escape(message)}"):
        load_known("pl")


@pytest.mark.parametrize(
    "pattern", [{"op": "expp"}, {"made_by": "slise"}, {"madeby": "slice"}, {"loop": "any", "has": "x"}, {}]
)
def test_a_misspelt_pattern_is_refused_with_its_place(pattern):
    save(BUG | {"triggers": [[pattern]]})
    with pytest.raises(InputError, match=re.escape("entries[0].triggers[0][0]")):
        load_known("pl")


def test_patterns_are_written_as_they_were_read():
    triggers = [[{"made_by": "slice", "dtype": "FP16", "tail": False}, {"loop": "while"}, {"backend": "a5"}, "jit"]]
    add_entry(LOCAL_FILE, KnownBug(**BUG | {"triggers": triggers}))
    assert json.loads(LOCAL_FILE.read_text())["entries"][0]["triggers"] == triggers


def test_the_generator_avoids_a_trigger():
    def ops(avoid):
        entry = Entry(name="a", shape=(8, 8), num_kernels=2)
        return {op for instance in range(12) for op in generate(entry, instance, TARGETS["pl"], avoid).ops}

    assert "mul" in ops([]) - ops([Trigger("pl", ("op:mul",))])


def test_adding_an_entry_replaces_one_with_its_id():
    for change in ({}, {"id": "other"}, {"title": "new"}):
        add_entry(LOCAL_FILE, KnownBug(**BUG | change))
    assert {entry.id: entry.title for entry in read_entries(LOCAL_FILE)} == {"other": BUG["title"], "mine": "new"}


@pytest.mark.parametrize(
    "change", [{"triggers": []}, {"triggers": [[]]}, {"failures": ["("]}, {"id": "../a"}, {"kind": "x"}, {"extra": 1}]
)
def test_a_bad_entry_is_refused_with_its_place(change):
    save(BUG, BUG | change)
    with pytest.raises(InputError, match=re.escape(f"known_bugs.json: entries[1].{next(iter(change))}")):
        load_known("pl")


def test_a_later_format_is_refused():
    save(format=3)
    with pytest.raises(InputError, match=r"known_bugs\.json: format"):
        load_known("pl")
