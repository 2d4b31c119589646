"""`pytest --fuzz-emulate`: a wrong launch fails its test, and one that cannot be run or checked skips it."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from fuzzgen.emulator.errors import EmulatorError, Malformed, Unsupported
from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.registry import installed

if TYPE_CHECKING:
    from fuzzgen.run.scripts.judging import Judge, Tally

_LAUNCHES = "fuzzgen_launches"
"""An attribute of a test's report. xdist sends it to the controlling process with the rest."""


def emulated_tests() -> "EmulatedTests":
    """The imports wait until the compiler is known, since each loads its own."""
    target = installed()
    if target is None:
        raise pytest.UsageError("--fuzz-emulate needs a compiler, and no pypto is installed. See `fuzzgen doctor`.")
    if target.name == "cann":
        from fuzzgen.run.scripts.cann_kernels import KernelJudge

        try:
            kernels = KernelJudge()
        except NothingMeasured as error:
            raise pytest.UsageError(f"--fuzz-emulate: {error}") from None
        return EmulatedTests(kernels, kernels.errors)
    from fuzzgen.run.scripts.launches import LaunchJudge
    from fuzzgen.targets.pl.capturing.device import MockDevice
    from fuzzgen.targets.pl.capturing.install import install

    judge = LaunchJudge()
    device = MockDevice(judge)
    install(device)
    return EmulatedTests(judge, device.errors)


class EmulatedTests:
    def __init__(self, judge: "Judge", errors: "list[Unsupported | Malformed]") -> None:
        """`errors` gets one for each launch that cannot be run."""
        self.judge, self._errors = judge, errors
        judge.comparisons.watch()
        self.last_tally = judge.tally
        """Of the report that was made last."""
        self._skipped = False
        self._checked = False

    def pytest_report_header(self) -> str:
        return "fuzzgen: PyPTO programs run on the emulator, not on a device"

    def pytest_plugin_registered(self, plugin: object) -> None:
        # A conftest of PyPTO's system tests calls this, and skips them all if there is no /dev/davinci*.
        if hasattr(plugin, "is_hardware_available"):
            plugin.is_hardware_available = lambda: True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.when == "setup" and call.excinfo is None and not self._errors:
            # The test has yet to check what its fixtures launched.
            return (yield)
        fails = call.excinfo is not None and not isinstance(call.excinfo.value, pytest.skip.Exception)
        self.judge.own_checks.end_copy(fails)
        blame = self._blame_for(call.excinfo.value) if fails and call.excinfo else None
        tally = self.last_tally = self.judge.take_tally()
        # The outcome is changed before pytest makes the report, so that an `xfail` mark still applies.
        if outcome := self._outcome(tally, call.excinfo):
            call.excinfo = _raised(outcome)
        report = yield
        setattr(report, _LAUNCHES, tally.launches)
        if report.failed and (notes := [*filter(None, [blame]), *tally.notes]):
            report.sections.append(("fuzzgen", "\n".join(notes)))
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._skipped |= report.skipped

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_skipped = report.skipped and not hasattr(report, "wasxfail")
        self._skipped |= is_skipped
        self._checked |= bool(getattr(report, _LAUNCHES, 0)) and not is_skipped

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.judge.own_checks.end_copy(failed=False)
        config = session.config
        if hasattr(config, "workerinput") or config.option.collectonly:
            self._skipped = False
        if self._checked_nothing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = NothingMeasured.exit_status

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._checked_nothing:
            terminalreporter.write_line("fuzzgen: no test checked a program on the emulator. -rs shows why.", red=True)

    @property
    def _checked_nothing(self) -> bool:
        return self._skipped and not self._checked

    def _blame_for(self, error: BaseException) -> str:
        """It is for a test that fails by its own checks."""
        tally = self.judge.tally
        if not tally.launches or tally.failure is not None or self._errors:
            return ""
        blame = self.judge.blame_for(error)
        return f"{blame.story()}\nsource line: {blame.line}" if blame.line else blame.story()

    def _outcome(self, tally: "Tally", own: pytest.ExceptionInfo[BaseException] | None) -> BaseException | None:
        """Returns what the test is to raise in the place of `own`. None leaves its result as it is."""
        errors: list[EmulatorError] = [*self._errors]
        self._errors.clear()
        # A shared fixture runs once, and raises its error again for each later test.
        if own is not None and isinstance(own.value, EmulatorError):
            errors.append(own.value)
        failures = [tally.failure.story()] if tally.failure else []
        failures += [str(error) for error in errors if not isinstance(error, Unsupported)]
        if failures:
            return pytest.fail.Exception(f"fuzzgen's emulator: {failures[0]}", pytrace=False)
        if errors:
            reason = str(errors[0]).splitlines()[0]
        elif tally.unchecked and own is None:
            reason = " ".join(tally.unchecked.outcome.message.splitlines())
        else:
            return None
        return pytest.skip.Exception(f"fuzzgen's emulator: {reason}", _use_item_location=True)


def _raised(outcome: BaseException) -> pytest.ExceptionInfo[BaseException]:
    try:
        raise outcome
    except BaseException:
        return pytest.ExceptionInfo.from_current()
