"""Whose fault it is if a launch has a fault, or does not give what its source means."""

import re
from collections.abc import Iterator

from fuzzgen.emulator import FaultKind
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.blame.audits import Audit, of_flaw, undecided
from fuzzgen.run.scripts.blame.disagreements import of_lost_result
from fuzzgen.run.scripts.request import Blame, Party
from fuzzgen.targets.driver import ASSEMBLER, Harm
from fuzzgen.targets.pl.auditing.auditor import line_of
from fuzzgen.targets.pl.auditing.flaws import Flaw, Kind, short
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.pl.capturing.garbage import count_garbage
from fuzzgen.targets.pl.capturing.watching import StaleCompilation
from fuzzgen.targets.pl.interpreter.values import NoMeaning

_ORIGIN = re.compile(r"compiled from (\S+)")
_TILE = re.compile(r"must be a multiple of 32 bytes .*; (\d+)x(\d+) ")
_ELEMENT_TYPE = re.compile(r"pto\.t(\w+): it does not (?:take this element type|multiply these element types)")
_ONE_TYPE = re.compile(r"element types?|does not convert")
_WHAT_THE_SOURCE_DOES = {
    FaultKind.RACE: "Its tasks and blocks have no race with these inputs",
    FaultKind.OUT_OF_BOUNDS: "It stays in bounds with these inputs",
    FaultKind.UNWRITTEN: "Its results use no unwritten value",
    FaultKind.ENDLESS_LOOP: "It runs to its end",
}
_OF_SYNCHRONISATION = (FaultKind.RACE, FaultKind.ENDLESS_LOOP)


def of_launch(launch: Launch, outcome: Outcome) -> Blame:
    if outcome.stage == ASSEMBLER:
        return Blame(
            Party.ASSEMBLER, "The compiler's own text is right on the emulator. It fails only in the assembler."
        )
    if isinstance(launch.compilation, StaleCompilation):
        why = "@pl.jit ran its earlier build, though a constant of the module has changed since."
        return Blame(Party.COMPILER, f"{why} Pass the value as an argument.")
    if launch.faults or outcome.harm is Harm.DOES_NOT_BUILD:
        try:
            return _of_faults(launch, outcome, Audit.of(launch))
        except (NoMeaning, MemoryError) as error:
            return undecided(str(error) or "that takes more memory than there is")
    for name in sorted(launch.writable) if not launch.outputs else ():
        return of_lost_result(launch, name)
    for name in launch.staged.not_copied_in:
        if launch.compilation and count_garbage(launch.staged.arguments[name]):
            why = f"It writes to part of {name} and keeps the rest, so it must declare it pl.InOut."
            return Blame(Party.SOURCE, why, line_of(launch.compilation.program.get_function(launch.entry)))
    return Blame(Party.COMPILER, "The emitted code does not compute what the source means.")


def _of_faults(launch: Launch, outcome: Outcome, audit: Audit) -> Blame:
    for flaw in filter(None, _explanations(launch, outcome, audit)):
        return of_flaw(flaw)
    kind = launch.faults[0].kind if launch.faults else FaultKind.ASSEMBLER_RULE
    if audit.auditor.stopped_by and kind in (*_WHAT_THE_SOURCE_DOES, FaultKind.BROKEN_RULE):
        return undecided(audit.auditor.stopped_by)
    if kind not in _WHAT_THE_SOURCE_DOES:
        return Blame(Party.COMPILER, "It accepts the source, and emits code that breaks a rule.")
    if kind in _OF_SYNCHRONISATION and audit.auditor.has_waits:
        return undecided("it orders its cores with its own queues, events or barriers")
    return Blame(Party.COMPILER, f"The source does not have this fault. {_WHAT_THE_SOURCE_DOES[kind]}.")


def _explanations(launch: Launch, outcome: Outcome, audit: Audit) -> Iterator[Flaw | None]:
    """Yields the flaws of the source that would give one of the faults, whatever the compiler did."""
    yield audit.first(Kind.INVALID)
    for fault in launch.faults:
        line = audit.auditor.statement_at(fault.origin)
        here = [flaw for flaw in audit.flaws if flaw.line == line]
        if fault.kind is FaultKind.RACE:
            yield audit.first(Kind.RACE)
        elif fault.kind is FaultKind.OUT_OF_BOUNDS:
            yield audit.first(Kind.CUT_VIEW)
        elif fault.kind is FaultKind.BROKEN_RULE:
            yield from (flaw for flaw in here if flaw.kind is Kind.SHORT_OPERAND)
        elif fault.kind is FaultKind.UNWRITTEN and audit.has_undefined_results():
            yield audit.first(Kind.UNWRITTEN, Kind.SHORT_OPERAND, Kind.NO_VALUE)
    if origin := _ORIGIN.search(outcome.message):
        rule, line = outcome.message.partition("\n")[0], audit.auditor.statement_at(origin[1])
        yield _refused_tile(rule, line, audit)
        if _ONE_TYPE.search(rule):
            yield from (flaw for flaw in audit.flaws if (flaw.kind, flaw.line) == (Kind.MIXED_TYPES, line))


def _refused_tile(rule: str, line: str, audit: Audit) -> Flaw | None:
    """A shape or a type that the device lacks is the source's only if the source itself asks for it."""
    shape, instruction = _TILE.search(rule), _ELEMENT_TYPE.search(rule)
    for op, extents in audit.auditor.tiles.get(line, ()):
        if shape and extents[-2:] == (int(shape[1]), int(shape[2])):
            text = f"asks for a tile of {list(extents)}. Make its rows a multiple of 32 bytes, with a valid shape"
            return Flaw(Kind.REFUSED_TILE, line, f"{short(line).capitalize()} {text}.")
        if instruction and instruction[1].startswith(op.replace("_", "")[:3]):
            text = f"uses `{op}` on a type that this device lacks it for. Cast the operands first"
            return Flaw(Kind.REFUSED_TILE, line, f"{short(line).capitalize()} {text}.")
    return None
