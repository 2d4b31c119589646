"""The child-process side of check.py: runs a user's file and gives one verdict on it."""

import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzgen.emulator import Malformed, Unsupported
from fuzzgen.emulator.pipelines.perfetto import trace_of
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.errors import InputError
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.blame.refusals import of_refusal
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.run.scripts.drawn import DrawnCheck
from fuzzgen.run.scripts.launches import LaunchJudge
from fuzzgen.run.scripts.printing import module_text, settings_of
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.run.scripts.running import Ending, enter
from fuzzgen.store.files import write_json
from fuzzgen.targets.pl.capturing import definitions
from fuzzgen.targets.pl.capturing.device import Launch, MockDevice
from fuzzgen.targets.pl.capturing.install import install
from fuzzgen.targets.pl.capturing.watching import impose
from fuzzgen.targets.pl.running.compiler import raised_in_pypto
from fuzzgen.targets.pl.running.failures import ENTRY, emulator_failure, front_end_failure, pass_failure

_SOURCE_LINE = re.compile(r"[^\s\[\"']+\.py:\d+")


def judge_file(request: CheckRequest, on_launch: Callable[[Launch], None] = lambda _: None) -> Checked | InputError:
    """A mistake of the user's is returned, because whatever a child raises counts as an error of fuzzgen."""
    judge = LaunchJudge(request.trust_script, not request.is_trial)
    traced: list[Timeline] = []
    kept: list[Path] = []

    def judged(launch: Launch) -> None:
        if launch.timeline:
            traced.append(launch.timeline)
            device.keeps_timelines = False
        if request.keep and not judge.own_checks.is_copy:
            kept.append(_kept(launch.folder, request.keep))
        on_launch(launch)

    def launched(launch: Launch) -> None:
        if request.runs_as_script:
            has_failed = judge.tally.failure is not None
            judge(launch)
            if not (has_failed and request.keep):
                judged(launch)

    device = MockDevice(launched, ignores_profiling=True)
    device.keeps_timelines = request.trace is not None
    enter(request.path, request.keep)
    install(device)
    impose(request.settings)
    ending = judge.run(request)
    try:
        if request.runs_as_script and (judge.tally.launches or device.errors):
            checked = _judge_script(request, device, judge, ending)
        elif ending.error is not None:
            checked = _not_compiled(request.path, device, ending.error, ending.last_lines)
        else:
            checked = _judge_definition(request, device, ending, judged)
    except InputError as error:
        return error
    if request.keep:
        checked = checked.with_notes(f"The emitted files are in {kept[-1] if kept else request.keep}.")
    return checked.with_notes(_write_trace(request.trace, traced)) if request.trace else checked


def _kept(folder: Path, keep: Path) -> Path:
    """A script may compile into a folder of its own, and remove it."""
    return (
        folder if folder.is_relative_to(keep) else Path(shutil.copytree(folder, keep / folder.name, dirs_exist_ok=True))
    )


def _write_trace(path: Path, timelines: list[Timeline]) -> str:
    if not timelines:
        return "No launch ran, so there is no trace."
    write_json(path, trace_of(timelines[0].spans or ()))
    return f"The first launch takes {timelines[0].cycles} modelled cycles. Open {path} at ui.perfetto.dev."


def _judge_script(request: CheckRequest, device: MockDevice, judge: LaunchJudge, ending: Ending) -> Checked:
    if judge.tally.failure is None:
        for error in device.errors:
            return _not_run(error)
        if ending.error is not None and (device.unfinished is not None or _is_refusal(ending.error)):
            return _not_compiled(request.path, device, ending.error, ending.last_lines)
    return judge.verdict_on(ending)


def _is_refusal(error: BaseException) -> bool:
    """PyPTO's runtime compares with goldens too, and then raises `AssertionError`."""
    return isinstance(error, Exception) and not isinstance(error, AssertionError) and raised_in_pypto(error)


def _judge_definition(
    request: CheckRequest, device: MockDevice, ending: Ending, on_launch: Callable[[Launch], None]
) -> Checked:
    path = request.path
    entry = definitions.find_entry(path, ending.names, request.entry)
    try:
        folder = definitions.compile_entry(entry, request.backend)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        if device.unfinished is None and isinstance(error, TypeError):
            raise InputError(f"{path}: no inputs can be drawn from the signature: {error}") from None
        return _not_compiled(path, device, error, str(error))
    try:
        return DrawnCheck(request, device, folder, ending.names, on_launch).run()
    except (Unsupported, Malformed) as error:
        return _not_run(error)


def _not_run(error: Unsupported | Malformed) -> Checked:
    return Checked(Outcome.of(emulator_failure(error)), line=error.origin)


def _not_compiled(path: Path, device: MockDevice, error: BaseException, text: str) -> Checked:
    if not (isinstance(error, Exception) and raised_in_pypto(error)):
        raise InputError(f"{path}: it failed before it ran a program:\n{text}")
    outcome = Outcome.of(front_end_failure(error))
    lines = [line for line in _SOURCE_LINE.findall(str(error) + "\n" + text) if "/pypto/" not in line]
    checked, compilation = Checked(outcome, line=lines[0] if lines else ""), device.unfinished
    if compilation is None:
        return checked.blaming(of_refusal(outcome, None))
    # The runner compiles it again, and tells which pass fails.
    captured = Captured(path.stem, module_text(compilation, _entry_name(compilation.program), set()), {})
    checked = replace(checked, captured=captured, settings=settings_of(compilation))
    return checked.blaming(of_refusal(Outcome.of(pass_failure(error, "")), compilation.program))


def _entry_name(program: Any) -> str:
    functions = program.functions.values()
    entries = [each.name for each in functions if each.func_type.name in ("Orchestration", "Opaque")]
    return entries[-1] if entries else ENTRY
