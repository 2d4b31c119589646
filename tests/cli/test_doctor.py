import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from fuzzgen.cli import doctor, main
from fuzzgen.doctor import checks, installation
from fuzzgen.doctor.ops import OpProbe
from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.targets.cann.running import build
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS, installed
from fuzzgen.triage import rechecking
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.known.files import LOCAL_FILE, local_entries, read_entries
from tests.dialects import dialect

PL = TARGETS["pl"]
OUTCOMES = {
    "add": Outcome(Verdict.PASS),
    "sub": Outcome(Verdict.REJECTED, "refused", "there is no sub"),
    "mul": Outcome(Verdict.CRASH, "died"),
    "div": Outcome(Verdict.KNOWN, "refused", known="old-div"),
    "maximum": Outcome(Verdict.INCONCLUSIVE, "not modelled"),
}


@pytest.fixture(autouse=True)
def mock_compiler(tmp_path, monkeypatch):
    def check(job, options):
        op = job.name.rpartition("_")[0]
        return Outcome(Verdict.CRASH, "round trip") if op == "minimum" and options.full_checks else OUTCOMES[op]

    runner = SimpleNamespace(target=PL, check=check, dialect=Dialect(PL.language), lost_abilities={})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(doctor, "installed", lambda: PL)
    for module in (doctor, checks, rechecking):
        monkeypatch.setattr(module, "runner_for", lambda _: runner)
    # It would import the installed compiler, which is not the one that these tests pretend to have.
    monkeypatch.setattr(doctor, "lacking_ops", lambda *_: [])
    monkeypatch.setattr(checks, "all_probes", lambda *_: [])
    monkeypatch.setattr(checks, "all_entries", lambda _: [])
    return runner


def run(*arguments):
    return CliRunner().invoke(main, ["doctor", "-j1", *arguments])


def listed(result, state):
    section = result.output.partition(f"\n{state.value}: ")[2].partition("\n\n")[0]
    return [line.strip() for line in section.splitlines()[1:]]


def test_without_a_compiler_it_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(doctor, "installed", lambda: None)
    result = run()
    assert result.exit_code == 3 and all(each.how_to_install in result.output for each in TARGETS.values())


@pytest.mark.parametrize(("version", "untested"), [(PL.tested, False), ("9.9", True)])
def test_an_untested_version_is_named_as_such(monkeypatch, version, untested):
    monkeypatch.setattr(installation, "installed_version", lambda: version)
    result = run("--quick")
    assert result.exit_code == 0 and ("untested" in result.output) == untested and "self-test" not in result.output


def test_a_missing_tool_means_that_nothing_can_run(monkeypatch):
    monkeypatch.setattr(doctor, "installed", lambda: TARGETS["cann"])
    monkeypatch.setattr(build, "status", lambda: build.Status(Path("cache"), False, ("g++ is not installed.",)))
    result = run("--quick")
    assert result.exit_code == 3 and "g++ is not installed." in result.output and "not built" in result.output


def test_the_assembler_and_devices_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PTOAS_ROOT", str(tmp_path))
    monkeypatch.setattr("fuzzgen.targets.pl.running.machine._DEVICES", tmp_path)
    assert "no ptoas in PTOAS_ROOT" in run("--quick").output
    for name in ("ptoas.sh", "davinci3", "davinci_manager"):
        Path(name).touch(0o755)
    Path("ptoas.sh").write_text("#!/bin/sh\necho ptoas 0.57")
    output = run("--quick").output
    assert f"{tmp_path}/ptoas.sh, ptoas 0.57 (" in output and " davinci3\n" in output


def test_only_an_unexplained_refusal_is_drift(monkeypatch):
    monkeypatch.setattr(checks, "all_probes", lambda *_: [OpProbe(op, "a5", "function") for op in OUTCOMES])
    result = run()
    assert result.exit_code == 1
    assert listed(result, checks.State.DRIFTED) == ["op sub (function, a5): there is no sub"]
    assert listed(result, checks.State.FAILING) == ["op mul (function, a5): crash: died"]
    assert listed(result, checks.State.EXPLAINED) == ["op div (function, a5): old-div"]
    assert listed(result, checks.State.UNCHECKED) == ["op maximum (function, a5): inconclusive: not modelled"]


@pytest.mark.parametrize(("off", "state", "status"), [([], "DRIFTED", 1), (["pl.concat"], "OFF", 0)])
def test_a_name_that_is_gone_fails_the_command_until_it_is_turned_off(mock_compiler, monkeypatch, off, state, status):
    mock_compiler.dialect = dialect(moved={"pl.concat": None}, off=off)
    monkeypatch.setattr(checks, "all_probes", lambda *_: [OpProbe("concat", "a5", "function")])
    result = run()
    assert listed(result, checks.State[state]) == ["op concat (function, a5): it needs pl.concat"]
    assert result.exit_code == status


def test_an_entry_is_fixed_only_if_its_reproducer_passes_every_check(monkeypatch):
    monkeypatch.setattr(checks, "all_entries", lambda _: read_entries(LOCAL_FILE))
    cases = {op: json.loads(to_json(elementwise_probe(PL, op).case)) for op in ("add", "sub", "mul", "minimum")}
    for name, case in {**cases, "beside": "add.json", "lost": "lost.json", "bare": None}.items():
        fields = {"title": "T", "compiler": "0.0", "triggers": [["slice"]], "failures": ["crash"]}
        with local_entries() as entries:
            entries["pl", name] = KnownBug(id=name, target="pl", case=case, **fields)
    Path("add.json").write_text(json.dumps(cases["add"]))
    result = run()
    assert result.exit_code == 0 and f"{checks.State.PRESENT.value}: 2" in result.output
    assert listed(result, checks.State.FIXED) == ["add: T (seen on 0.0)", "beside: T (seen on 0.0)"]
    assert listed(result, checks.State.CHANGED) == ["sub: rejected: refused"]
    assert [line.partition(":")[0] for line in listed(result, checks.State.UNTRIED)] == ["lost", "bare"]


DRIFTING = """
from dataclasses import replace
from fuzzgen.cli import main
from fuzzgen.doctor import checks
from fuzzgen.doctor.ops import op_probes
from fuzzgen.targets.registry import installed

for limits in installed().limits.values():
    for rows in (kernel.ops for kernel in limits.kernels.values()):
        rows["exp"] = replace(rows["exp"], text=rows["exp"].text.replace(".exp(", ".gone("))
every = op_probes(installed())
checks.all_probes = lambda *_: [each for each in every if each.op in ("exp", "abs") and each.style == "function"]
checks.known_files = lambda *_: []
main(["doctor", "-j1"])
"""


@pytest.mark.skipif(installed() is None, reason="needs a compiler")
def test_a_spelling_that_the_real_compiler_lacks_is_drift():
    finished = subprocess.run([sys.executable, "-c", DRIFTING], capture_output=True, text=True)
    drifted = listed(SimpleNamespace(output=finished.stdout), checks.State.DRIFTED)
    assert [line.split()[1] for line in drifted] == ["exp"], finished.stdout + finished.stderr
    assert finished.returncode == 1 and f"{checks.State.TAKEN.value}: 1" in finished.stdout


def test_only_with_strict_does_a_wrong_op_fail_the_command(monkeypatch):
    failing = checks.Result("mul", checks.State.FAILING, "mismatch: wrong values")
    monkeypatch.setattr(doctor, "run_checks", lambda *_: iter([failing]))
    assert (run().exit_code, run("--strict").exit_code) == (0, 1)
