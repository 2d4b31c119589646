"""Names the first stage that goes wrong in a failing case, as closely as the evidence allows."""

import re
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.emulator import Fault, FaultKind
from fuzzgen.emulator.ranks.host import HOST_FILE
from fuzzgen.targets.driver import ASSEMBLER, EITHER, PARSE, UP_TO, Failure, Location, StageIr, Subject, Verdict
from fuzzgen.targets.pl.locating.buffers import find_losses
from fuzzgen.targets.pl.locating.reordering import restorer_of_order
from fuzzgen.targets.pl.locating.snapshots import interpret_snapshot, run_snapshot
from fuzzgen.targets.pl.running.assembler import installed_assembler
from fuzzgen.targets.pl.running.checking import check
from fuzzgen.targets.pl.running.checks import Version, check_each_pass, lasting_complaint, versions
from fuzzgen.targets.pl.running.compiler import (
    Build,
    Source,
    Trace,
    after_pass,
    build,
    parse,
    printed,
    renumbered,
    without_pass,
)
from fuzzgen.targets.pl.running.emulation import emulate
from fuzzgen.targets.pl.running.failures import (
    CODEGEN,
    ENTRY,
    HOST_CODEGEN,
    KERNEL_CODEGEN,
    ORCHESTRATION_CODEGEN,
)
from fuzzgen.targets.pl.writing.options import MEMORY_PLANNERS
from fuzzgen.targets.tensors import Tensors, tensors_of

EITHER_CODEGEN = f"kernel{EITHER}orchestration codegen"

_GIVES_BUFFERS = "InitMemRef"
_GIVES_ADDRESSES = "AllocateMemoryAddr"
_SHARES_BUFFERS = {"PYPTO": "MemoryReuse", "DSA_RP": _GIVES_ADDRESSES}
"""For each planner, the pass that lets tiles take turns in one buffer."""
_ADDS_COPIES = {"PYPTO": "MemoryReuse", "DSA_RP": "MaterializeSemanticAliases", "PTOAS": "MaterializeSemanticAliases"}
"""And the one that must leave each carried value in its loop's buffer."""

_VARIABLE = re.compile(r"\b(\w+?)__\w+")

# CPU time for running snapshots. Only loops that a pass has made endless use it up.
_SNAPSHOT_SECONDS = 3.0


@dataclass(frozen=True)
class _WrongRun:
    tensors: Tensors
    """As the emulator left them."""
    fault: BaseException | None


def locate(subject: Subject) -> Location | None:
    trace, source = Trace(), None
    try:
        source = parse(subject)
        stage = _first_bad_stage(subject, source, trace)
    except Failure as failure:
        stage = failure.stage
    if stage is None:
        return None
    return _with_ir(stage, source, trace) if source else Location(stage)


def _first_bad_stage(subject: Subject, source: Source, trace: Trace) -> str | None:
    """A check that fails raises, with its stage."""
    try:
        built = build(source, trace)
    except Failure as failure:
        return _pass_that_broke_the_ir(versions(source, trace), _variables_in(failure.message)) or failure.stage
    arguments, fault, inconclusive, unbuildable = subject.arguments(), None, False, None
    try:
        execution = emulate(built, arguments)
        shows, unbuildable = not subject.agrees(execution.tensors), execution.unbuildable
    except Failure as failure:
        fault, inconclusive = failure.__cause__, failure.verdict is Verdict.INCONCLUSIVE
        shows = not inconclusive
    if shows:
        return _stage_of_wrong_run(subject, source, trace, _WrongRun(tensors_of(arguments), fault))
    if not inconclusive and _fails_once_assembled(built, subject):
        return ASSEMBLER
    check_each_pass(source)
    return unbuildable.stage if unbuildable else None


def _fails_once_assembled(built: Build, subject: Subject) -> bool:
    return installed_assembler() is not None and not subject.agrees(check(built, subject).tensors)


def _pass_that_broke_the_ir(history: list[Version], named: set[str]) -> str | None:
    """A pass often only trips over what an earlier one left broken. But a verifier may complain of another bug.

    So its complaint counts only if it still holds at the end, and the failure has not `named` other variables instead.
    """
    complaint = lasting_complaint(history)
    if complaint is None:
        return None
    return complaint.stage if not named or named & _variables_in(complaint.message) else None


def _variables_in(message: str) -> set[str]:
    """They are returned without the suffixes that passes add."""
    return set(_VARIABLE.findall(message))


def _stage_of_wrong_run(subject: Subject, source: Source, trace: Trace, run: _WrongRun) -> str | None:
    history = versions(source, trace)
    fault = run.fault if isinstance(run.fault, Fault) else None
    if fault and fault.kind in (FaultKind.SCOPE, FaultKind.TYPE):
        # In C++ a variable has no suffix, so any word may be one.
        named = set(re.findall(r"\w+", fault.detail)) if fault.file.endswith(".cpp") else set()
        if stage := _pass_that_broke_the_ir(history, named | _variables_in(fault.detail)):
            return stage
    if fault and fault.file == HOST_FILE and fault.kind is not FaultKind.RACE:
        return HOST_CODEGEN
    right, wrong = _turning_point(subject, history, run, source.ranks)
    if right is not None and wrong is not None:
        first, last = history[right + 1].stage, history[wrong].stage
        return first if wrong == right + 1 else first + UP_TO + last
    if fault and fault.file.endswith(".cpp") and fault.kind is not FaultKind.RACE:
        return ORCHESTRATION_CODEGEN
    never_ends = fault is not None and fault.kind is FaultKind.ENDLESS_LOOP
    if right is None and (wrong is not None or never_ends):
        # It went wrong before it had any buffer.
        return None
    if stage := _pass_whose_order_is_wrong(subject, source, history) or _pass_that_loses_a_value(source, trace):
        return stage
    if source.planner in _SHARES_BUFFERS and _another_planner_is_right(subject, source):
        return _SHARES_BUFFERS[source.planner]
    is_right_to_the_end = right == len(history) - 1
    if is_right_to_the_end and _entry_only_calls(history[-1].program) and not source.options:
        return KERNEL_CODEGEN
    if stage := _pass_that_is_better_left_out(subject, source, trace):
        return stage
    if fault and fault.kind is FaultKind.ASSEMBLER_RULE:
        return KERNEL_CODEGEN
    if fault and fault.file.endswith(".cpp"):
        return ORCHESTRATION_CODEGEN
    if is_right_to_the_end:
        return KERNEL_CODEGEN if _entry_only_calls(history[-1].program) else EITHER_CODEGEN
    return None if right is None else history[right + 1].stage + UP_TO + CODEGEN


def _turning_point(
    subject: Subject, history: list[Version], run: _WrongRun, ranks: int
) -> tuple[int | None, int | None]:
    """Returns the last version with right values, and the first after it with the emulator's wrong ones.

    Any other values may come from a gap in an interpreter, so they count for nothing. It walks back from the end:
    with so few versions bisecting saves little, and those that cannot run would mislead it.
    """
    deadline = time.process_time() + _SNAPSHOT_SECONDS
    wrong = None
    evaluators = (interpret_snapshot, run_snapshot) if ranks == 1 else (partial(interpret_snapshot, ranks=ranks),)
    for index in reversed(range(len(history))):
        for evaluate in evaluators:
            tensors = evaluate(history[index].program, subject.arguments())
            if tensors is not None and subject.agrees(tensors):
                return index, wrong
            if tensors is not None and _are_alike(tensors, run.tensors):
                wrong = index
                break
        if time.process_time() > deadline:
            break
    return None, wrong


def _are_alike(ours: Tensors, theirs: Tensors) -> bool:
    """They are compared loosely, since the two round differently."""
    pairs = ((ours[name].astype(np.float64), theirs[name].astype(np.float64)) for name in ours)
    return all(np.allclose(one, other, rtol=2e-2, atol=1e-2, equal_nan=True) for one, other in pairs)


def _pass_that_loses_a_value(source: Source, trace: Trace) -> str | None:
    """Finds the pass from which on a value is overwritten, or else the one that should have moved a misplaced one."""
    stages = [snapshot.stage for snapshot in trace.snapshots]
    if _GIVES_BUFFERS not in stages:
        return None
    culprit, has_addresses, misplaced = None, False, False
    for snapshot in trace.snapshots[stages.index(_GIVES_BUFFERS) :]:
        has_addresses = has_addresses or snapshot.stage == _GIVES_ADDRESSES
        losses = find_losses(snapshot.program, has_addresses)
        culprit = (culprit or snapshot.stage) if losses.overwritten else None
        misplaced = losses.misplaced
    return culprit or (_ADDS_COPIES[source.planner] if misplaced else None)


def _pass_whose_order_is_wrong(subject: Subject, source: Source, history: list[Version]) -> str | None:
    for before, after in pairwise(history):
        if restore := restorer_of_order(before.program, after.program):
            with after_pass(after.stage, restore):
                if _is_right(subject, source):
                    return after.stage
    return None


def _another_planner_is_right(subject: Subject, source: Source) -> bool:
    others = (planner for planner in MEMORY_PLANNERS if planner != source.planner)
    return any(_is_right(subject, replace(source, planner=planner)) for planner in others)


def _pass_that_is_better_left_out(subject: Subject, source: Source, trace: Trace) -> str | None:
    """Finds a pass that writes a wrong stride or dependency, which no interpreter reads.

    The last one, since an earlier pass may only have prepared the way for it.
    """
    for name in reversed([name for name, changed in trace.passes().items() if changed]):
        with without_pass(name):
            if _is_right(subject, source):
                return name
    return None


def _is_right(subject: Subject, source: Source) -> bool:
    try:
        return subject.agrees(emulate(build(source), subject.arguments()).tensors)
    except Failure:
        return False


def _entry_only_calls(program: Any) -> bool:
    """An entry with no loop, branch or view leaves its emitter little to get wrong."""
    entries = (function for function in program.functions.values() if function.name == ENTRY)
    lines = "".join(ir.python_print(entry, format=False) for entry in entries).splitlines()
    has_control = any(line.split()[0] in ("for", "while", "if") for line in lines if line.strip())
    has_views = any(f"pl.tensor.{op}(" in line for line in lines for op in ("slice", "reshape", "assemble"))
    return not has_control and not has_views


def _with_ir(stage: str, source: Source, trace: Trace) -> Location:
    programs = [source.program, *(snapshot.program for snapshot in trace.snapshots)]
    runs = [index for index, snapshot in enumerate(trace.snapshots) if snapshot.stage == stage]
    if stage == trace.unfinished or stage in (KERNEL_CODEGEN, HOST_CODEGEN, ORCHESTRATION_CODEGEN, EITHER_CODEGEN):
        return Location(stage, printed(programs[-1]))
    if not runs:
        return Location(stage)
    # A pass may run twice.
    index = next((index for index in runs if trace.snapshots[index].changed), runs[0])
    return Location(stage, printed(programs[index]), printed(programs[index + 1]))


def ir_by_stage(subject: Subject) -> list[StageIr]:
    trace, programs, failed = Trace(), [], []
    try:
        source = parse(subject)
        programs.append((PARSE, source.program))
        build(source, trace)
    except Failure as failure:
        failed.append(StageIr(trace.unfinished or failure.stage or CODEGEN, ""))
    programs += [(each.stage, each.program) for each in trace.snapshots]
    return [StageIr(stage, renumbered(printed(program))) for stage, program in programs] + failed
