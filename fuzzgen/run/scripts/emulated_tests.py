"""`pytest --fuzz-emulate`: a wrong launch fails its test, and one that cannot be run or checked skips it."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from fuzzgen.emulator.errors import EmulatorError, Unsupported
from fuzzgen.errors import NothingMeasured

if TYPE_CHECKING:
    from fuzzgen.run.scripts.launches import LaunchJudge, Tally
    from fuzzgen.targets.pl.capturing.device import MockDevice

_LAUNCHES = "fuzzgen_launches"
"""An attribute of a test's report. xdist sends it to the controlling process with the rest."""


def emulated_tests() -> "EmulatedTests":
    try:
        import pypto.language  # noqa: F401
    except ImportError as error:
        raise pytest.UsageError(
            f"--fuzz-emulate needs the pl compiler, github.com/hw-native-sys/pypto, which does not load ({error}). "
            "The emulator cannot run programs for the pypto of PyPI, which is the cann target."
        ) from None
    from fuzzgen.run.scripts.launches import LaunchJudge
    from fuzzgen.targets.pl.capturing.device import MockDevice
    from fuzzgen.targets.pl.capturing.install import install

    judge = LaunchJudge()
    device = MockDevice(judge)
    install(device)
    return EmulatedTests(device, judge)


class EmulatedTests:
    def __init__(self, device: "MockDevice", judge: "LaunchJudge") -> None:
        self.device, self.judge = device, judge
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
        if call.when == "setup" and call.excinfo is None and not self.device.errors:
            # The test has yet to check what its fixtures launched.
            return (yield)
        fails = call.excinfo is not None and not isinstance(call.excinfo.value, pytest.skip.Exception)
        self.judge.own_checks.end_copy(fails)
        tally = self.last_tally = self.judge.take_tally()
        # The outcome is changed before pytest makes the report, so that an `xfail` mark still applies.
        if outcome := self._outcome(tally, call.excinfo):
            call.excinfo = _raised(outcome)
        report = yield
        setattr(report, _LAUNCHES, tally.launches)
        if report.failed and tally.notes:
            report.sections.append(("fuzzgen", "\n".join(tally.notes)))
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

    def _outcome(self, tally: "Tally", own: pytest.ExceptionInfo[BaseException] | None) -> BaseException | None:
        """Returns what the test is to raise in the place of `own`. None leaves its result as it is."""
        errors: list[EmulatorError] = [*self.device.errors]
        self.device.errors.clear()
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
