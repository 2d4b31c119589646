"""Whose fault it is if a launch gives what its source means, and a golden or a script's own checks want more."""

import time
from collections.abc import Iterator
from types import EllipsisType

import numpy as np
from pypto import ir

from fuzzgen.run.reference import Mask
from fuzzgen.run.scripts.blame.audits import Audit, of_flaw, rounding_of, undecided
from fuzzgen.run.scripts.blame.disputes import UNSEEN, Dispute
from fuzzgen.run.scripts.request import Blame, Party
from fuzzgen.targets.pl.auditing.auditor import line_of
from fuzzgen.targets.pl.auditing.flaws import Flaw, Kind, short
from fuzzgen.targets.pl.auditing.memory import NOBODY, Tensor, extent
from fuzzgen.targets.pl.auditing.slips import mended_runs
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.pl.interpreter.values import NoMeaning

_SECONDS_FOR_SLIPS = 3.0
_HINTS = (Kind.CUT_VIEW, Kind.UNUSED_RESULT, Kind.OVERWRITTEN, Kind.UNREAD_INPUT)
_MOST_HINTS = 3
_COMPILER_IS_RIGHT = "The results are what the source means, so the source and the golden differ."


def of_disagreement(launch: Launch, dispute: Dispute | None) -> Blame:
    """`dispute` is None if the golden's values were not seen."""
    lost = sorted(launch.writable & launch.staged.not_copied_back)
    if dispute is not None and dispute.name in lost:
        return of_lost_result(launch, dispute.name)
    try:
        audit = Audit.of(launch)
    except (NoMeaning, MemoryError) as error:
        return undecided(str(error) or "that takes more memory than there is")
    if flaw := audit.first(Kind.INVALID):
        return of_flaw(flaw)
    if audit.auditor.stopped_by:
        return undecided(audit.auditor.stopped_by)
    outputs = [audit.auditor.parameters[name] for name in ([dispute.name] if dispute else launch.outputs)]
    for flaw in filter(None, _sure_causes(audit, outputs, dispute)):
        return of_flaw(flaw)
    if dispute is not None:
        return _of_dispute(launch, audit, dispute)
    if lost or not outputs:
        return of_lost_result(launch, lost[0]) if lost else undecided("it has no output")
    return _with_hints(audit, f"{_COMPILER_IS_RIGHT} {UNSEEN}", _last_store(outputs[0], ...))


def of_lost_result(launch: Launch, name: str) -> Blame:
    """The source writes to this parameter, and the runtime takes it for an input."""
    why = (
        f"The program writes to {name}, which is an input and is not copied back. "
        "If the caller needs it, declare it pl.Out or pl.InOut."
    )
    if launch.compilation is None:
        return Blame(Party.SOURCE, why)
    program = launch.compilation.program
    entry = program.get_function(launch.entry)
    if launch.outputs and _is_passed_as_output(program, entry, name):
        why = f"A kernel declares {name} an output, but the entry takes it as an input, which is not copied back."
        return Blame(Party.COMPILER, f"{why} Declare it pl.Out or pl.InOut there too.", line_of(entry))
    return Blame(Party.SOURCE, why, line_of(entry))


def _is_passed_as_output(program: ir.Program, entry: ir.Function, name: str) -> bool:
    found: list[str] = []

    class Calls(ir.IRVisitor):  # type: ignore[misc]
        def visit_call(self, call: ir.Call) -> None:
            if isinstance(call.op, ir.GlobalVar):
                directions = zip(call.args, program.get_function(call.op.name).param_directions, strict=False)
                found.extend(getattr(each, "name_hint", "") for each, way in directions if way != ir.ParamDirection.In)

    Calls().visit_function(entry)
    return name in found


def _sure_causes(audit: Audit, outputs: list[Tensor], dispute: Dispute | None) -> Iterator[Flaw | None]:
    for tensor in outputs:
        unwritten = tensor.last_writers() == NOBODY
        if dispute is not None:
            unwritten &= dispute.beyond(0.0)
        if unwritten.any() and (tensor.undefined_because or dispute):
            why = " An Out tensor is not copied to the device, so it holds garbage there." * bool(
                tensor.undefined_because
            )
            yield Flaw(
                Kind.UNWRITTEN, _last_store(tensor, ...), f"Nothing writes {extent(tensor.name, unwritten)}.{why}"
            )
    if audit.has_undefined_results():
        yield audit.first(Kind.UNWRITTEN, Kind.SHORT_OPERAND, Kind.NO_VALUE, Kind.NOT_FINITE)


def _of_dispute(launch: Launch, audit: Audit, dispute: Dispute) -> Blame:
    wrong = dispute.plainly_wrong()
    if not wrong.any():
        rounding = rounding_of(launch).get(dispute.name, 0.0)
        if blame := dispute.of_the_golden(rounding):
            return blame
        wrong = dispute.beyond(rounding)
    why, meaning = f"{_COMPILER_IS_RIGHT} {dispute.pattern(wrong)}", audit.meaning
    deadline = time.process_time() + _SECONDS_FOR_SLIPS
    for line, change, results in mended_runs(
        meaning.program, meaning.entry, meaning.fresh_arguments, audit.auditor.calls, deadline
    ):
        if dispute.is_settled_by(results[dispute.name]):
            return Blame(Party.SOURCE, f"{why}\nThey would agree if {short(line)} {change}.", line)
    return _with_hints(audit, why, _last_store(audit.auditor.parameters[dispute.name], wrong))


def _with_hints(audit: Audit, why: str, store: str) -> Blame:
    hints = [flaw for flaw in audit.flaws if flaw.kind in _HINTS][:_MOST_HINTS]
    lines = [why, *(flaw.text for flaw in hints), f"The values are stored at {short(store)}."]
    return Blame(Party.SOURCE, "\n".join(lines), hints[0].line if hints else store)


def _last_store(tensor: Tensor, where: Mask | EllipsisType) -> str:
    """Without any, it returns the line that declares the tensor."""
    last = int(np.max(tensor.last_writers()[where], initial=NOBODY))
    return tensor.line if last == NOBODY else tensor.records[last].line
