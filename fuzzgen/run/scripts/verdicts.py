"""The child-process side of check.py: runs a user's file and gives one verdict on it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fuzzgen.emulator import Malformed, Unsupported
from fuzzgen.emulator.pipelines.perfetto import trace_of
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.errors import InputError
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.run.scripts.comparing import MEANING
from fuzzgen.run.scripts.drawn import DrawnCheck
from fuzzgen.run.scripts.launches import LaunchJudge, Tally
from fuzzgen.run.scripts.printing import module_text
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.run.scripts.running import Ending, enter, run_file
from fuzzgen.store.files import write_json
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing import definitions
from fuzzgen.targets.pl.capturing.device import Launch, MockDevice
from fuzzgen.targets.pl.running.compiler import raised_in_pypto
from fuzzgen.targets.pl.running.failures import ENTRY, emulator_failure, front_end_failure

_OWN_CHECKS = "the script's own checks"
_SOURCE_LINE = re.compile(r"[^\s\[\"']+\.py:\d+")


def judge_file(request: CheckRequest, on_launch: Callable[[Launch], None] = lambda _: None) -> Checked | InputError:
    """A mistake of the user's is returned, because whatever a child raises counts as an error of fuzzgen."""
    judge = LaunchJudge(request.trust_script)

    traced: list[Timeline] = []

    def judged(launch: Launch) -> None:
        if launch.timeline:
            traced.append(launch.timeline)
            device.keeps_timelines = False
        on_launch(launch)

    def launched(launch: Launch) -> None:
        if request.runs_as_script:
            judge(launch)
            judged(launch)

    device = MockDevice(launched, ignores_profiling=True)
    device.keeps_timelines = request.trace is not None
    enter(request.path, device)
    ending = None
    try:
        ending = run_file(request.path, request.script_arguments, request.runs_as_script)
    finally:
        judge.own_checks.end_copy(failed=ending is not None and ending.error is not None)
    try:
        if request.runs_as_script and (judge.tally.launches or device.errors):
            checked = _judge_script(request, device, judge.tally, ending)
        elif ending.error is not None:
            checked = _not_compiled(request.path, device, ending.error, ending.last_lines)
        else:
            checked = _judge_definition(request, device, ending, judged)
        return checked.with_notes(_write_trace(request.trace, traced)) if request.trace else checked
    except InputError as error:
        return error


def _write_trace(path: Path, timelines: list[Timeline]) -> str:
    if not timelines:
        return "No launch ran, so there is no trace."
    write_json(path, trace_of(timelines[0].spans or ()))
    return f"The first launch takes {timelines[0].cycles} modelled cycles. Open {path} at ui.perfetto.dev."


def _judge_script(request: CheckRequest, device: MockDevice, tally: Tally, ending: Ending) -> Checked:
    if tally.failure is not None and tally.failure.outcome.verdict is Verdict.ERROR:
        return tally.failure
    if tally.failure is not None:
        own = f"The script fails too:\n{ending.last_lines}" if ending.error else "The script itself does not notice."
        return tally.failure.with_notes(own)
    for error in device.errors:
        return _not_run(error)
    if ending.error is not None and device.unfinished is not None:
        return _not_compiled(request.path, device, ending.error, ending.last_lines)
    no_meaning = tally.without_meaning and f"The source gives no reference: {tally.without_meaning[0]}."
    if ending.error is not None:
        blame = "The results are what the source means, so look at the source, the golden and its tolerance."
        failed = Checked(Outcome(Verdict.MISMATCH, "the script fails", ending.last_lines), _OWN_CHECKS)
        return failed.with_notes(*tally.notes, no_meaning or ("" if tally.notes else blame))
    if tally.unchecked is not None:
        return tally.unchecked.with_notes("Compare all of it with a golden, or pass --trust-script.")
    passed = Checked(
        Outcome(Verdict.PASS, message=f"Launches: {tally.launches}."), f"{MEANING}, and any checks in the script"
    )
    if no_meaning:
        tested = "--trust-script takes them as they are" if request.trust_script else "they fail on wrong results"
        alone = f"For {len(tally.without_meaning)} of the launches only the script's own checks count, and {tested}."
        reference = _OWN_CHECKS if len(tally.without_meaning) == tally.launches else passed.reference
        passed = Checked(passed.outcome, reference).with_notes(no_meaning, alone)
    return passed.with_notes(*tally.notes)


def _judge_definition(
    request: CheckRequest, device: MockDevice, ending: Ending, on_launch: Callable[[Launch], None]
) -> Checked:
    path = request.path
    entry = definitions.find_entry(path, ending.names, request.entry)
    golden = None if request.golden is None else definitions.named(path, ending.names, "--golden", request.golden)
    try:
        folder = definitions.compile_entry(entry, request.backend)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        if device.unfinished is None and isinstance(error, TypeError):
            raise InputError(f"{path}: no inputs can be drawn from the signature: {error}") from None
        return _not_compiled(path, device, error, str(error))
    try:
        return DrawnCheck(request, device, folder, golden, on_launch).run()
    except (Unsupported, Malformed) as error:
        return _not_run(error)


def _not_run(error: Unsupported | Malformed) -> Checked:
    return Checked(Outcome.of(emulator_failure(error)), line=error.origin)


def _not_compiled(path: Path, device: MockDevice, error: BaseException, text: str) -> Checked:
    if not (isinstance(error, Exception) and raised_in_pypto(error)):
        raise InputError(f"{path}: it failed before it ran a program:\n{text}")
    outcome = Outcome.of(front_end_failure(error))
    lines = [line for line in _SOURCE_LINE.findall(str(error) + "\n" + text) if "/pypto/" not in line]
    captured = None
    if device.unfinished is not None:
        # The runner compiles it again, and tells which pass fails.
        captured = Captured(
            path.stem, module_text(device.unfinished, _entry_name(device.unfinished.program), set()), {}
        )
    return Checked(outcome, line=lines[0] if lines else "", captured=captured)


def _entry_name(program: Any) -> str:
    functions = program.functions.values()
    entries = [each.name for each in functions if each.func_type.name in ("Orchestration", "Opaque")]
    return entries[-1] if entries else ENTRY
