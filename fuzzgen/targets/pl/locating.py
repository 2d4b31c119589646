"""Names the first stage that goes wrong in a failing case, as closely as the evidence allows."""

import time
from dataclasses import replace

from fuzzgen.emulator import Fault
from fuzzgen.targets.driver import Failure, Subject, Verdict
from fuzzgen.targets.pl.checks import Version, build_verified, check_round_trips
from fuzzgen.targets.pl.compiler import Source, build, parse
from fuzzgen.targets.pl.emulation import emulate
from fuzzgen.targets.pl.failures import ORCHESTRATION_CODEGEN
from fuzzgen.targets.pl.limits import PLANNERS
from fuzzgen.targets.pl.snapshots import gives_right_values

MEMORY_PLANNING = "memory planning"
PLANNING_OR_CODEGEN = "memory planning or codegen"
BELOW_THE_COMPILER = "assembler or runtime"

# CPU time for running snapshots. Only loops that a pass has made endless use it up.
SNAPSHOT_SECONDS = 3.0


def locate(subject: Subject) -> str | None:
    try:
        return _locate(subject, parse(subject))
    except Failure as failure:
        return failure.stage


def _locate(subject: Subject, source: Source) -> str | None:
    """A check that fails raises, with its stage."""
    built, history = build_verified(source)
    fault, inconclusive = None, False
    try:
        shows = not subject.agrees(emulate(built, subject.arguments()).tensors)
    except Failure as failure:
        fault, inconclusive = failure.__cause__, failure.verdict is Verdict.INCONCLUSIVE
        shows = not inconclusive
    if not shows:
        check_round_trips(history)
        return BELOW_THE_COMPILER if subject.platform and not inconclusive else None

    in_orchestration = isinstance(fault, Fault) and fault.file.endswith(".cpp")
    # Before the snapshots, because a gap in `torch_codegen` can blame a pass, and this evidence cannot.
    if not in_orchestration and _other_planner_is_right(subject, source):
        return MEMORY_PLANNING
    right, wrong = _turning_point(subject, history)
    if right is not None and wrong is not None:
        first, last = history[right + 1].stage, history[wrong].stage
        return first if wrong == right + 1 else f"{first} to {last}"
    if in_orchestration:
        return ORCHESTRATION_CODEGEN
    return PLANNING_OR_CODEGEN if right == len(history) - 1 else None


def _turning_point(subject: Subject, history: list[Version]) -> tuple[int | None, int | None]:
    """The last version with right values, and the first after it with wrong ones.

    It walks back from the end. With so few versions bisecting saves little, and it would be misled by
    those that cannot run, or that are wrong only through a gap in `torch_codegen`.
    """
    deadline = time.process_time() + SNAPSHOT_SECONDS
    wrong = None
    for index in reversed(range(len(history))):
        right = gives_right_values(history[index].program, subject)
        if right:
            return index, wrong
        if right is not None:
            wrong = index
        if time.process_time() > deadline:
            break
    return None, wrong


def _other_planner_is_right(subject: Subject, source: Source) -> bool:
    other = next(planner for planner in PLANNERS if planner != source.planner)
    try:
        return subject.agrees(emulate(build(replace(source, planner=other)), subject.arguments()).tensors)
    except Failure:
        return False
