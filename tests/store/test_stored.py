"""What users stored with a release must open in every later version. The samples never change."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.sources import Generated
from fuzzgen.cli import main
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.module import read_module
from fuzzgen.generate.program import program_from_json
from fuzzgen.store.settings import read_settings
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import read_entries
from fuzzgen.triage.programs import read_case
from tests.compilers import PASS, mock_compiler
from tests.run.projects import Project, needs_wheel

STORED = Path(__file__).parents[1] / "stored" / "1"
RELEASES = sorted(STORED.parent.glob("[0-9]*"))
CASES = [json.loads(line) for each in RELEASES for line in (each / "cases.jsonl").read_text().splitlines()]
REFUSED_DEPENDENCY = "Task dependency deps cannot be honored its TaskId is produced inside scope that has"


@pytest.mark.parametrize("sample", CASES, ids=lambda sample: sample["name"])
def test_a_case_keeps_its_name_and_its_values(sample):
    program = program_from_json(sample["case"], "sample")
    assert program.name == sample["name"]
    assert {name: output.value.sum() for name, output in program.outputs.items()} == pytest.approx(sample["sums"])


@pytest.mark.parametrize(("release", "cases"), [("1", 8), ("2", 2), ("3", 2)])
def test_results_are_judged(release, cases):
    file = str(STORED.parent / release / "results.json")
    result = CliRunner().invoke(main, ["judge", "--old", file, "--new", file, "--fail-on-regression"])
    assert result.exit_code == 0
    assert f"cases={cases}" in result.output


def test_a_campaign_folder_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    assert "alias + slice" in (folder / "report.html").read_text(encoding="utf-8")
    assert Folder.read(folder).state.done == 1003


def test_a_campaign_folder_with_builds_opens_whole(tmp_path):
    path = shutil.copytree(STORED.parent / "2" / "campaign", tmp_path / "campaign")
    assert CliRunner().invoke(main, ["report", str(path)]).exit_code == 0
    folder = Folder.read(path)
    assert (folder.state.done, sorted(folder.findings)) == (4, ["crash-01f57e4f", "mismatch-ad74d766"])


@pytest.mark.parametrize(("release", "words"), [("1", []), ("2", ["--no-known"]), ("3", ["--no-known"])])
def test_a_campaign_goes_on_with_all_that_it_has(tmp_path, monkeypatch, release, words):
    monkeypatch.setattr("fuzzgen.cli.fuzz.require_installed", lambda _: None)
    monkeypatch.setitem(TARGETS, "pl", replace(TARGETS["pl"], known_bugs=tmp_path / "none"))
    path = shutil.copytree(STORED.parent / release / "campaign", tmp_path / "campaign")
    before = Folder.read(path)
    with mock_compiler(lambda _: PASS):
        done = CliRunner().invoke(main, ["fuzz", "--target", "pl", "--count", "2", "-j1", "--out", str(path), *words])
    after = Folder.read(path)
    assert (done.exit_code, after.state.done, list(after.findings)) == (0, before.state.done + 2, list(before.findings))
    assert not after.open_findings


@pytest.mark.parametrize("release", ["1", "2", "3"])
def test_a_findings_trigger_still_matches_its_case(release):
    folder = Folder.read(STORED.parent / release / "campaign")
    for name, finding in folder.findings.items():
        assert finding.as_known().present_in(read_case(folder.folders[name] / "reduced.json").facts)


def test_a_config_keeps_the_hash_by_which_its_campaign_goes_on():
    config = Config((Entry(name="first", seed=3, shape=(16, 32), features=["slice", "alias"]),))
    assert Generated(config, "pl").digest == "37e2a837a6ed1524"


@pytest.mark.parametrize(
    ("release", "failure"),
    [
        ("1", "mismatch: wrong values"),
        (
            "2",
            f"crash: codegen failed: {REFUSED_DEPENDENCY}",
        ),
        ("3", "rejected: refused: Operator does not accept bool dtype"),
    ],
)
def test_known_bugs_keep_their_triggers_and_reproducers(release, failure):
    (entry,) = read_entries(STORED.parent / release / "known_bugs.json")
    assert entry.present_in(program_from_json(entry.case, "sample").facts)
    assert entry.causes(failure)


def test_settings_keep_every_row():
    settings = read_settings(STORED.parent / "3" / "fuzzgen.toml")
    assert all(rows for _, rows in settings.dialect)
    assert list(settings.accepted) == ["worse: cost"]


@pytest.mark.parametrize(
    "path",
    sorted({*STORED.rglob("test_*.py"), *STORED.parent.glob("*/test_cann_module.py")}),
    ids=lambda path: path.name,
)
def test_a_module_still_counts_as_unedited(path):
    assert read_module(path).unedited() is not None


@needs_wheel
def test_a_module_of_each_release_still_passes(tmp_path):
    project = Project(tmp_path)
    for release in RELEASES:
        project.add(f"stored{release.name}", (release / "test_cann_module.py").read_text(encoding="utf-8"))
    assert f"{len(RELEASES)} pass" in project.run("fuzzgen run generated --no-latency").stdout
