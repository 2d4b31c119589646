"""`pytest --fuzz-emulate`: a fault of the emulator fails the test, and something unsupported skips it."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from fuzzgen.emulator.errors import EmulatorError, Unsupported

if TYPE_CHECKING:
    from fuzzgen.targets.pl.mock.device import MockDevice


def emulated_tests() -> "EmulatedTests":
    try:
        import pypto.language  # noqa: F401
    except ImportError as error:
        raise pytest.UsageError(
            f"--fuzz-emulate needs the pl compiler, github.com/hw-native-sys/pypto, which does not load ({error}). "
            "The emulator cannot run programs for the pypto of PyPI, which is the cann target."
        ) from None
    from fuzzgen.targets.pl.mock.device import MockDevice
    from fuzzgen.targets.pl.mock.install import install

    device = MockDevice()
    install(device)
    return EmulatedTests(device)


class EmulatedTests:
    def __init__(self, device: "MockDevice") -> None:
        self.device = device

    def pytest_report_header(self) -> str:
        return "fuzzgen: PyPTO programs run on the emulator, not on a device"

    def pytest_plugin_registered(self, plugin: object) -> None:
        # A conftest of PyPTO's system tests calls this, and skips them all if there is no /dev/davinci*.
        if hasattr(plugin, "is_hardware_available"):
            plugin.is_hardware_available = lambda: True

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        messages = self.device.warnings()
        self.device.not_copied_in.clear()
        for message in messages:
            item.warn(pytest.PytestWarning(message))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        errors, self.device.errors = self.device.errors, []
        # A shared fixture runs once, and raises its error again for each later test.
        if call.excinfo is not None and isinstance(call.excinfo.value, EmulatorError):
            errors.append(call.excinfo.value)
        faults = [error for error in errors if not isinstance(error, Unsupported)]
        # The outcome is changed before pytest makes the report, so that an `xfail` mark still applies.
        if faults:
            call.excinfo = _raised(pytest.fail.Exception(f"fuzzgen's emulator: {faults[0]}", pytrace=False))
        elif errors:
            reason = str(errors[0]).splitlines()[0]
            call.excinfo = _raised(pytest.skip.Exception(f"fuzzgen's emulator: {reason}", _use_item_location=True))
        return (yield)


def _raised(outcome: BaseException) -> pytest.ExceptionInfo[BaseException]:
    try:
        raise outcome
    except BaseException:
        return pytest.ExceptionInfo.from_current()
