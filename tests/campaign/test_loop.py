import json
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.finding import read_case
from fuzzgen.campaign.folder import Folder, campaign_folder
from fuzzgen.campaign.loop import Campaign, Work
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.pools import on_cluster, on_this_machine
from fuzzgen.campaign.report import write_report
from fuzzgen.campaign.status import closing_text
from fuzzgen.campaign.worker import Request, Result, run_case
from fuzzgen.cli import main
from fuzzgen.config.load import Config
from fuzzgen.config.model import Entry
from fuzzgen.emit.module import read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.known.entries import LOCAL_FILE, Known, add_entry, load_known
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.targets.registry import TARGETS
from tests.campaign.compilers import (
    PASS,
    WRONG,
    case_that_kills_its_worker_once,
    failing_on,
    identify,
    mock_compiler,
    program_with,
    still_fails,
)

ENTRY = Entry(name="t", shape=(16, 16), num_kernels=1, features=["transpose", "alias", "slice", "concat"])
PLAN = Plan(Config((ENTRY,)), TARGETS["pl"], None, 30, no_known=True)
LOCAL = partial(on_this_machine, 1)
TRANSPOSE_BUG = failing_on(transpose=WRONG)


def build(name):
    return Compiler("0", Build(fingerprint=name))


def run(path, plan=PLAN, verdict_of=TRANSPOSE_BUG, work=None, open_pool=LOCAL, **fields):
    with mock_compiler(verdict_of, **fields), campaign_folder(path, plan.settings) as folder:
        Campaign(plan, folder, work or Work()).run(open_pool)
    return folder


def killing(marker):
    return Work(partial(case_that_kills_its_worker_once, marker), identify, still_fails)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("campaign"))


def test_a_bug_is_reported_once_and_then_avoided(finished):
    (finding,) = finished.findings.values()
    assert finding.needs == ["transpose"]
    assert finished.state.done == 30
    assert finished.state.verdicts["mismatch"] < finished.state.features["concat"] * 0.7


def test_passing_cases_leave_no_files_and_a_finding_has_all_of_its(finished):
    (folder,) = finished.folders.values()
    files = {path.name for path in finished.path.rglob("*") if path.is_file() and path.parent.name != "variants"}
    own = {"finding.json", "reduced.json", "original.json", "program.py", "test_repro.py", "issue.md"}
    assert files - {".lock"} == {"campaign.json", *own}
    assert read_module(folder / "test_repro.py").unedited().case == read_case(folder / "reduced.json").case
    issue = (folder / "issue.md").read_text()
    parts = ("[Pass Bug] SomePass", "pl.transpose", "out0 is off", "IR before", "IR after", "emitted", "+++ passes")
    assert [part for part in parts if part not in issue] == []


def test_every_pair_of_features_is_tried(finished):
    assert {"alias+concat", "alias+slice", "concat+slice"} <= finished.state.pairs.keys()


def test_making_a_finding_known_again_keeps_what_a_person_wrote(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ((name, folder),) = finished.folders.items()
    assert CliRunner().invoke(main, ["known", str(folder)]).exit_code == 0
    file = json.loads(LOCAL_FILE.read_text())
    file["entries"][0] |= {"title": "My title", "evidence": "My evidence"}
    LOCAL_FILE.write_text(json.dumps(file))
    assert CliRunner().invoke(main, ["known", str(folder)]).exit_code == 0
    (entry,) = (each for each in load_known("pl").entries if each.id == name)
    assert (entry.title, entry.evidence, entry.causes(WRONG.failure)) == ("My title", "My evidence", True)
    assert entry.present_in(program_with("transpose", "stored_view").facts)
    assert not entry.present_in(program_with("slice").facts)


def test_a_finding_is_found_filed_fixed_rechecked_and_returns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fuzzgen.known.entries.known_files", lambda: list(tmp_path.glob(LOCAL_FILE.name)))
    monkeypatch.setattr("fuzzgen.cli.recheck.require_installed", lambda _: None)
    plan, out = replace(PLAN, count=12, no_known=False), tmp_path / "campaign"

    def recheck(verdict_of, *flags):
        with mock_compiler(verdict_of):
            result = CliRunner().invoke(main, ["recheck", str(out), "-j1", *flags])
        return result.exit_code, result.output.partition(":")[0]

    def night(name, verdict_of):
        folder = run(out, plan, verdict_of, compiler=build(name))
        (finding,) = Folder.read(out).findings.values()
        return folder, finding, folder.needs_attention(load_known("pl"))

    folder, finding, is_red = night("monday", TRANSPOSE_BUG)
    assert is_red and recheck(TRANSPOSE_BUG, "--bisect") == (1, "still failing")

    CliRunner().invoke(main, ["known", str(folder.folders[finding.id])])
    folder, finding, is_red = night("tuesday", TRANSPOSE_BUG)
    assert not is_red and (finding.first_seen.fingerprint, finding.last_seen.fingerprint) == ("monday", "tuesday")

    assert recheck(lambda _: PASS, "--bisect") == (0, "fixed")
    transposes = folder.state.features["transpose"]
    folder, finding, is_red = night("wednesday", lambda _: PASS)
    assert not is_red and finding.fixed_on.fingerprint == "wednesday"
    assert folder.state.run.fixed_entries == [finding.id] and folder.state.features["transpose"] > transposes

    other_symptom = failing_on(transpose=replace(WRONG, symptom="overlap"))
    assert recheck(other_symptom) == (1, "failing differently") and recheck(other_symptom, "--bisect")[0] == 125

    folder, finding, is_red = night("thursday", TRANSPOSE_BUG)
    assert is_red and "[returned]" in closing_text(folder) and folder.state.done == 4 * 12


def test_under_bisect_no_error_reads_as_a_bad_commit(tmp_path):
    assert CliRunner().invoke(main, ["recheck", str(tmp_path)]).exit_code == 2
    assert CliRunner().invoke(main, ["recheck", str(tmp_path), "--bisect"]).exit_code == 125


def test_a_local_entry_overrides_a_shipped_one_and_fixed_ones_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fuzzgen.cli.known.installed", lambda: TARGETS["pl"])
    first, *others = load_known("pl").entries
    add_entry(LOCAL_FILE, first.model_copy(update={"title": "Mine"}))
    assert [each.title for each in load_known("pl").entries if each.id == first.id] == ["Mine"]
    with mock_compiler(lambda program: WRONG if first.present_in(program.facts) else PASS):
        assert CliRunner().invoke(main, ["known", "--turn-off-fixed"]).exit_code == 0
    assert load_known("pl").entries[0].id == first.id and len(load_known("pl").entries) < len(others) / 2


def test_a_failure_that_was_set_aside_is_kept_and_reduced_later(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.worker.is_worth_reducing_now", lambda *_: False)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Campaign, "_set_aside_case", Mock(side_effect=KeyboardInterrupt))
        run(tmp_path, replace(PLAN, count=10))
    stopped = Folder.read(tmp_path)
    assert not stopped.findings and len(list(tmp_path.glob("set_aside/*.json"))) == stopped.state.set_aside > 0
    folder = run(tmp_path, replace(PLAN, count=10))
    assert (len(folder.findings), folder.state.done, folder.state.set_aside) == (1, 10, 0)
    assert not list(tmp_path.glob("set_aside/*"))


def test_the_last_lines_and_the_report_count_the_programs_that_each_pass_changed(tmp_path):
    folder = run(tmp_path, replace(PLAN, count=3), lambda _: replace(PASS, passes={"Busy": True, "Idle": False}))
    assert "changed: Busy=3\nPasses that changed no program: Idle" in closing_text(folder)
    assert '"chip never">Idle' in write_report(folder).read_text(encoding="utf-8")


def test_a_second_campaign_on_the_folder_is_refused(tmp_path):
    with campaign_folder(tmp_path, PLAN.settings), pytest.raises(InputError, match="another campaign is running"):
        run(tmp_path)


def test_another_seed_starts_another_run_but_another_target_needs_another_folder(tmp_path, capsys):
    plan = replace(PLAN, count=2)
    for each in (plan, plan, replace(plan, config=plan.config.reseeded(5))):
        folder = run(tmp_path, each, lambda _: PASS)
    assert folder.state.done == 4 and "Run 2 of this campaign starts" in capsys.readouterr().out
    with pytest.raises(InputError, match="another target"):
        run(tmp_path, replace(plan, target=TARGETS["cann"]))


def test_a_worker_with_another_build_stops_the_run(finished):
    with pytest.raises(NothingMeasured, match="a worker has pypto 0, build other"):
        finished.record(Result(99, build("other"), PASS.verdict), Known())


def test_a_full_disk_stops_it_with_a_message_and_loses_no_case(tmp_path, monkeypatch):
    marker = tmp_path / "killed"
    marker.touch()
    work, out = killing(marker), tmp_path / "out"
    run(out, replace(PLAN, count=5), work=work)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr("pathlib.Path.write_bytes", Mock(side_effect=OSError(28, "No space left on device")))
        run(out, PLAN, work=work)
    assert Folder.read(out).state.done == 5
    assert run(out, PLAN, work=work).state.done == 30


def numbers_run(marker):
    return set(map(int, marker.with_suffix(".log").read_text().split()))


def test_a_killed_local_worker_costs_no_case(tmp_path):
    marker = tmp_path / "killed"
    folder = run(tmp_path / "out", work=killing(marker))
    assert marker.exists() and numbers_run(marker) == set(range(30)) and folder.state.done == 30


def local_cluster(folder, **options):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    return distributed.LocalCluster(
        threads_per_worker=1, scheduler_kwargs=scheduler, local_directory=folder, **local, **options
    )


def test_a_lost_dask_worker_costs_no_case(tmp_path):
    marker = tmp_path / "killed"
    with local_cluster(tmp_path, n_workers=2) as cluster:
        folder = run(tmp_path / "out", work=killing(marker), open_pool=partial(on_cluster, cluster.scheduler_address))
    assert marker.exists() and numbers_run(marker) == set(range(30)) and folder.state.done == 30


def test_a_scheduler_with_another_fuzzgen_or_one_that_is_lost_measures_nothing(tmp_path, monkeypatch):
    marker = tmp_path / "killed"
    marker.touch()
    plan = replace(PLAN, count=10**6)
    with local_cluster(tmp_path, n_workers=1) as cluster:
        open_pool = partial(on_cluster, cluster.scheduler_address)
        with monkeypatch.context() as patch, pytest.raises(NothingMeasured, match="Install fuzzgen 99 there"):
            patch.setattr("fuzzgen.campaign.pools.__version__", "99")
            run(tmp_path / "out", open_pool=open_pool)
        with campaign_folder(tmp_path / "out", plan.settings) as folder, pytest.raises(NothingMeasured):
            Campaign(plan, folder, killing(marker)).run(open_pool, show=cluster.close)
    state = Folder.read(tmp_path / "out").state
    assert state.done + len(state.pending) == state.issued > 0


def test_a_time_that_cannot_be_read_is_bad_usage():
    assert CliRunner().invoke(main, ["fuzz", "--time", "soon"]).exit_code == 2


def test_a_fault_of_our_own_in_triage_is_an_error_that_does_not_end_the_campaign(monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.worker.triage", Mock(side_effect=KeyError("ours")))
    with mock_compiler(lambda _: WRONG):
        assert run_case(Request(1, ENTRY, 1, "pl", 1)).verdict == "error"


def test_a_case_that_cannot_be_generated_keeps_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.worker.generate", Mock(side_effect=KeyError("no such tile")))
    folder = run(tmp_path, replace(PLAN, count=3))
    assert (folder.state.done, folder.state.set_aside) == (0, 0)
    assert "3 cases could not be generated" in closing_text(folder) and "no such tile" in closing_text(folder)
