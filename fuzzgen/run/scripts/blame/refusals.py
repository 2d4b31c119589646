"""Whose fault it is if a program does not compile."""

import math
from typing import Any

from pypto import ir

from fuzzgen.run.outcome import Outcome
from fuzzgen.run.scripts.request import Blame, Party
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.auditing.auditor import line_of
from fuzzgen.targets.pl.auditing.flaws import short

_NO_ROOM = "exceeds platform limit"
_MEMORY = ("assemble", "store", "tensor.create", "tensor.reshape", "tensor.view")


def of_refusal(outcome: Outcome, program: Any) -> Blame:
    """`program` is None if the front end made none."""
    if _NO_ROOM in outcome.message and program is not None and (tiles := _tiles(program)):
        _, shape, line = max(tiles, key=lambda tile: tile[0])
        why = f"Its tiles do not fit in on-chip memory. The largest is {shape}, at {short(line)}."
        return Blame(Party.SOURCE, why, line)
    if outcome.verdict is Verdict.REJECTED:
        report = " If the program is valid, `fuzzgen reduce` writes a report." * (program is not None)
        return Blame(Party.SOURCE, f"The compiler refuses it as a user's error.{report}")
    return Blame(Party.COMPILER, "It must either compile a program or refuse it as a user's error.")


def _tiles(program: Any) -> list[tuple[int, list[int], str]]:
    """Returns the size in bits, the shape and the line of each value that a kernel loads or computes."""
    found = []

    class Assignments(ir.IRVisitor):  # type: ignore[misc]
        def visit_assign_stmt(self, statement: Any) -> None:
            note(statement.value, line_of(statement))

    def note(value: Any, line: str) -> None:
        if not isinstance(value, ir.Call):
            return
        shape = [getattr(extent, "value", 0) for extent in getattr(value.type, "shape", ())]
        is_memory = isinstance(value.op, ir.GlobalVar) or value.op.name.endswith(_MEMORY)
        if shape and not is_memory:
            found.append((math.prod(shape) * value.type.dtype.get_bit(), shape, line))
        for operand in value.args:
            note(operand, line)

    Assignments().visit_program(program)
    return found
