"""Checks a hand-written file in an isolated child, and then traces a failure to a pass."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.isolate import isolated
from fuzzgen.run.machine import resident_memory
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Options, Runner, runner_for
from fuzzgen.run.scripts.captured import TARGET, Captured
from fuzzgen.run.scripts.request import Blame, Checked, CheckRequest, Party
from fuzzgen.targets.driver import PARSE, Failure, Verdict
from fuzzgen.targets.registry import installed
from fuzzgen.targets.target import Target

Progress = Callable[[str], None]
"""Is told now and then what is going on."""
_GB = 10**9


def require_pl(target: str) -> None:
    if target != TARGET:
        raise NothingMeasured(
            "variants and reductions of hand-written programs need the pl compiler (github.com/hw-native-sys/pypto), "
            f"and the installed pypto is the {target} target. `fuzzgen check` works on both."
        )


def pl_runner() -> Runner:
    if (compiler := installed()) is not None:
        require_pl(compiler.name)
    return runner_for(TARGET)


def value_options(timeout: float) -> Options:
    return Options(timeout, latency=False, locate=False, full_checks=False)


def installed_target() -> Target:
    if (target := installed()) is None:
        raise NothingMeasured("no pypto is installed, so nothing can be compiled. `fuzzgen doctor` says what to do.")
    return target


def _prepared_judge(request: CheckRequest) -> Callable[[CheckRequest], Checked | InputError]:
    """The judges import their compiler, which only its driver may do first."""
    if installed_target().name == TARGET:
        pl_runner()
        from fuzzgen.run.scripts import verdicts

        return verdicts.judge_file
    if not request.runs_as_script or request.settings or request.trace or request.keep:
        raise InputError("on cann, `check` takes a script that calls its kernels, and none of the options for pl.")
    from fuzzgen.run.scripts import cann_kernels

    cann_kernels.prepared_driver()
    return cann_kernels.judge_file


def run_check(request: CheckRequest, timeout: float, progress: Progress = lambda _: None) -> Checked:
    """It does not look for the stage."""
    judge = partial(_prepared_judge(request), replace(request, path=request.path.resolve()))
    memory = max(int(request.memory * _GB) - resident_memory(os.getpid()), 1)
    try:
        checked = isolated(
            judge, timeout, memory, on_wait=lambda activity: progress(f"running {activity.name or 'the compiler'}")
        )
    except Failure as failure:
        return _stopped(request, failure)
    if isinstance(checked, InputError):
        raise checked
    return checked


def _stopped(request: CheckRequest, failure: Failure) -> Checked:
    if failure.symptom.endswith("MemoryError"):
        message = f"It needs more than {request.memory:g} GB of memory. --memory GB allows more."
        return Checked.inconclusive("out of memory", message)
    checked = Checked(Outcome.of(failure))
    return (
        checked.blaming(Blame(Party.COMPILER, "No source may make it die or hang."))
        if failure.verdict in FAILING
        else checked
    )


def check(request: CheckRequest, timeout: float, progress: Progress) -> Checked:
    checked = run_check(request, timeout, progress)
    if checked.captured is None or checked.outcome.verdict not in FAILING:
        return checked
    progress("looking for the first bad stage")
    return replace(checked, outcome=_located(checked.outcome, checked.captured, value_options(timeout)))


def _located(outcome: Outcome, captured: Captured, options: Options) -> Outcome:
    """Only the printed program can be traced. If it does not fail alike, any stage would be that of another bug."""
    runner = pl_runner()
    again = runner.check(captured.job(), options)
    if again.verdict not in FAILING or again.stage == PARSE:
        return outcome
    if outcome.verdict is not Verdict.MISMATCH:
        return again
    return runner.located(captured.job(), options, outcome) if again.failure == outcome.failure else outcome
