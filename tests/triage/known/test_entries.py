"""Known-bugs files: reading them, avoiding their triggers, and matching failures."""

import json
import re

import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.program import validate
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.nodes import Apply
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.entries import Known, KnownBug
from fuzzgen.triage.known.files import LOCAL_FILE, all_entries, load_known, local_entries, read_entries
from fuzzgen.triage.patterns.trigger import Trigger
from tests.cases import LOAD, case_of, store

BUG = {
    "id": "mine",
    "title": "exp is wrong",
    "target": "pl",
    "compiler": "0.1.0",
    "triggers": [[{"tile": {"op": "exp"}}, {"not": {"tile": {"op": "neg"}}}]],
    "failures": ["^mismatch"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(*entries, encoding="utf-8", **top):
    LOCAL_FILE.write_text(json.dumps({"format": 3, "entries": entries} | top), encoding=encoding)


def ids(known):
    return {entry.id for entry in known.entries}


@pytest.mark.parametrize("target", TARGETS)
def test_shipped_entries_have_distinct_ids_and_evidence(target):
    entries = [entry for path in TARGETS[target].known_bugs.glob("*.json") for entry in read_entries(path)]
    assert len(entries) == len(all_entries(target))
    assert all(entry.evidence and entry.triggers and entry.target == target for entry in entries)


def test_a_local_entry_overrides_a_shipped_one():
    first = load_known("pl").entries[0]
    save(BUG | {"id": first.id})
    assert [each.title for each in load_known("pl").entries if each.id == first.id] == [BUG["title"]]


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
        ({"triggers": [["carry_swpa"]]}, "there is no 'carry_swpa'. Did you mean 'carry_swap'?"),
        ({"triggers": [["!op:expp"]]}, "there is no 'expp'"),
        ({"triggers": [["slice>rehsape"]]}, "Did you mean 'reshape'?"),
        ({"triggers": [["backend:a6"]]}, "there is no 'a6'"),
        ({"triggers": [[{"planner": "DSA"}]]}, "there is no 'DSA'"),
        ({"triggers": [["unrolling_changes_iterations"]]}, "there is no 'unrolling"),
        ({"triggers": [[{"madeby": "slice"}]]}, "no such key"),
        ({"triggers": [[{"loop": "any", "has": "x"}]]}, "no such key"),
        ({"triggers": [[{}]]}, "with items"),
    ],
)
def test_a_misspelt_condition_or_target_of_format_2_is_refused_with_its_entry(change, message):
    save(BUG | {"id": "fine", "triggers": [["op:exp"]]}, BUG | {"triggers": [["op:exp"]]} | change, format=2)
    with pytest.raises(InputError, match=rf"entries\[1\]: .*the entry mine, .*{re.escape(message)}"):
        load_known("pl")


def test_patterns_are_written_as_they_were_read():
    save(BUG)
    with local_entries():
        pass
    assert json.loads(LOCAL_FILE.read_text())["entries"] == [BUG]


def test_the_generator_avoids_a_trigger():
    def ops(avoid):
        entry = Entry(name="a", shape=(8, 8), num_kernels=2)
        return {op for instance in range(12) for op in generate(entry, instance, TARGETS["pl"], avoid).ops}

    assert "mul" in ops([]) - ops([Trigger.of("pl", [{"tile": {"op": "mul"}}])])


@pytest.mark.parametrize(
    "change", [{"triggers": [[]]}, {"failures": ["("]}, {"id": "../a"}, {"kind": "x"}, {"extra": 1}]
)
def test_a_bad_entry_is_refused_with_its_place(change):
    save(BUG, BUG | change)
    with pytest.raises(InputError, match=re.escape(f"known_bugs.json: entries[1].{next(iter(change))}")):
        load_known("pl")


def test_a_later_format_is_refused():
    save(format=4)
    with pytest.raises(InputError, match=r"known_bugs\.json: format"):
        load_known("pl")
