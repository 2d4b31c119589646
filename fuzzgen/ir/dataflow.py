"""Which of a case's tensors its entry reads and writes, itself or through kernels, views and other names."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fuzzgen.ir.case import Case, Role
from fuzzgen.ir.nodes import Block, Call, If, Loop, View
from fuzzgen.ir.walk import find, tensors_read, walk


class Traffic(NamedTuple):
    read: set[str]
    written: set[str]
    """A tensor that one kernel both reads and writes counts only as written."""


def call_traffic(call: Call, case: Case) -> Traffic:
    """Returns it by the names that the call uses."""
    traffic = Traffic(set(), set())
    for name, parameter in zip(call.tensors, case.kernel(call.kernel).tensors, strict=True):
        if parameter.role is Role.INPUT:
            traffic.read.add(name)
        else:
            traffic.written.add(name)
    return traffic


def tensor_traffic(case: Case, block: Block | None = None) -> Traffic:
    """Returns that of a block of the orchestration function, or of all of it.

    With each name come the names that it may stand for.
    """
    block = case.main if block is None else block
    read, written = tensors_read(block), set[str]()
    for call in find(block, Call):
        traffic = call_traffic(call, case)
        read |= traffic.read
        written |= traffic.written
    stands_for = _other_names(case.main)
    return Traffic(_with_origins(read, stands_for), _with_origins(written, stands_for))


def _other_names(main: Block) -> dict[str, set[str]]:
    stands_for: dict[str, set[str]] = defaultdict(set)
    for statement in walk(main):
        if isinstance(statement, View):
            stands_for[statement.name].add(statement.tensor)
        elif isinstance(statement, Loop | If):
            for link in statement.links:
                for name in (*link.locals, *link.results):
                    stands_for[name].update(link.operands)
    return stands_for


def _with_origins(names: Iterable[str], stands_for: dict[str, set[str]]) -> set[str]:
    found, pending = set[str](), list(names)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += stands_for.get(name, ())
    return found
