"""What is lost, and what still works, on copies of the wheel that are altered as a later release might be."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fuzzgen.targets.cann.running import build, survey
from fuzzgen.targets.cann.running.cycles import MODELLED_CYCLES
from fuzzgen.targets.cann.running.survey import CYCLES, DEVICE_CODE, FIRST_BAD_PASS, SPEED, Survey
from fuzzgen.targets.cann.running.wheel import Hooks
from fuzzgen.targets.driver import VALUES, Failure, Verdict
from fuzzgen.targets.registry import package_folders
from tests.targets.cann import test_driver
from tests.targets.cann.test_driver import X, oversized, two_constants, unary

pytestmark = test_driver.pytestmark

DOUBLE = unary("o[:] = x + x", 2 * X)
TAKE_STEPS = """
import multiprocessing, pickle, sys, tempfile
from concurrent.futures import ProcessPoolExecutor
from tests.targets.cann.test_driver import DRIVER, take_step
DRIVER.prepare()
results = []
for step, program in pickle.load(sys.stdin.buffer):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        results.append(child.submit(take_step, step, program, tempfile.mkdtemp(dir=".")).result())
open("results", "wb").write(pickle.dumps([dict(DRIVER.lost), *results]))
"""
TRY_TAP_ON_EACH = """
import pickle, sys
from fuzzgen.targets.cann.running import build
from fuzzgen.targets.cann.running import survey
survey.import_torch()
results = []
for site in pickle.load(sys.stdin.buffer):
    sys.path.insert(0, site)
    surveyor = survey._Surveyor(build.ensure_built())
    surveyor._try_tap()
    results.append(surveyor._lost)
open("results", "wb").write(pickle.dumps(results))
"""


def run_script(script, request, folder, *sites):
    """In a process that has not imported the real wheel."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([*sites, str(Path(__file__).parents[3])])}
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(request), cwd=folder, env=environment, check=True)
    return pickle.loads((folder / "results").read_bytes())


class AlteredWheel:
    def __init__(self, folder):
        self.folder = folder
        self.package = Path(shutil.copytree(package_folders()[0], folder / "site/pypto"))

    def rename(self, old, new, files="*.py"):
        found = [file for file in self.package.rglob(files) if old.encode() in file.read_bytes()]
        assert found
        for file in found:
            file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))

    def rename_symbol(self, old):
        """To a name with the same GNU hash, so that the wheel's own calls still find it."""
        self.rename(old, old[:-2] + chr(ord(old[-2]) + 1) + chr(ord(old[-1]) - 33), "*.so")

    def take(self, *steps):
        """The lost abilities, then the result or the `Failure` of each step."""
        results = run_script(TAKE_STEPS, steps, self.folder, str(self.package.parent))
        return [Failure(**each) if isinstance(each, dict) and "verdict" in each else each for each in results]


@pytest.fixture
def wheel(tmp_path):
    return AlteredWheel(tmp_path)


def test_the_released_wheel_loses_nothing():
    found = survey.surveyed(build.ensure_built())
    assert found.lost == {}
    assert found.hooks.shortcuts and found.hooks.last_pass == "CodegenPreproc"


def test_without_values_a_case_is_inconclusive_and_gets_every_other_check(wheel):
    wheel.rename("build_and_load_calculator", "load_calculator")
    lost, right, crash, location, code, cycles = wheel.take(
        ("execute", DOUBLE),
        ("execute", oversized(128)),
        ("locate", oversized(128)),
        ("code", DOUBLE),
        ("measure", DOUBLE),
    )
    assert list(lost) == [VALUES]
    assert right.verdict is Verdict.INCONCLUSIVE and "build_and_load_calculator" in right.message
    assert (crash.verdict, crash.stage, location.stage) == (Verdict.CRASH, "OoOSchedule", "OoOSchedule")
    assert code.digest and cycles[MODELLED_CYCLES][0] > 0


def test_without_the_tap_a_failing_pass_is_still_told_from_a_refusal(wheel):
    wheel.rename_symbol("tile_fwk4Pass3Run")
    lost, right, crash, refusal, location = wheel.take(
        ("execute", DOUBLE),
        ("execute", oversized(128)),
        ("execute", unary("o[:] = x + x[0:8, :]")),
        ("locate", oversized(128)),
    )
    assert list(lost) == [VALUES, FIRST_BAD_PASS]
    assert (right.verdict, refusal.verdict, location) == (Verdict.INCONCLUSIVE, Verdict.REJECTED, None)
    assert (crash.verdict, crash.symptom) == (Verdict.CRASH, "OoOSchedule: Alloc tensor size exceeds MEM_UB size")


def test_values_outlive_new_private_names_and_the_loss_of_the_back_end(wheel):
    for name in ("BuildOnlineManager", "_setup_verify_data", "_run_with_cpu"):
        wheel.rename(name, f"{name}_new")
    wheel.rename("kernel_aicore", "kernel_vector", "*.so")
    wheel.rename("swim.json", "lane.json", "*.so")
    wheel.rename_symbol("17CompileSourceCode")
    miscompiled = two_constants(3e-7)
    lost, right, wrong, full_checks, code, cycles = wheel.take(
        ("execute", DOUBLE), ("execute", miscompiled), ("full_checks", DOUBLE), ("code", DOUBLE), ("measure", DOUBLE)
    )
    assert set(lost) == {SPEED, DEVICE_CODE, CYCLES}
    assert DOUBLE.wrong(right.tensors) == [] and miscompiled.wrong(wrong.tensors)
    assert (full_checks, code.verdict, cycles.verdict) == (None, Verdict.INCONCLUSIVE, Verdict.INCONCLUSIVE)


def test_each_thing_that_the_replay_needs_is_named_when_it_is_gone(tmp_path):
    alterations = {
        "does not call `VerifyResult`": lambda wheel: wheel.rename_symbol("12FlowVerifier12VerifyResult"),
        "does not export": lambda wheel: wheel.rename_symbol("CopyWithLinkRelationship"),
        "no `pypto_impl.CopyToHost`": lambda wheel: wheel.rename("CopyToHost\0", "CopyToMain\0", "pypto_impl*.so"),
        "`view_buffer` was not found": lambda wheel: wheel.rename("pypto_impl.CopyToHost(", "slice("),
        "no source of the interpreter's calculator": lambda wheel: shutil.rmtree(wheel.package / "lib/calculator"),
    }
    wheels = [AlteredWheel(tmp_path / str(number)) for number in range(len(alterations))]
    for wheel, alter in zip(wheels, alterations.values(), strict=True):
        alter(wheel)
    results = run_script(TRY_TAP_ON_EACH, [str(wheel.package.parent) for wheel in wheels], tmp_path)
    for lost, reason in zip(results, alterations, strict=True):
        assert list(lost) == [VALUES] and reason in lost[VALUES]


def test_a_back_end_that_always_fails_is_a_crash_and_no_lost_ability(wheel):
    wheel.rename("pypto_impl.CostModelRunOnceDataFromHost(", "pypto_impl.CostModelRunOnceDataFromHost(None, ")
    lost, cycles = wheel.take(("measure", DOUBLE))
    assert CYCLES not in lost
    assert (cycles.verdict, cycles.stage) == (Verdict.CRASH, "cost model")


@pytest.mark.parametrize(("lasting", "surveys"), [(True, 1), (False, 2)])
def test_a_survey_is_kept_unless_the_machine_may_have_spoilt_it(monkeypatch, tmp_path, lasting, surveys):
    taken = []
    monkeypatch.setattr(survey, "_survey_in_fresh_process", lambda _: taken.append(1) or Survey(Hooks(), {}, lasting))
    for _ in range(2):
        survey.surveyed(build.Libraries(tmp_path / "calculator.so", tmp_path / "support"))
    assert len(taken) == surveys


def test_a_damaged_survey_is_taken_again(monkeypatch, tmp_path):
    libraries = build.Libraries(tmp_path / "calculator.so", tmp_path / "support")
    monkeypatch.setattr(survey, "_survey_in_fresh_process", lambda _: Survey(Hooks(tap=True), {}))
    survey.surveyed(libraries)
    [file] = tmp_path.glob("survey-*")
    file.write_bytes(file.read_bytes()[:20])
    assert survey.surveyed(libraries).hooks.tap and json.loads(file.read_bytes())
