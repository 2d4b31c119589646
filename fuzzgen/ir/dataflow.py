"""Which of a case's tensors its entry reads and writes, itself or through kernels."""

from typing import NamedTuple

from fuzzgen.ir.case import Case, Role
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find, tensors_read


class Traffic(NamedTuple):
    read: set[str]
    written: set[str]


def call_traffic(call: Call, case: Case) -> Traffic:
    """A tensor that the kernel both reads and writes counts as written."""
    traffic = Traffic(set(), set())
    for name, parameter in zip(call.tensors, case.kernel(call.kernel).tensors, strict=True):
        if parameter.role is Role.INPUT:
            traffic.read.add(name)
        else:
            traffic.written.add(name)
    return traffic


def tensor_traffic(case: Case) -> Traffic:
    traffic = Traffic(tensors_read(case.main), set())
    for call in find(case.main, Call):
        read, written = call_traffic(call, case)
        traffic.read.update(read)
        traffic.written.update(written)
    return traffic
