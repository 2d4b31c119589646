"""Runs the programs that a hand-written file launches on a simulator or device, once the CPU has passed them."""

from dataclasses import replace
from functools import partial

from fuzzgen.run.isolate import isolated
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.run.scripts.check import pl_runner
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.tensors import tensors_of

_NOT_KEPT = "One of its launches is too large, uses several devices or entries, or was compiled by another process."


def check_on_platform(request: CheckRequest, passed: Checked, options: Options) -> Checked:
    """Each program runs once for each set of shapes, and is compared with the meaning of its source."""
    if passed.outcome.verdict is not Verdict.PASS or options.platform is None:
        return passed
    runner, again = pl_runner(), replace(request, path=request.path.resolve(), trace=None, keep=None)
    try:
        programs = isolated(partial(_launched, again), options.timeout, memory=None)
    except Failure as failure:
        return Checked(Outcome.of(failure))
    for captured in filter(None, programs):
        outcome = runner.check(captured.job(), replace(options, latency=False, locate=False, full_checks=False))
        if outcome.verdict is not Verdict.PASS:
            return Checked(outcome, captured=captured).with_notes(
                f"This is on {options.platform}. The emulator passes."
            )
    if not all(programs):
        return Checked.inconclusive(f"not run on {options.platform}", f"The emulator passes. {_NOT_KEPT}")
    return passed.with_notes(f"Programs that pass on {options.platform} too: {len(programs)}.")


def _launched(request: CheckRequest) -> list[Captured | None]:
    # These import the compiler, which only the runner may do first.
    from fuzzgen.run.scripts.printing import captured_from
    from fuzzgen.run.scripts.verdicts import judge_file
    from fuzzgen.targets.pl.capturing.device import Launch

    programs: dict[object, Captured | None] = {}

    def keep(launch: Launch) -> None:
        captured = captured_from(launch)
        key = captured and (captured.source, *(each.shape for each in tensors_of(captured.arguments).values()))
        programs.setdefault(key, captured)

    judge_file(request, keep)
    return list(programs.values())
