"""A generated module as a pytest file with one test."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest

from fuzzgen.errors import INTERRUPTED, FuzzgenError, InputError
from fuzzgen.generate.emit.module import Module, read_module
from fuzzgen.generate.losses import loss_report
from fuzzgen.run.devices import parse_devices, require_a_device_each
from fuzzgen.run.other_python import OtherPython
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.plugin import PROPERTY, STOP_PROPERTY
from fuzzgen.run.runner import Options, Runner, runner_for
from fuzzgen.run.suite.modules import Suppress, check_module
from fuzzgen.run.suite.results import Results
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import installed_build
from fuzzgen.targets.registry import TARGETS, installed, installed_version, require_installed
from fuzzgen.targets.target import Target
from fuzzgen.triage.attribution import suppressed
from fuzzgen.triage.known.files import load_known

_known = cache(load_known)
_RUNNERS = pytest.StashKey[dict[str, Runner | OtherPython]]()


class GeneratedFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield GeneratedTest.from_parent(self, name=self.path.stem)


class GeneratedTest(pytest.Item):
    _outcome: Outcome

    def setup(self) -> None:
        """The case runs here, because only what fails in a set-up is an error to pytest."""
        try:
            module = read_module(self.path)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        try:
            self._outcome = self._check(module)
        except FuzzgenError as error:
            self._stop(error)
        self.user_properties.append((PROPERTY, [module.name, module.target.name, self._outcome.to_json()]))
        if self._outcome.verdict is Verdict.ERROR:
            pytest.fail(self._outcome.story(), pytrace=False)

    def _check(self, module: Module) -> Outcome:
        given = self.config.option
        timeout = given.fuzz_timeout or Options.timeout
        devices = parse_devices(given.fuzz_device)
        options = Options(timeout, not given.fuzz_no_latency, platform=given.fuzz_platform, devices=devices)
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        # The first use may build for a minute or warn, and the user should see that as it happens.
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            runner = self._runner(module.target)
        suppress = partial(suppressed, _known(module.target.name, not given.fuzz_no_known))
        if isinstance(runner, OtherPython):
            return runner.call(_check_file, self.path, options, suppress)
        return check_module(runner, module, options, suppress)

    def _runner(self, target: Target) -> Runner | OtherPython:
        runners = self.config.stash.setdefault(_RUNNERS, {})
        if target.name not in runners:
            runners[target.name] = self._start_runner(target)
        return runners[target.name]

    def _start_runner(self, target: Target) -> Runner | OtherPython:
        """A runner must be the first to import the compiler in its process, and the only one to use it there."""
        require_installed(target)
        has_other_tests = not all(isinstance(item, GeneratedTest) for item in self.session.items)
        came_too_late = "pypto" in sys.modules and not target.driver().compiles_many
        if not has_other_tests and not came_too_late:
            return runner_for(target.name)
        other = OtherPython(sys.executable, target.name, extra={"PYTHONPATH": os.pathsep.join(sys.path)})
        self.config.add_cleanup(other.close)
        return other

    def _stop(self, error: FuzzgenError) -> None:
        """What is wrong holds for every case, so it is said once."""
        message = f"fuzzgen: {error}"
        if hasattr(self.config, "workerinput"):
            self.user_properties.append((STOP_PROPERTY, error.exit_status))
            self.session.shouldfail = message
            pytest.skip("the run was stopped")
        pytest.exit(message, error.exit_status)

    def runtest(self) -> None:
        outcome = self._outcome
        if outcome.verdict is Verdict.KNOWN:
            pytest.xfail(f"known bug {outcome.known}")
        if outcome.verdict is Verdict.INCONCLUSIVE:
            pytest.skip(f"inconclusive: {outcome.message or outcome.symptom}")
        if outcome.verdict in FAILING:
            pytest.fail(outcome.story(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _check_file(runner: Runner, path: Path, options: Options, suppress: Suppress) -> Outcome:
    return check_module(runner, read_module(path), options, suppress)


def check_devices(config: pytest.Config) -> None:
    try:
        devices = parse_devices(config.option.fuzz_device)
        target = installed()
        if target and config.option.fuzz_platform in target.driver().devices:
            require_a_device_each(config.getoption("numprocesses", None) or 1, devices, "--fuzz-device")
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def save(
    session: pytest.Session, records: Mapping[str, tuple[str, str, dict[str, Any]]], is_partial: bool, interrupted: bool
) -> list[str]:
    """Takes each test's case name, target and outcome. Writes the results file, and gives the run's last lines."""
    outcomes: dict[str, Outcome] = {}
    for test, (name, _, outcome) in sorted(records.items()):
        outcomes[test.partition("::")[0] if name in outcomes else name] = Outcome.from_json(outcome)
    _, target, _ = next(iter(records.values()))
    results = Results(outcomes, target, installed_version(), installed_build(), is_partial)
    try:
        *passes, last_line = results.save(session.config.option.fuzz_results)
    except InputError as error:
        session.exitstatus = error.exit_status
        return [f"fuzzgen: {error}"]
    session.exitstatus = INTERRUPTED if interrupted else session.exitstatus or results.exit_status
    return [*passes, *loss_report(TARGETS[target], dialect_of(target)), f"fuzzgen: {last_line}"]
