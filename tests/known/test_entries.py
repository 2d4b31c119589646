"""Known-bugs files: reading them, steering round their triggers, and matching failures."""

import json
import re

import pytest

from fuzzgen.config.model import Entry
from fuzzgen.errors import InputError
from fuzzgen.generate.case import generate
from fuzzgen.known.entries import LOCAL_FILE, Known, KnownBug, add_entry, known_files, load_known, read_entries
from fuzzgen.targets.registry import TARGETS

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
    ("kernels", "failure", "matches"),
    [
        ([{"op:add"}, {"op:exp"}], "mismatch: wrong values", True),
        ([{"op:exp"}], "crash: died of SIGSEGV", False),
        ([{"op:add"}], "mismatch: wrong values", False),
        ([{"op:exp", "op:neg"}], "mismatch: wrong values", False),
    ],
)
def test_an_entry_explains_only_its_own_failure_in_a_kernel_with_its_trigger(kernels, failure, matches):
    assert any(Known((KnownBug(**BUG),)).suspects([frozenset(each) for each in kernels], failure)) == matches


def test_the_generator_steers_round_a_trigger():
    def ops(avoid):
        entry = Entry(name="a", shape=(8, 8), num_kernels=2)
        return {op for instance in range(12) for op in generate(entry, instance, TARGETS["pl"], avoid).ops}

    assert "mul" in ops([]) - ops([frozenset({"op:mul"})])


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
    save(format=2)
    with pytest.raises(InputError, match=r"known_bugs\.json: format"):
        load_known("pl")
