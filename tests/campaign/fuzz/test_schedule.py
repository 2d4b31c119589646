import json
import multiprocessing
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.budget import Budget
from fuzzgen.campaign.fuzz.folder import Folder, campaign_folder
from fuzzgen.campaign.fuzz.report import write_report
from fuzzgen.campaign.fuzz.schedule import Fuzz
from fuzzgen.campaign.fuzz.state import Settings
from fuzzgen.campaign.fuzz.verdict import RunVerdict
from fuzzgen.campaign.loop import Loop
from fuzzgen.campaign.pools import on_cluster, on_this_machine
from fuzzgen.cli import main
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.config.load import Config
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.module import read_module
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.runner import Options
from fuzzgen.targets.driver import Harm, Verdict
from fuzzgen.targets.identity import Build, Compiler
from fuzzgen.triage.findings.finding import write_finding
from fuzzgen.triage.known.files import LOCAL_FILE, load_known, read_entries
from fuzzgen.triage.programs import read_case
from tests.campaign.fuzz.conftest import CONFIG
from tests.compilers import (
    COMPILER,
    DIED,
    PASS,
    SEGFAULT,
    WRONG,
    AlwaysRight,
    KillsItsWorkerOnce,
    failing_on,
    mock_compiler,
    passing,
    program_with,
    triaged,
)
from tests.triage.test_triage import chain

pytestmark = pytest.mark.usefixtures("project")

SIN_BUG = failing_on(sin=WRONG)


def fuzzgen(verdict_of, *words, build="first"):
    with mock_compiler(verdict_of, compiler=Compiler("0", Build(fingerprint=build))):
        return CliRunner().invoke(main, list(map(str, words)))


def night(verdict_of, *words, build="first", count=12):
    return fuzzgen(verdict_of, "fuzz", "--config", "small.yaml", "-j1", "--count", count, *words, build=build)


def recheck(verdict_of, *words):
    done = fuzzgen(verdict_of, "recheck", "-j1", *(words or ["campaign"]))
    return done.exit_code, done.output.partition(":")[0]


def campaign():
    return Folder.read(Path("campaign"))


def open_titles():
    return sorted(each.title for each in campaign().open_findings)


def test_a_bug_is_one_finding_whose_copies_are_counted_and_whose_trigger_is_then_avoided():
    Path("small.yaml").write_text(CONFIG.replace("ops: [sin, cos, neg]\n", ""))
    assert night(failing_on(transpose=WRONG), count=40).exit_code == 1
    (finding,) = campaign().findings.values()
    assert "transpose" in finding.trigger and finding.copies >= 2
    assert campaign().state.verdicts["mismatch"] < 12 and campaign().state.done == 40


def test_a_case_is_checked_in_several_spellings_until_one_fails_and_each_counts():
    assert night(passing, count=9).exit_code == 0
    assert (campaign().state.done, campaign().state.issued) == (9, 5)
    night(lambda _: Outcome(Verdict.INCONCLUSIVE, "unknown op"), count=3, build="second")
    assert (campaign().state.done, campaign().state.issued) == (12, 8)


def test_a_trigger_that_many_passing_cases_have_is_not_avoided_when_it_is_filed(tmp_path):
    evidence = triaged(chain("sin"), SIN_BUG)
    finding = write_finding(tmp_path / "finding", evidence, COMPILER)
    assert finding.as_known().steer
    assert not finding.model_copy(update={"passes_with_trigger": 20}).as_known().steer
    assert not finding.model_copy(update={"outcome": replace(finding.outcome, check=Check.FULL)}).as_known().steer


def test_passing_cases_leave_no_files_and_a_finding_has_all_of_its():
    night(SIN_BUG)
    (folder,) = campaign().folders.values()
    files = {path.name for path in Path("campaign").rglob("*") if path.is_file()}
    own = {"finding.json", "reduced.json", "original.json", "program.py", "test_repro.py", "issue.md"}
    assert files - {".lock"} == {"campaign.json", "report.html", "summary.md", *own}
    assert read_module(folder / "test_repro.py").unedited().case == read_case(folder / "reduced.json").case
    issue = (folder / "issue.md").read_text()
    parts = ("[Pass Bug] SomePass", "pl.sin", "out0 is off", "IR before", "IR after", "emitted", "+++ passes")
    assert [part for part in parts if part not in issue] == []


def test_a_finding_is_found_filed_fixed_rechecked_and_returns():
    assert night(SIN_BUG, build="monday").exit_code == 1
    assert recheck(SIN_BUG, "campaign", "--bisect") == (1, "still failing")

    assert fuzzgen(passing, "known", "campaign").exit_code == 0
    assert night(SIN_BUG, build="tuesday").exit_code == 0
    (finding,) = campaign().findings.values()
    assert (finding.first_seen.fingerprint, finding.last_seen.fingerprint) == ("monday", "tuesday")
    assert recheck(SIN_BUG, finding.id) == (1, "still failing") and recheck(passing, finding.id) == (0, "fixed")

    assert night(passing, build="wednesday").exit_code == 0
    assert campaign().findings[finding.id].fixed_on.fingerprint == "wednesday"
    assert campaign().state.run.fixed_entries == [finding.id]

    other_symptom = failing_on(sin=replace(WRONG, symptom="overlap"))
    assert recheck(other_symptom) == (1, "failing differently")
    assert recheck(other_symptom, "campaign", "--bisect")[0] == 125

    thursday = night(SIN_BUG, build="thursday")
    assert thursday.exit_code == 1 and "[returned]" in thursday.output and campaign().state.done == 4 * 12


def test_a_filed_segfault_does_not_hide_a_new_one_with_the_same_symptom():
    night(failing_on(sin=SEGFAULT))
    fuzzgen(passing, "known", "campaign")
    second = night(failing_on(sin=SEGFAULT, cos=SEGFAULT), build="second")
    assert second.exit_code == 1 and "1 new in this run" in second.output
    assert [title.rpartition(" ")[2] for title in open_titles()] == ["`cos`", "`sin`"]
    assert recheck(failing_on(cos=SEGFAULT))[0] == 1


def test_a_filed_crash_that_turns_into_wrong_code_is_news():
    night(failing_on(sin=DIED))
    fuzzgen(passing, "known", "campaign")
    Path("small.yaml").write_text(CONFIG.replace("sin, cos, ", ""))
    for out in ("campaign", "another"):
        done = night(SIN_BUG, "--out", out, build="second", count=1)
        assert done.exit_code == 1 and "the results are wrong for `sin`" in done.output


def test_a_bug_is_fixed_even_if_an_optional_check_fails_behind_it():
    night(failing_on(sin=DIED))
    fuzzgen(passing, "known", "campaign")
    (name,) = campaign().findings
    nit = Outcome(Verdict.CRASH, "round trip", check=Check.FULL, harm=Harm.OPTIONAL_CHECK)
    assert recheck(lambda _: nit, name) == (0, "fixed")


def test_the_cases_that_an_earlier_release_kept_under_a_finding_are_rechecked_and_triaged():
    night(failing_on(sin=SEGFAULT))
    (folder,) = campaign().folders.values()
    (folder / "variants").mkdir()
    (folder / "variants" / "0.json").write_text(triaged(chain("exp"), failing_on(exp=SEGFAULT)).files["reduced.json"])
    assert recheck(failing_on(exp=SEGFAULT))[0] == 1
    assert night(failing_on(exp=SEGFAULT), build="second", count=1).exit_code == 1
    assert open_titles() == ["codegen: The compiler died of SIGSEGV for `exp`"]


def test_a_night_that_checks_nothing_is_not_green_because_earlier_nights_did():
    assert night(passing).exit_code == 0
    blind = night(lambda _: Outcome(Verdict.INCONCLUSIVE, "unknown instruction"), build="second")
    assert blind.exit_code == 3 and "12 cases could not be checked: unknown instruction" in blind.output


def test_a_flaky_finding_can_be_filed_so_that_its_job_turns_green():
    marker = Path("failed once").absolute()

    def fails_once(_program):
        is_first = not marker.exists()
        marker.touch()
        return DIED if is_first else PASS

    assert night(fails_once).exit_code == 1 and open_titles()[0].startswith("Flaky")
    assert fuzzgen(passing, "known", "campaign").exit_code == 0
    assert night(passing, build="second").exit_code == 0


def test_filing_a_finding_again_keeps_what_a_person_wrote():
    night(SIN_BUG)
    fuzzgen(passing, "known", "campaign")
    file = json.loads(LOCAL_FILE.read_text())
    file["entries"][0] |= {"title": "My title", "evidence": "My evidence"}
    LOCAL_FILE.write_text(json.dumps(file))
    assert fuzzgen(passing, "known", "campaign").exit_code == 0
    (entry,) = load_known("pl").entries
    assert (entry.title, entry.evidence, entry.causes(WRONG.failure)) == ("My title", "My evidence", True)
    assert entry.present_in(chain("abs", "sin").facts) and not entry.present_in(program_with("slice").facts)


def file_each(folders):
    for folder in folders:
        assert CliRunner().invoke(main, ["known", str(folder)]).exit_code == 0


def test_two_commands_that_file_findings_at_once_lose_none():
    evidence = triaged(chain("sin"), SIN_BUG)
    folders = [Path(f"finding{number}") for number in range(40)]
    for folder in folders:
        write_finding(folder, replace(evidence, outcome=replace(WRONG, symptom=folder.name)), COMPILER)
    commands = [multiprocessing.get_context("fork").Process(target=file_each, args=(folders[n::2],)) for n in (0, 1)]
    for step in ("start", "join"):
        for command in commands:
            getattr(command, step)()
    assert len(read_entries(LOCAL_FILE)) == 40


@pytest.mark.parametrize(("verdict_of", "enabled"), [(SIN_BUG, True), (passing, False), (failing_on(sin=DIED), False)])
def test_an_entry_whose_own_failure_is_gone_can_be_turned_off(verdict_of, enabled):
    night(SIN_BUG)
    fuzzgen(passing, "known", "campaign")
    assert fuzzgen(verdict_of, "known", "--turn-off-fixed").exit_code == 0
    assert bool(load_known("pl").entries) is enabled


@pytest.mark.parametrize("error", [SystemExit(2), RuntimeError("the import fails"), NothingMeasured("no compiler")])
def test_under_bisect_no_error_reads_as_a_bad_commit(tmp_path, error):
    night(SIN_BUG)
    assert recheck(Mock(side_effect=error), "campaign", "--bisect")[0] == 125
    assert recheck(passing, tmp_path / "missing")[0] == 2
    assert recheck(passing, tmp_path / "missing", "--bisect")[0] == 125


def test_a_failure_that_waits_fails_the_run_and_is_reduced_by_the_next_whatever_its_seed(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Fuzz, "_triage", Mock(side_effect=KeyboardInterrupt))
        assert night(SIN_BUG).exit_code == 130
    stopped = campaign()
    assert not stopped.findings and len(list(Path("campaign/set_aside").iterdir())) == len(stopped.state.waiting) > 0
    assert RunVerdict(stopped, load_known("pl")).reasons
    Path("small.yaml").write_text(CONFIG.replace("sin, cos, ", ""))
    assert night(SIN_BUG, "--seed", 9, count=1).exit_code == 1
    assert len(campaign().findings) == 1 and not list(Path("campaign/set_aside").iterdir())


def test_a_failure_whose_waiting_program_was_deleted_is_still_counted(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Fuzz, "_triage", Mock(side_effect=KeyboardInterrupt))
        night(SIN_BUG)
    deleted = [path.unlink() for path in Path("campaign/set_aside").iterdir()]
    assert f"{len(deleted)} failures were set aside, but their programs are not there" in night(passing, count=1).output


def test_the_last_lines_and_the_report_count_the_programs_that_each_pass_changed():
    done = night(lambda _: replace(PASS, passes={"Busy": True, "Idle": False}), count=3)
    assert "changed: Busy=3\nPasses that changed no program: Idle" in done.output
    assert '"chip never">Idle' in write_report(campaign()).read_text(encoding="utf-8")


def test_a_second_campaign_on_the_folder_is_refused():
    with campaign_folder(Path("campaign"), Settings(target="pl", config="", no_known=False)):
        refused = night(passing)
    assert refused.exit_code == 2 and "another campaign is running" in refused.output


def test_another_seed_starts_another_run_but_no_known_needs_another_folder():
    outputs = [night(passing, *words, count=2).output for words in ([], [], ["--seed", 5])]
    assert campaign().state.done == 4 and ["Run 2 of this campaign" in each for each in outputs] == [False, False, True]
    refused = night(passing, "--no-known")
    assert refused.exit_code == 2 and "another --no-known" in refused.output


def test_a_fault_of_our_own_in_triage_is_a_finding_that_does_not_end_the_campaign(monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.worker.triage", Mock(side_effect=KeyError("ours")))
    assert night(SIN_BUG).exit_code == 1
    assert (open_titles(), campaign().state.done) == (["An error of fuzzgen's own: KeyError: 'ours'"], 12)


def test_a_case_that_cannot_be_generated_keeps_its_reason(monkeypatch):
    monkeypatch.setattr("fuzzgen.campaign.sources.generate", Mock(side_effect=KeyError("no such tile")))
    done = night(passing, count=3)
    assert done.exit_code == 3 and "3 cases could not be generated" in done.output and "no such tile" in done.output


def test_a_time_that_cannot_be_read_is_bad_usage():
    assert CliRunner().invoke(main, ["fuzz", "--time", "soon"]).exit_code == 2


def run(marker, count=30, open_pool=None, check=AlwaysRight, show=lambda: None):
    source = KillsItsWorkerOnce(Config((Entry(name="t", shape=(8, 8), num_kernels=1, num_ops_range=1),)), "pl", marker)
    with campaign_folder(Path("campaign"), Settings(target="pl", config="", no_known=True)) as folder:
        schedule = Fuzz(source, check("pl", Options()), Budget(None, count), folder)
        schedule.show = show
        try:
            Loop(schedule).run(open_pool or partial(on_this_machine, 1))
        finally:
            folder.save()
    return folder


def numbers_run(marker):
    return set(map(int, marker.with_suffix(".log").read_text().split()))


class AnotherBuild(AlwaysRight):
    def identify(self):
        return Compiler("0", Build(fingerprint="other"))


def test_a_worker_with_another_build_stops_the_run(tmp_path):
    with pytest.raises(NothingMeasured, match="a worker has pypto 0, build first"):
        run(tmp_path / "killed", check=AnotherBuild)


def test_a_full_disk_stops_it_with_a_message_and_loses_no_case(tmp_path, monkeypatch):
    marker = tmp_path / "killed"
    marker.touch()
    run(marker, count=5)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr("pathlib.Path.write_bytes", Mock(side_effect=OSError(28, "No space left on device")))
        run(marker)
    assert campaign().state.done == 5
    assert run(marker).state.done == 30


def test_a_killed_local_worker_costs_no_case(tmp_path):
    marker = tmp_path / "killed"
    assert run(marker).state.done == 30 and marker.exists() and numbers_run(marker) == set(range(30))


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
        folder = run(marker, open_pool=partial(on_cluster, cluster.scheduler_address))
    assert marker.exists() and numbers_run(marker) == set(range(30)) and folder.state.done == 30


def test_a_scheduler_with_another_fuzzgen_or_one_that_is_lost_measures_nothing(tmp_path, monkeypatch):
    marker = tmp_path / "killed"
    marker.touch()
    with local_cluster(tmp_path, n_workers=1) as cluster:
        open_pool = partial(on_cluster, cluster.scheduler_address)
        with monkeypatch.context() as patch, pytest.raises(NothingMeasured, match="Install fuzzgen 99 there"):
            patch.setattr("fuzzgen.campaign.pools.__version__", "99")
            run(marker, open_pool=open_pool)
        with pytest.raises(NothingMeasured):
            run(marker, 10**6, open_pool, show=lambda: marker.with_suffix(".log").exists() and cluster.close())
    state = campaign().state
    assert state.done + len(state.pending) == state.issued > 0
