"""The child-process side of check.py: runs a user's file and gives a verdict on its launches."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzzgen.emulator import Fault, Malformed, Unsupported
from fuzzgen.errors import InputError
from fuzzgen.handwritten import definitions
from fuzzgen.handwritten.captured import INTERPRETER, Captured
from fuzzgen.handwritten.launches import Ending, Launch, RecordingDevice, enter, run_file
from fuzzgen.handwritten.printing import module_text
from fuzzgen.handwritten.reference import reference_from_meaning
from fuzzgen.handwritten.request import Checked, CheckRequest
from fuzzgen.handwritten.wrong_line import first_wrong_line
from fuzzgen.runner.mismatch import find_mismatch
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.reference import Reference
from fuzzgen.targets.activity import doing
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.compiler import raised_in_pypto
from fuzzgen.targets.pl.failures import ENTRY, emulator_failure, front_end_failure
from fuzzgen.targets.pl.interpreter.values import InvalidProgram, NoMeaning
from fuzzgen.targets.tensors import as_torch, copied, tensors_of

OWN_CHECKS = "the script's own checks and tolerances"
_MEANING = "the meaning of the source before any pass"
_OUTPUT_LINES = 25
_FAULTS_SHOWN = 10
_SOURCE_LINE = re.compile(r"[^\s\[\"']+\.py:\d+")


def judge_file(request: CheckRequest) -> Checked | InputError:
    """A mistake of the user's is returned, because whatever a child raises counts as an error of fuzzgen."""
    device = RecordingDevice()
    enter(request.path, device)
    try:
        return _judge(request, device)
    except InputError as error:
        return error


def _judge(request: CheckRequest, device: RecordingDevice) -> Checked:
    as_script = request.entry is None and request.golden is None
    ending = run_file(request.path, request.script_arguments, as_script)
    if as_script and (device.launches or device.errors):
        checked = _judge_script(request, device, ending)
        return _with_note(checked, "\n".join(f"Warning: {warning}" for warning in device.warnings()))
    if ending.error is not None:
        return _not_compiled(request.path, device, ending.error, _tail(ending))
    return _judge_definition(request, device, ending)


def _tail(ending: Ending) -> str:
    return "\n".join(ending.output.strip().splitlines()[-_OUTPUT_LINES:])


def _not_compiled(path: Path, device: RecordingDevice, error: BaseException, text: str) -> Checked:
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


def _judge_script(request: CheckRequest, device: RecordingDevice, ending: Ending) -> Checked:
    name, launches = request.path.stem, list(device.launches)
    for launch in launches:
        if launch.faults:
            checked = _faulty(name, launch)
            if mistake := _mistake_in_source(launch):
                checked = _with_note(replace(checked, captured=None), f"The source itself is at fault: {mistake}.")
            return checked if ending.error else _with_note(checked, "The script's own checks pass all the same.")
    for error in device.errors:
        assert isinstance(error, Fault | Unsupported | Malformed)
        return Checked(Outcome.of(emulator_failure(error)), line=error.origin)
    if ending.error is not None and device.unfinished is not None:
        return _not_compiled(request.path, device, ending.error, _tail(ending))
    if ending.error is None and (request.trust_script or _notices_wrong_values(request, device)):
        return Checked(Outcome(Verdict.PASS, message=f"Launches: {len(launches)}."), OWN_CHECKS)
    results = [_against_meaning(name, launch) for launch in launches]
    worst = max(
        results, key=lambda each: [Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.MISMATCH].index(each.outcome.verdict)
    )
    if ending.error is None:
        return _with_note(worst, "The script does not check its results: it also passes with wrong ones.")
    if worst.outcome.verdict is Verdict.MISMATCH:
        return _with_note(worst, f"The script fails too:\n{_tail(ending)}")
    if worst.outcome.verdict is Verdict.PASS:
        blame = "The results are what the source means, so look at the source, the golden and its tolerance."
    else:
        blame = worst.outcome.message
    return Checked(Outcome(Verdict.MISMATCH, "the script fails", f"{_tail(ending)}\n{blame}"), OWN_CHECKS)


def _notices_wrong_values(request: CheckRequest, device: RecordingDevice) -> bool:
    """A script that only prints its results would pass whatever they are."""
    device.gives_wrong_values = True
    return run_file(request.path, request.script_arguments).error is not None


def _with_note(checked: Checked, note: str) -> Checked:
    return replace(checked, outcome=replace(checked.outcome, message=f"{checked.outcome.message}\n{note}".strip()))


def _faulty(name: str, launch: Launch) -> Checked:
    outcome = Outcome.of(emulator_failure(launch.faults[0]))
    messages = [emulator_failure(fault).message for fault in launch.faults[:_FAULTS_SHOWN]]
    if len(launch.faults) > _FAULTS_SHOWN:
        messages.append(f"There are {len(launch.faults) - _FAULTS_SHOWN} more faults.")
    outcome = replace(outcome, message="\n".join(messages))
    return Checked(outcome, line=launch.faults[0].origin, captured=launch.captured(name))


def _meaning(launch: Launch) -> Reference:
    if launch.compilation is None or launch.before is None:
        raise NoMeaning("its source or its arguments could not be kept")
    with doing(INTERPRETER):
        return reference_from_meaning(launch.compilation.program, launch.entry, launch.before)


def _mistake_in_source(launch: Launch) -> str | None:
    try:
        _meaning(launch)
    except NoMeaning as error:
        return str(error) if isinstance(error, InvalidProgram) else None
    return None


def _against_meaning(name: str, launch: Launch) -> Checked:
    try:
        reference = _meaning(launch)
    except NoMeaning as error:
        return Checked(Outcome(Verdict.INCONCLUSIVE, "no reference", f"The source gives no reference: {error}."))
    description = f"{_MEANING}, with a tolerance from rounding of {reference.typical_tolerance():.2g} (the median)"
    return _compared(launch, reference, description, launch.captured(name))


def _compared(launch: Launch, reference: Reference, description: str, captured: Captured | None) -> Checked:
    assert launch.before is not None and launch.after is not None
    mismatch = find_mismatch(reference, launch.before, tensors_of(launch.after))
    if mismatch is None:
        return Checked(Outcome(Verdict.PASS), description)
    return Checked(mismatch, description, first_wrong_line(launch) or "", captured)


def _judge_definition(request: CheckRequest, device: RecordingDevice, ending: Ending) -> Checked:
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
    for description, draw in definitions.DRAWS.items():
        arguments = definitions.draw_arguments(path, folder, draw, request.seed)
        try:
            device.run(folder, {name: as_torch(value) for name, value in copied(arguments).items()})
        except (Unsupported, Malformed) as error:
            return Checked(Outcome.of(emulator_failure(error)), line=error.origin)
        checked = _judge_drawn(request, ending, device.launches.pop())
        checked = _with_note(checked, f"Inputs: {description}, seed {request.seed}.")
        if checked.outcome.verdict is not Verdict.INCONCLUSIVE:
            break
    return checked


def _judge_drawn(request: CheckRequest, ending: Ending, launch: Launch) -> Checked:
    name = request.path.stem
    if launch.faults:
        if mistake := _mistake_in_source(launch):
            message = f"The drawn inputs may not suit the program: {mistake}. Call it from a script with your own."
            return Checked(Outcome(Verdict.INCONCLUSIVE, "unsuitable inputs", message), line=launch.faults[0].origin)
        return _faulty(name, launch)
    by_meaning = _against_meaning(name, launch)
    captured = launch.captured(name)
    if request.golden is None or captured is None:
        return by_meaning
    default = definitions.golden_tolerance(captured.source)
    rtol, atol = (default if given is None else given for given in (request.rtol, request.atol))
    golden = definitions.named(request.path, ending.names, "--golden", request.golden)
    place = f"{request.path}: --golden {request.golden}"
    reference = definitions.golden_reference(
        place, golden, launch.folder, captured.arguments, launch.writable, rtol, atol
    )
    if reference.is_all_nan():
        return Checked(Outcome(Verdict.INCONCLUSIVE, "no reference", f"{request.golden}() gives only NaN."))
    description = f"{request.golden}(), with rtol={rtol:g} and atol={atol:g}"
    if by_meaning.outcome.verdict is Verdict.INCONCLUSIVE:
        return _compared(launch, reference, description, replace(captured, reference=reference))
    checked = _compared(launch, reference, description, by_meaning.captured)
    if checked.outcome.verdict is Verdict.MISMATCH and by_meaning.outcome.verdict is Verdict.PASS:
        return _with_note(checked, "The results are what the source means, so the source and the golden differ.")
    return checked
