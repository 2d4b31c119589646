"""What users stored with format 1 must open in every later version. The samples never change."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.folder import Folder
from fuzzgen.campaign.plan import Plan
from fuzzgen.cli import main
from fuzzgen.config.load import Config
from fuzzgen.config.model import Entry
from fuzzgen.emit.module import read_module
from fuzzgen.known.entries import read_entries
from fuzzgen.program import program_from_json
from fuzzgen.targets.registry import TARGETS
from tests.runner.projects import Project, needs_wheel

STORED = Path(__file__).parent / "stored" / "1"
CASES = [json.loads(line) for line in (STORED / "cases.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("sample", CASES, ids=lambda sample: sample["name"])
def test_a_case_keeps_its_name_and_its_values(sample):
    program = program_from_json(sample["case"], "sample")
    assert program.name == sample["name"]
    assert {name: output.value.sum() for name, output in program.outputs.items()} == pytest.approx(sample["sums"])


def test_results_are_judged():
    file = str(STORED / "results.json")
    result = CliRunner().invoke(main, ["judge", "--old", file, "--new", file, "--fail-on-regression"])
    assert result.exit_code == 0
    assert "cases=8" in result.output


def test_a_campaign_folder_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    assert CliRunner().invoke(main, ["report", str(folder)]).exit_code == 0
    assert "alias + slice" in (folder / "report.html").read_text(encoding="utf-8")
    assert Folder.read(folder).state.done == 1003


def test_a_config_keeps_the_hash_by_which_its_campaign_goes_on():
    config = Config((Entry(name="first", seed=3, shape=(16, 32), features=["slice", "alias"]),))
    assert Plan(config, TARGETS["pl"], None, 1).settings.config == "37e2a837a6ed1524"


def test_known_bugs_keep_their_triggers_and_reproducers():
    (entry,) = read_entries(STORED / "known_bugs.json")
    assert entry.present_in(program_from_json(entry.case, "sample").facts)
    assert entry.causes("mismatch: wrong values")


@pytest.mark.parametrize("path", sorted(STORED.rglob("test_*.py")), ids=lambda path: path.name)
def test_a_module_still_counts_as_unedited(path):
    assert read_module(path).unedited() is not None


@needs_wheel
def test_a_module_still_passes(tmp_path):
    project = Project(tmp_path)
    project.add("stored", (STORED / "test_cann_module.py").read_text(encoding="utf-8"))
    assert "1 pass" in project.run("fuzzgen run generated --no-latency").stdout
