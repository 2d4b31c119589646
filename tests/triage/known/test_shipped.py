import pytest

from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.reduce.cases.shrinker import one_edit_away
from tests.run.projects import COMPILER, Project, needs_compiler, text_of


@pytest.mark.parametrize("entry", [e for name in TARGETS for e in load_known(name).entries], ids=lambda e: e.id)
def test_an_entrys_trigger_matches_its_reproducer_but_not_every_case_one_edit_away(entry):
    program = entry.reproducer()
    assert entry.present_in(program.facts)
    assert not all(entry.present_in(each.facts) for each in one_edit_away(program))


@needs_compiler
def test_every_reproducer_fails_as_its_entry_says(tmp_path):
    project, entries = Project(tmp_path), load_known(COMPILER).entries
    for entry in entries:
        project.add(entry.id, text_of(entry.reproducer().case))
    assert project.run("fuzzgen run generated --no-latency --jobs 1").returncode == 0
    verdicts = {name: case["verdict"] for name, case in project.results()[0]["cases"].items()}
    assert verdicts == {entry.id: "known" if entry.kind == "bug" else "inconclusive" for entry in entries}
