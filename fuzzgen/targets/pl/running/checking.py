"""The default check of a build: the emulator, and where the assembler is installed, that and its IR too."""

from dataclasses import replace

from fuzzgen.emulator import Fault, FaultKind
from fuzzgen.emulator.rules.table import LateFault
from fuzzgen.targets.driver import ASSEMBLER, Execution, Failure, Subject, Verdict
from fuzzgen.targets.pl.running.assembler import Assembler, has_dropped_instructions, installed_assembler
from fuzzgen.targets.pl.running.compiler import Build
from fuzzgen.targets.pl.running.emulation import emulate

_OUTRANKED = "the assembler takes what a rule of fuzzgen refuses"


def check(build: Build, subject: Subject) -> Execution:
    """Raises `Failure`. What the compiler's own text shows comes first, so a bug has one symptom with both checks."""
    assembler = installed_assembler()
    runs_ir = assembler is not None and assembler.writes_ir
    try:
        plain = emulate(build, subject.arguments(), timed=subject.timed and not runs_ir)
    except Failure as failure:
        if assembler is None:
            raise
        return _second_opinion(assembler, build, subject, failure)
    if assembler is None or not subject.agrees(plain.tensors):
        return plain
    of_its_own = _late_rule_of_the_assembler(plain)
    try:
        _assemble(assembler, build)
    except Failure as refusal:
        if of_its_own is None or refusal.verdict is not Verdict.CRASH:
            raise
        return replace(plain, unbuildable=_confirmed(of_its_own, refusal.message))
    if of_its_own and has_dropped_instructions(build.folder):
        return replace(plain, unbuildable=_confirmed(of_its_own, "its C++ lacks a part of the kernel"))
    if not runs_ir:
        return replace(plain, unbuildable=None) if of_its_own else plain
    try:
        assembled = emulate(build, subject.arguments(), timed=subject.timed, assembled=True)
    except Failure as failure:
        raise (replace(failure, stage=ASSEMBLER) if failure.verdict is Verdict.MISMATCH else failure) from None
    # The counts stay those of the compiler's text, so that they do not depend on the assembler.
    return replace(assembled, metrics={**assembled.metrics, **plain.metrics})


def _assemble(assembler: Assembler, build: Build) -> None:
    assembler.assemble(build.folder, build.source.backend, plans_memory=build.source.planner == "PTOAS")


def _late_rule_of_the_assembler(plain: Execution) -> Failure | None:
    fault = plain.unbuildable and plain.unbuildable.__cause__
    return plain.unbuildable if isinstance(fault, LateFault) and not fault.is_in_header else None


def _confirmed(ours: Failure, evidence: str) -> Failure:
    return replace(ours, message=f"{ours.message}\nptoas agrees: {evidence}", confirmed_by=(ASSEMBLER,))


def _second_opinion(assembler: Assembler, build: Build, subject: Subject, ours: Failure) -> Execution:
    """The assembler knows what the emulator does not model, and it outranks the emulator's copy of its rules."""
    breaks_a_rule = isinstance(ours.__cause__, Fault) and ours.__cause__.kind is FaultKind.ASSEMBLER_RULE
    if not breaks_a_rule and ours.verdict is not Verdict.INCONCLUSIVE:
        raise ours
    try:
        _assemble(assembler, build)
    except Failure as refusal:
        if breaks_a_rule and refusal.verdict is Verdict.CRASH:
            raise _confirmed(ours, refusal.message) from None
        raise
    if not breaks_a_rule:
        raise ours
    try:
        if assembler.writes_ir:
            execution = emulate(build, subject.arguments(), timed=subject.timed, assembled=True)
            if subject.agrees(execution.tensors):
                return execution
    except Failure as again:
        if again.symptom == ours.symptom:
            # The device's headers have the rule too, and the assembler does not read those.
            raise ours from None
    message = f"ptoas {assembler.version} builds this, but the emulator cannot confirm its values.\n{ours.message}"
    raise Failure(Verdict.INCONCLUSIVE, _OUTRANKED, message, emitted=ours.emitted)
