import pytest

from fuzzgen.campaign.finding import read_case
from fuzzgen.campaign.reduce.reducer import one_edit_away
from fuzzgen.ir.index import Condition
from fuzzgen.ir.nodes import If, Loop, Merge
from fuzzgen.known.entries import load_known
from fuzzgen.program import validate
from fuzzgen.targets.registry import TARGETS
from tests.runner.projects import COMPILER, Project, needs_compiler, text_of
from tests.targets.pl.test_cube_rules import PRODUCT, kernel, store


def reproducer(entry):
    return read_case(TARGETS[entry.target].known_bugs / entry.case)


@pytest.mark.parametrize("entry", [e for name in TARGETS for e in load_known(name).entries], ids=lambda e: e.id)
def test_an_entrys_trigger_matches_its_reproducer_but_not_every_case_one_edit_away(entry):
    program = reproducer(entry)
    assert entry.present_in(program.facts)
    assert not all(entry.present_in(each.facts) for each in one_edit_away(program))


def test_only_a_product_inside_the_second_arm_starts_there():
    (entry,) = (each for each in load_known("pl").entries if each.id == "started-in-second-arm")
    trigger = TARGETS["pl"].triggers["starts_a_large_product_in_the_second_arm"]
    branch = If(Condition("<", "i0", 1), (), (), (Merge("m0", "p0", "p0"),))
    yielded_from_outside = kernel(Loop("i0", 0, 1, 1, (*PRODUCT, branch, store("m0"))))
    assert any(map(trigger, reproducer(entry).facts))
    assert not any(map(trigger, validate(yielded_from_outside).facts))


@needs_compiler
def test_every_reproducer_fails_as_its_entry_says(tmp_path):
    project, entries = Project(tmp_path), load_known(COMPILER).entries
    for entry in entries:
        project.add(entry.id, text_of(reproducer(entry).case))
    assert project.run("fuzzgen run generated --no-latency --jobs 1").returncode == 0
    verdicts = {name: case["verdict"] for name, case in project.results()[0]["cases"].items()}
    assert verdicts == {entry.id: "known" if entry.kind == "bug" else "inconclusive" for entry in entries}
