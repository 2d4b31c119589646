import pytest

from fuzzgen.run.runner import Options
from fuzzgen.targets.pl.running.assembler import SWITCH
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.backlog import named
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import kernels_of
from fuzzgen.triage.rechecking import Reproducer, Status
from fuzzgen.triage.reduce.cases.shrinker import one_edit_away
from tests.run.projects import COMPILER, Project, needs_compiler, text_of


@pytest.mark.parametrize("entry", [e for name in TARGETS for e in load_known(name).entries], ids=lambda e: e.id)
def test_an_entrys_trigger_matches_its_reproducer_but_not_every_case_one_edit_away(entry):
    program = entry.reproducer()
    assert entry.present_in(kernels_of(program))
    assert not all(entry.present_in(kernels_of(each)) for each in one_edit_away(program))


@needs_compiler
def test_every_reproducer_fails_as_its_entry_says(tmp_path):
    project, has_assembler = Project(tmp_path), TARGETS[COMPILER].assembler()
    entries = [entry for entry in load_known(COMPILER).entries if has_assembler or not entry.needs_an_assembler]
    for entry in entries:
        project.add(entry.id, text_of(entry.reproducer().case))
    assert project.run("fuzzgen run generated --no-latency --jobs 1").returncode == 0
    verdicts = {name: case["verdict"] for name, case in project.results()[0]["cases"].items()}
    assert verdicts == {entry.id: "known" if entry.kind == "bug" else "inconclusive" for entry in entries}


@pytest.mark.parametrize("target", TARGETS)
def test_a_shipped_bug_says_its_harm_and_place_and_names_a_cause_that_exists(target):
    bugs = {each.id: each for each in load_known(target).entries if each.kind == "bug"}
    assert [name for name, bug in bugs.items() if not (bug.harm and bug.place and bug.evidence)] == []
    assert {bug.cause for bug in bugs.values()} <= {None, *bugs}


@pytest.mark.skipif(COMPILER != "pl", reason="needs pl as the installed compiler")
def test_a_pass_that_cannot_be_left_out_is_still_blamed_for_its_order_of_statements(tmp_path):
    project = Project(tmp_path)
    (bug,) = named(["pipeline-passes-handshake"], load_known("pl").entries)
    project.add("order", text_of(bug.reproducer().case))
    assert "first bad stage: CanonicalizeIOOrder" in project.run("fuzzgen run generated --no-known").stdout


def test_without_the_assembler_its_bugs_do_not_count_as_fixed(monkeypatch):
    monkeypatch.setenv(SWITCH, "1")
    entry = next(entry for entry in load_known("pl").entries if entry.needs_an_assembler)
    assert Reproducer(entry).recheck(None, Options()).status is Status.CANNOT_TELL
