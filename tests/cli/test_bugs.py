"""`fuzzgen bugs`."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.ir.serial import to_json
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import LOCAL_FILE, load_known, local_entries
from tests.compilers import entry_for
from tests.run.projects import COMPILER, Project, needs_compiler


def case(target="pl", **changes):
    return json.loads(to_json(replace(elementwise_probe(TARGETS[target], "add").case, **changes)))


@pytest.fixture
def backlog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(TARGETS, "pl", replace(TARGETS["pl"], known_bugs=tmp_path / "none"))
    bugs = {
        "a-crash": {"harm": "refusal_or_crash", "stages": ["Late"]},
        "b-planner": {"harm": "wrong_code", "case": case(planner="DSA_RP")},
        "c-rare": {"harm": "wrong_code", "is_common": False},
        "d-plain": {"harm": "wrong_code", "case": case(), "workaround": "Copy it.", "place": "late.cpp:7"},
        "e-nit": {"harm": "optional_check", "cause": "d-plain", "stages": ["Late"]},
        "f-limit": {"kind": "compiler_limit"},
    }
    with local_entries() as entries:
        entries.update({("pl", name): entry_for(name, "slice", **keys) for name, keys in bugs.items()})


def bugs(*words):
    return CliRunner().invoke(main, ["bugs", *words])


def listed(*words):
    done = bugs("list", "--target", "pl", "--format", "json", *words)
    return [[each["id"] for each in cause] for cause in json.loads(done.output)]


def test_silent_wrong_code_in_an_ordinary_program_comes_first_with_the_rest_of_its_cause(backlog):
    assert listed() == [["d-plain", "e-nit"], ["c-rare"], ["b-planner"], ["a-crash"]]
    text = bugs("list", "--target", "pl").output
    assert "5 entries, 4 root causes" in text and "b-planner (needs DSA_RP)" in text


def test_a_filter_ranks_what_is_left(backlog):
    assert listed("--stage", "Late") == [["a-crash"], ["e-nit"]]
    assert listed("--harm", "refusal_or_crash") == [["a-crash"]]
    refused = bugs("list", "--target", "pl", "--stage", "Lat")
    assert refused.exit_code == 2 and "They have: Late" in refused.output


def test_entries_that_name_each_other_as_their_cause_are_one_group(backlog):
    with local_entries() as entries:
        entries["pl", "d-plain"] = entries["pl", "d-plain"].changed(cause="e-nit")
    assert listed()[0] == ["d-plain", "e-nit"]


def test_a_users_title_stays_text(backlog):
    with local_entries() as entries:
        entries["pl", "c-rare"] = entries["pl", "c-rare"].changed(title="a | <b>\n\x1b[2J @all")
    assert "a \\| &lt;b> " in bugs("list", "--target", "pl", "--format", "markdown").output
    assert "\x1b" not in bugs("list", "--target", "pl").output + bugs("show", "c-rare").output


def test_show_gives_the_entry_and_its_program_or_the_nearest_id(backlog):
    shown = bugs("show", "d-plain").output
    assert all(each in shown for each in ("late.cpp:7", "Copy it.", "Same cause:   e-nit", "pl.add("))
    refused = bugs("show", "d-plane")
    assert refused.exit_code == 2 and "d-plain" in refused.output


@needs_compiler
def test_exported_tests_are_expected_failures_until_their_bug_is_fixed(tmp_path):
    project = Project(tmp_path)
    bug = next(each for each in load_known(COMPILER).entries if each.harm == "wrong_code")
    fixed = bug.changed(id="fixed", case=case(COMPILER)).model_dump(mode="json")
    (project.work / LOCAL_FILE).write_text(json.dumps({"format": 3, "entries": [fixed]}))
    done = project.run(f"fuzzgen bugs export {bug.id} fixed --out out -j1")
    assert done.returncode == 0 and "left out fixed: fixed" in done.stdout
    assert bug.workaround in (project.work / "out" / "issues" / f"{bug.id}.md").read_text()
    assert (project.work / "out" / "st").exists() is (COMPILER == "pl")
    assert "1 xfailed" in project.run("pytest out/tests").stdout
    (test,) = project.work.glob("out/tests/emulated/test_*.py")
    test.write_text(test.read_text().replace('"-m", "fuzzgen", "run"', '"-c", "pass"'))
    assert "XPASS(strict)" in project.run("pytest out/tests -p no:fuzzgen").stdout
    assert project.run("fuzzgen bugs export --out out").returncode == 2
