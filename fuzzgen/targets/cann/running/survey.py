"""Finds out, once for each build of the wheel, which of our hooks it takes and what is lost without the others.

Each hook is tried on a small program in a process of its own, since a hook that does not fit can crash it. No trial
judges a computed value: a compiler that gets the program wrong must give a finding, and not lose an ability.
"""

import importlib.util
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cann.running import layout
from fuzzgen.targets.cann.running.build import Libraries, digest_of_files, locked
from fuzzgen.targets.cann.running.cycles import read_cycles
from fuzzgen.targets.cann.running.tap import read_journal
from fuzzgen.targets.cann.running.wheel import OUTPUT, Goal, Hooks, MissingHook, Wheel, import_torch, warm_up
from fuzzgen.targets.driver import VALUES, Failure
from fuzzgen.targets.identity import installed_build

T = TypeVar("T")

FIRST_BAD_PASS = "name the first bad pass"
DEVICE_CODE = "check or compare device code"
CYCLES = "measure modelled cycles"
SPEED = "speed up code generation and the cost model"

_TRIAL_SECONDS = 300
_LOG_TAIL = 1500
_HERE = Path(__file__).parent
_NO_PASSES = "it does not call a form of `Pass::Run` that the tap knows"
_FEWEST_CALLS = {"VerifyResult": 1, "ParseErrorMsg": 1, "CopyWithLinkRelationship": 4 * layout.STEPS}
"""The operands of each step are copied twice before the passes, and twice after each."""


@dataclass(frozen=True)
class Survey:
    hooks: Hooks
    lost: Mapping[str, str]
    """Each ability that is off, with the reason."""
    lasting: bool = True
    """False if a trial may have failed for the machine's sake, so that the next start must try again."""


_SURVEY, _LIBRARIES = TypeAdapter(Survey), TypeAdapter(Libraries)


class _Unfit(Exception):
    """A trial ran to its end, and the wheel does not do what we need."""


class _Failed(_Unfit):
    """A trial's compile raised or died."""


def surveyed(libraries: Libraries) -> Survey:
    """The survey of the installed build, from the cache if it is there. Raises `NothingMeasured`."""
    ours = digest_of_files(
        _HERE / f"{name}.py" for name in ("survey", "layout", "wheel", "tap", "cycles", "device_code")
    )
    calculator = "without" if libraries.why_no_calculator else "with"
    name = f"survey-{installed_build().fingerprint}-{ours}-{libraries.support.name}-{calculator}-calculator.json"
    file = libraries.support.with_name(name)
    if survey := _read(file):
        return survey
    with locked(file.parent):
        survey = _read(file) or _survey_in_fresh_process(libraries)
        if survey.lasting:
            file.write_bytes(_SURVEY.dump_json(survey))
        return survey


def _read(file: Path) -> Survey | None:
    try:
        return _SURVEY.validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None


def _survey_in_fresh_process(libraries: Libraries) -> Survey:
    """This process may have imported the wheel already, and then no hook would bind."""
    with tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch:
        result = Path(scratch, "survey.json")
        done = subprocess.run(
            [sys.executable, "-m", __name__, _LIBRARIES.dump_json(libraries), result],
            cwd=scratch,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if survey := _read(result):
            return survey
    raise NothingMeasured(f"cannot load pypto and its checker:\n{done.stdout[-_LOG_TAIL:].decode(errors='replace')}")


class _Surveyor:
    def __init__(self, libraries: Libraries) -> None:
        self._libraries = libraries
        self._hooks = Hooks()
        self._lost: dict[str, str] = {}
        self._lasting = True

    def survey(self) -> Survey:
        self._try_tap()
        self._try_back_end()
        return Survey(self._hooks, self._lost, self._lasting)

    def _try_tap(self) -> None:
        try:
            self._hooks = self._trial(_replay_hooks, Hooks(tap=True))
        except _Unfit as no_values:
            self._lost[VALUES] = str(no_values)
            try:
                self._trial(_require_pass_names, Hooks(tap=True))
                self._hooks = Hooks(tap=True)
            except _Unfit as no_passes:
                self._lost[FIRST_BAD_PASS] = str(no_passes)

    def _try_back_end(self) -> None:
        fast = replace(self._hooks, shortcuts=True)
        with_shortcuts = self._back_end_problems(fast)
        problems = self._back_end_problems(self._hooks) if with_shortcuts else {}
        if caused := [
            problem for ability, problem in with_shortcuts.items() if str(problem) != str(problems.get(ability))
        ]:
            self._lost[SPEED] = f"with fuzzgen's shortcuts, {caused[0]}"
        else:
            self._hooks = fast
        if isinstance(problems.get(CYCLES), _Failed):
            # That compile needs no hook, so the fault is the compiler's or the machine's, and cases must show it.
            self._lasting = False
        else:
            self._lost |= {ability: str(problem) for ability, problem in problems.items()}

    def _back_end_problems(self, hooks: Hooks) -> dict[str, _Unfit]:
        problems = {}
        for ability, trial in {DEVICE_CODE: _require_device_code, CYCLES: _require_cycles}.items():
            try:
                self._trial(trial, hooks)
            except _Unfit as problem:
                problems[ability] = problem
        return problems

    def _trial(self, trial: Callable[[Wheel], T], hooks: Hooks) -> T:
        """Runs it on a wheel that a forked child imports. Raises `_Unfit`."""
        context = multiprocessing.get_context("fork")
        answers, childs_end = context.Pipe(duplex=False)
        child = context.Process(target=self._answer, args=(trial, hooks, childs_end))
        child.start()
        childs_end.close()
        try:
            answer: T | _Unfit = answers.recv()
        except EOFError:
            child.join()
            if child.exitcode in (-signal.SIGKILL, -signal.SIGALRM):
                self._lasting = False
            raise _Failed(f"a trial compile died with status {child.exitcode}") from None
        child.kill()
        child.join()
        if isinstance(answer, _Unfit):
            raise answer
        return answer

    def _answer(self, trial: Callable[[Wheel], object], hooks: Hooks, answers: Connection) -> None:
        signal.alarm(_TRIAL_SECONDS)
        os.chdir(tempfile.mkdtemp(dir=Path.cwd()))
        try:
            answers.send(trial(Wheel(self._libraries, hooks)))
        except (_Unfit, MissingHook, layout.UnknownLayout) as error:
            answers.send(_Unfit(str(error)))
        except Failure as failure:
            answers.send(_Failed(f"a trial compile failed: {failure.symptom}"))
        except Exception as error:
            answers.send(_Failed(f"a trial compile failed: {type(error).__name__}: {error}"))


def _replay_hooks(wheel: Wheel) -> Hooks:
    assert wheel.tap
    if symbol := wheel.tap.lacking_symbol():
        raise _Unfit(f"its library does not export {symbol}")
    wheel.load_calculator()
    measurer = layout.Measurer()
    wheel.tap.show_objects(measurer.observe)
    _compile(wheel, Goal.VALUES)
    journal = read_journal()
    if not journal.reached_passes:
        raise _Unfit(_NO_PASSES)
    if journal.last_checked_pass is None:
        raise _Unfit("it never ran its interpreter after a pass")
    for name, fewest in _FEWEST_CALLS.items():
        if journal.hooks_called.count(name) < fewest:
            raise _Unfit(f"its interpreter does not call `{name}` as the tap expects")
    return Hooks(tap=True, layout=measurer.layout(), last_pass=journal.last_checked_pass)


def _require_pass_names(wheel: Wheel) -> None:
    _compile(wheel, Goal.PASSES)
    if not read_journal().reached_passes:
        raise _Unfit(_NO_PASSES)


def _require_device_code(wheel: Wheel) -> None:
    _compile(wheel, Goal.DEVICE_CODE)
    if not any(OUTPUT.glob("*/kernel_aicore/*.cpp")):
        raise _Unfit("it wrote no C++ into `kernel_aicore`")


def _require_cycles(wheel: Wheel) -> None:
    _compile(wheel, Goal.CYCLES)
    try:
        read_cycles(OUTPUT)
    except Failure:
        raise _Unfit("its cost model wrote no schedule that fuzzgen can read") from None


def _compile(wheel: Wheel, goal: Goal) -> None:
    wheel.compile(_load_program, layout.program_arguments(), goal)


def _load_program() -> ModuleType:
    """The front end reads a function's source, so the module is a real file."""
    path = Path("trial.py").resolve()
    path.write_text(layout.PROGRAM)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    import_torch()
    warm_up()
    Path(sys.argv[2]).write_bytes(_SURVEY.dump_json(_Surveyor(_LIBRARIES.validate_json(sys.argv[1])).survey()))
