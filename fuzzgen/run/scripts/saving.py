"""The child-process side of capturing.py: runs one file, judges it, and saves each program that it launches."""

import hashlib
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from fuzzgen.errors import InputError
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.reference import Reference, Tolerance
from fuzzgen.run.scripts.captured import Captured, write_captured
from fuzzgen.run.scripts.emulated_tests import EmulatedTests
from fuzzgen.run.scripts.launches import LaunchJudge
from fuzzgen.run.scripts.printing import captured_from
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.run.scripts.running import enter, run_tests
from fuzzgen.run.scripts.tolerances import differs, finite_sizes
from fuzzgen.run.scripts.verdicts import judge_file
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.device import Launch, MockDevice
from fuzzgen.targets.pl.capturing.install import install
from fuzzgen.targets.pl.interpreter.values import Array, is_float
from fuzzgen.targets.tensors import tensors_of

MOST_SECONDS = 3.0
"""Of emulation. A campaign would get through too few variants of a slower program."""
MOST_BYTES = 64 << 20
_MATMULS = ("matmul", "gemv")
_MATMUL_TOLERANCE = 0.01
_MESSAGE_LINES = 25


@dataclass
class Saved:
    left_out: list[str] = field(default_factory=list)
    """Why programs were left out."""
    failures: list[tuple[str, Checked]] = field(default_factory=list)
    """Each with the name of its test. That of a script is empty."""
    can_be_kept: bool = True
    """False if the file did not get as far as a program. The cause may then lie outside the files that it read."""


class _Saver:
    """Saves each program at once, in a hidden folder, and takes it back if its script or test then fails."""

    def __init__(self, folder: Path) -> None:
        self.saved = Saved()
        self.launches = 0
        self._folder = folder
        self._pending: list[Path] = []

    def __call__(self, launch: Launch) -> None:
        self.launches += 1
        if launch.faults:
            self.saved.left_out.append("it has a fault, which `fuzzgen check` shows")
            return
        is_small = sum(getattr(each, "nbytes", 0) for each in launch.staged.arguments.values()) <= MOST_BYTES
        if launch.seconds > MOST_SECONDS or not is_small:
            self.saved.left_out.append(f"it takes more than {MOST_SECONDS:g} s or {MOST_BYTES >> 20} MiB")
        elif captured := captured_from(launch):
            self._save(launch, captured)
        else:
            self.saved.left_out.append("its source or its arguments could not be kept")

    def settle(self, test: str, failure: Checked | None, is_expected: bool = False) -> None:
        """Ends a test, or the script. A test that is marked `xfail` gives neither a program nor a failure."""
        if is_expected and self._pending:
            self.saved.left_out.append("its test is marked xfail")
        elif failure is not None and failure.outcome.verdict not in FAILING:
            self.saved.left_out.append(f"fuzzgen could not check it ({failure.outcome.symptom})")
        elif failure is not None and not is_expected:
            self.saved.failures.append((test, failure))
        if failure is not None or is_expected:
            for folder in self._pending:
                shutil.rmtree(folder)
        self._pending.clear()

    def _save(self, launch: Launch, captured: Captured) -> None:
        before, after = tensors_of(captured.arguments), launch.after
        identity = f"{captured.source}{[values.shape for values in before.values()]}"
        folder = self._folder / f".{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        if folder.exists():
            return
        expected = {name: values for name, values in after.items() if name in launch.writable}
        has_matmul = any(word in captured.source for word in _MATMULS)
        tolerances = {name: _matmul_tolerance(before[name], after[name]) if has_matmul else 0.0 for name in expected}
        write_captured(folder, replace(captured, reference=Reference(expected, tolerances)))
        self._pending.append(folder)


class _SavingTests(EmulatedTests):
    def __init__(self, saver: _Saver) -> None:
        judge = LaunchJudge(trusts_own_checks=True)

        def launched(launch: Launch) -> None:
            judge(launch)
            saver(launch)

        self.device = MockDevice(launched, ignores_profiling=True)
        super().__init__(judge, self.device.errors)
        self._saver = saver

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._saver.saved.can_be_kept = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup" and report.passed:
            return
        failure = self.last_tally.failure
        if report.failed and failure is None and (self.last_tally.launches or self.device.unfinished):
            message = "\n".join([*report.longreprtext.splitlines()[-_MESSAGE_LINES:], *self.last_tally.notes])
            failure = Checked(Outcome(Verdict.MISMATCH, "the test fails", message))
        self.device.unfinished = None
        self._saver.settle(report.nodeid.partition("::")[2], failure, is_expected=hasattr(report, "wasxfail"))


def run_and_save(path: Path, folder: Path) -> Saved:
    saver = _Saver(folder)
    if path.name.startswith("test_"):
        tests = _SavingTests(saver)
        enter(path)
        install(tests.device)
        last_line = run_tests(path, [tests]).last_lines.rpartition("\n")[2]
        reason = f"{path.name} launches no program that the emulator can run. It ends with: {last_line}"
    elif isinstance(checked := judge_file(CheckRequest(path, trust_script=True), saver), InputError):
        saver.saved.can_be_kept = False
        reason = str(checked).replace(str(path), path.name).replace("\n", " ")[-300:]
    else:
        saver.settle("", checked if checked.outcome.verdict in {*FAILING, Verdict.ERROR} else None)
        reason = "the emulator cannot run it: " + checked.outcome.message.partition("\n")[0]
    if not saver.launches and not saver.saved.failures:
        saver.saved.left_out.append(reason)
    return saver.saved


def _matmul_tolerance(before: Array, after: Array) -> Tolerance:
    """The compiler may split a matmul in another way, which changes its rounding and that of what follows."""
    if not is_float(after.dtype):
        return 1.0
    return _MATMUL_TOLERANCE * float(finite_sizes(after[differs(before, after)]).max(initial=0))
