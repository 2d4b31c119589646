import json
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.finding import read_case
from fuzzgen.campaign.loop import Campaign, Plan, campaign_folder
from fuzzgen.campaign.report import write_report
from fuzzgen.campaign.state import Folder
from fuzzgen.campaign.triage import triage
from fuzzgen.campaign.trial import Ticket, Trial, run_trial
from fuzzgen.campaign.workforce import on_cluster, on_this_machine
from fuzzgen.cli import main
from fuzzgen.config.load import Config
from fuzzgen.config.model import Entry
from fuzzgen.emit.module import read_module
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known, load_known
from fuzzgen.targets.registry import TARGETS
from tests.campaign.compilers import (
    PASS,
    WRONG,
    has,
    program_with,
    trial_that_kills_its_worker_once,
    trial_with_a_transpose_bug,
)

ENTRY = Entry(name="t", shape=(16, 16), num_kernels=1, features=["transpose", "alias", "slice", "concat"])
PLAN = Plan(Config((ENTRY,)), TARGETS["pl"], None, 30, no_known=True)
LOCAL = partial(on_this_machine, 1)


def run(path, plan=PLAN, trial=trial_with_a_transpose_bug, hire=LOCAL):
    with campaign_folder(path, plan) as folder:
        Campaign(plan, folder, trial).run(hire)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("campaign"))


def test_a_bug_is_reported_once_and_then_steered_round(finished):
    (finding,) = finished.findings.values()
    assert finding.needs == ["transpose"]
    assert finished.state.done == 30
    assert finished.state.verdicts["mismatch"] <= 6


def test_passing_cases_leave_no_files_and_a_finding_has_all_of_its(finished):
    files = {path.name for path in finished.path.rglob("*") if path.is_file() and path.parent.name != "variants"} - {
        ".lock"
    }
    assert files == {"campaign.json", "finding.json", "reduced.json", "original.json", "test_repro.py", "issue.md"}
    folder = finished.finding_path(next(iter(finished.findings)))
    assert read_module(folder / "test_repro.py").unedited().case == read_case(folder / "reduced.json").case
    issue = (folder / "issue.md").read_text()
    assert all(part in issue for part in ("pl.transpose", "out0 is off", "SomePass", "emitted", "program that passes"))


def test_every_pair_of_features_is_tried(finished):
    assert {"alias+concat", "alias+slice", "concat+slice"} <= finished.state.pairs.keys()


def test_one_command_makes_a_finding_known(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = next(iter(finished.findings))
    for _ in range(2):
        assert CliRunner().invoke(main, ["known", str(finished.finding_path(name))]).exit_code == 0
    (entry,) = (each for each in load_known("pl").entries if each.id == name)
    assert entry.causes(WRONG.failure)
    assert entry.present_in(program_with("transpose", "stored_view").facts)
    assert not entry.present_in(program_with("slice").facts)


def test_a_second_campaign_on_the_folder_is_refused(tmp_path):
    with campaign_folder(tmp_path, PLAN), pytest.raises(InputError, match="another campaign is running"):
        run(tmp_path)


def test_a_campaign_goes_on_only_with_the_same_settings(finished):
    with pytest.raises(InputError, match="another config or seed"):
        run(finished.path, replace(PLAN, config=PLAN.config.reseeded(5)))


def test_a_full_disk_stops_it_with_a_message_and_loses_no_case(tmp_path, monkeypatch):
    def full(path, *_, **__):
        raise OSError(28, "No space left on device")

    marker = tmp_path / "killed"
    marker.touch()
    trial, out = partial(trial_that_kills_its_worker_once, marker), tmp_path / "out"
    run(out, replace(PLAN, count=5), trial)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr("os.replace", full)
        run(out, PLAN, trial)
    assert Folder.read(out).state.done == 5
    assert run(out, PLAN, trial).state.done == 30


def numbers_run(marker):
    return set(map(int, marker.with_suffix(".log").read_text().split()))


def test_a_killed_local_worker_costs_no_case(tmp_path):
    marker = tmp_path / "killed"
    folder = run(tmp_path / "out", trial=partial(trial_that_kills_its_worker_once, marker))
    assert marker.exists()
    assert numbers_run(marker) == set(range(30))
    assert folder.state.done == 30


def test_a_lost_dask_worker_costs_no_case(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "killed"
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, local_directory=tmp_path, **local
    ) as cluster:
        trial = partial(trial_that_kills_its_worker_once, marker)
        folder = run(tmp_path / "out", trial=trial, hire=partial(on_cluster, cluster.scheduler_address))
    assert marker.exists()
    assert numbers_run(marker) == set(range(30))
    assert folder.state.done == 30


def record(folder, number, traits, outcome=WRONG):
    def check(program):
        return outcome if has(program, *traits) else PASS

    evidence = triage(program_with(*traits), outcome, check, Known())
    folder.state.pending[number] = ()
    folder.record(Trial(number, "0", outcome.verdict, outcome.failure, [], [], evidence), Known())


@pytest.mark.parametrize("order", [1, -1])
def test_a_variant_joins_the_simpler_finding_whichever_came_first(tmp_path, order):
    folder = Folder.open(tmp_path, PLAN.settings)
    for number, traits in enumerate([("transpose",), ("transpose", "alias")][::order]):
        record(folder, number, traits)
    folder.save()
    (finding,) = Folder.read(tmp_path).findings.values()
    assert (finding.needs, finding.copies, len(finding.triggers)) == (["transpose"], 1, 2)
    assert any((folder.finding_path(finding.id) / "variants").iterdir())


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.append((tag, dict(attrs)))


def test_the_report_stands_alone_and_a_compilers_text_stays_text(tmp_path):
    text = "</pre><script>alert(1)</script>\n```\n# heading"
    folder = Folder.open(tmp_path, PLAN.settings)
    record(folder, 0, ["transpose"], replace(WRONG, symptom="<img src=x>", message=text, emitted=text))
    folder.save()
    tags = Tags(write_report(Folder.read(tmp_path)).read_text()).seen
    assert not {"script", "img", "link"} & {tag for tag, _ in tags}
    pictures = {attributes["aria-label"] for tag, attributes in tags if tag == "svg"}
    assert pictures == {"Findings over time", "Where the values differ", "Kernel graph"}
    assert "````text" in next(tmp_path.rglob("issue.md")).read_text()


@pytest.mark.parametrize("damage", [{"format": 2}, {"issued": "many"}])
def test_a_damaged_campaign_is_refused_by_name(finished, tmp_path, damage):
    state = json.loads((finished.path / "campaign.json").read_text())
    (tmp_path / "campaign.json").write_text(json.dumps(state | damage))
    result = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert result.exit_code == 2
    assert f"campaign.json: {next(iter(damage))}" in result.output


def test_a_time_that_cannot_be_read_is_bad_usage():
    assert CliRunner().invoke(main, ["fuzz", "--time", "soon"]).exit_code == 2


def test_a_finding_whose_folder_was_renamed_is_still_reported(tmp_path):
    folder = Folder.open(tmp_path, PLAN.settings)
    record(folder, 0, ["transpose"])
    folder.save()
    folder.finding_path(*folder.findings).rename(tmp_path / "findings" / "filed")
    assert "pl.transpose" in write_report(Folder.read(tmp_path)).read_text()


def test_a_campaign_does_not_go_on_with_another_compiler_version(finished):
    with pytest.raises(InputError, match="ran on pypto 0, not 1"):
        finished.record(Trial(99, "1", PASS.verdict, PASS.failure, [], []), Known())


@pytest.mark.parametrize(("broken", "error"), [("generate", InputError), ("triage_on", KeyError)])
def test_a_fault_of_our_own_is_an_error_that_does_not_end_the_campaign(monkeypatch, broken, error):
    monkeypatch.setattr("fuzzgen.campaign.trial.runner_for", lambda _: Mock(**{"check.return_value": WRONG}))
    monkeypatch.setattr(f"fuzzgen.campaign.trial.{broken}", Mock(side_effect=error("ours")))
    assert run_trial(Ticket(1, ENTRY, 1, "pl", (), Known(), {}, 1)).verdict == "error"
