"""What users stored with a release must open in every later version. The samples never change."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.folder import Folder, campaign_folder
from fuzzgen.campaign.loop import Campaign, Work
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.pools import on_this_machine
from fuzzgen.cli import main
from fuzzgen.config.load import Config, load_config
from fuzzgen.config.model import Entry
from fuzzgen.emit.module import read_module
from fuzzgen.known.entries import read_entries
from fuzzgen.program import program_from_json
from fuzzgen.targets.registry import TARGETS
from tests.campaign.compilers import COMPILER, PASS, mock_compiler, still_fails
from tests.runner.projects import Project, needs_wheel

STORED = Path(__file__).parent / "stored" / "1"
RELEASES = sorted(STORED.parent.glob("[0-9]*"))
CASES = [json.loads(line) for each in RELEASES for line in (each / "cases.jsonl").read_text().splitlines()]
REFUSED_DEPENDENCY = "Task dependency deps cannot be honored its TaskId is produced inside scope that has"
ALL_AS_RELEASED = """
features: all
shape: any
cases:
  - name: single
    description: one kernel, so that small cases stay common
    num_instances: 40
    num_kernels: 1
    num_ops_range: [2, 8]
  - name: exact
    description: small integers, compared bit for bit
    num_instances: 20
    numerics: exact
    num_kernels: [1, 2]
    num_ops_range: [2, 7]
  - {name: sequential, num_instances: 20, num_kernels: [2, 3], num_ops_range: [1, 5]}
  - {name: branching, num_instances: 10, mode: branching, num_kernels: 2, num_ops_range: [1, 5]}
  - {name: mixed, num_instances: 10, mode: mixed, num_ops_range: [1, 4]}
"""


@pytest.mark.parametrize("sample", CASES, ids=lambda sample: sample["name"])
def test_a_case_keeps_its_name_and_its_values(sample):
    program = program_from_json(sample["case"], "sample")
    assert program.name == sample["name"]
    assert {name: output.value.sum() for name, output in program.outputs.items()} == pytest.approx(sample["sums"])


@pytest.mark.parametrize(("release", "cases"), [("1", 8), ("2", 2)])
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


def test_a_campaign_goes_on_for_the_count_that_was_left(tmp_path):
    (tmp_path / "all.yaml").write_text(ALL_AS_RELEASED)
    plan = Plan(load_config(str(tmp_path / "all.yaml")).reseeded(5), TARGETS["pl"], None, 1005)
    path = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    compiler = mock_compiler(lambda _: PASS, compiler=replace(COMPILER, version="0.1.0"))
    with compiler, campaign_folder(path, plan.settings) as folder:
        Campaign(plan, folder, Work(reproduce=still_fails)).run(partial(on_this_machine, 1))
    folder = Folder.read(path)
    assert (folder.state.done, len(folder.state.runs), list(folder.findings)) == (1005, 1, ["mismatch-b9e7e95e"])


def test_a_config_keeps_the_hash_by_which_its_campaign_goes_on():
    config = Config((Entry(name="first", seed=3, shape=(16, 32), features=["slice", "alias"]),))
    assert Plan(config, TARGETS["pl"], None, 1).settings.config == "37e2a837a6ed1524"


@pytest.mark.parametrize(
    ("release", "failure"),
    [
        ("1", "mismatch: wrong values"),
        (
            "2",
            f"crash: codegen failed: {REFUSED_DEPENDENCY}",
        ),
    ],
)
def test_known_bugs_keep_their_triggers_and_reproducers(release, failure):
    (entry,) = read_entries(STORED.parent / release / "known_bugs.json")
    assert entry.present_in(program_from_json(entry.case, "sample").facts)
    assert entry.causes(failure)


@pytest.mark.parametrize(
    "path",
    sorted([*STORED.rglob("test_*.py"), STORED.parent / "2" / "test_cann_module.py"]),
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
