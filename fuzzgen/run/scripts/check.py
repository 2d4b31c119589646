"""Checks a hand-written file in an isolated child, and then traces a failure to a pass."""

from dataclasses import replace
from functools import partial

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.isolate import isolated
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import Options, Runner, runner_for
from fuzzgen.run.scripts.captured import TARGET, Captured
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.pl.running.failures import PARSE
from fuzzgen.targets.registry import installed


def require_pl(target: str) -> None:
    if target != TARGET:
        raise NothingMeasured(
            "hand-written programs need the pl compiler (github.com/hw-native-sys/pypto), and the installed pypto is "
            f"the {target} target. fuzzgen can run only generated programs on that one."
        )


def pl_runner() -> Runner:
    if (compiler := installed()) is not None:
        require_pl(compiler.name)
    return runner_for(TARGET)


def value_options(timeout: float) -> Options:
    return Options(timeout, latency=False, locate=False, full_checks=False)


def _judge_file(request: CheckRequest) -> Checked | InputError:
    # It imports the compiler, which only the runner may do first.
    from fuzzgen.run.scripts.verdicts import judge_file

    return judge_file(request)


def run_check(request: CheckRequest, timeout: float) -> Checked:
    """It does not look for the stage."""
    pl_runner()
    try:
        checked = isolated(partial(_judge_file, replace(request, path=request.path.resolve())), timeout, memory=None)
    except Failure as failure:
        return Checked(Outcome.of(failure))
    if isinstance(checked, InputError):
        raise checked
    return checked


def check(request: CheckRequest, timeout: float) -> Checked:
    checked = run_check(request, timeout)
    if checked.captured is None or checked.outcome.verdict not in FAILING:
        return checked
    return replace(checked, outcome=_located(checked.outcome, checked.captured, value_options(timeout)))


def _located(outcome: Outcome, captured: Captured, options: Options) -> Outcome:
    runner = pl_runner()
    if outcome.verdict is Verdict.MISMATCH:
        again = runner.located(captured.job(), options, outcome)
    else:
        again = runner.check(captured.job(), options)
    # The printed program may not parse back, and that is not the user's failure.
    return again if again.verdict in FAILING and again.stage != PARSE else outcome
