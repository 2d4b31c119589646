"""Says which of two cases is the smaller."""

import math
from typing import NamedTuple

from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.kernel_facts.calls import reorders_its_returns
from fuzzgen.triage.reduce.cases.cleanup import renumbered

PLAIN_OPS = ("neg", "add", "adds", "row_sum", "col_sum", "row_add_by", "col_add_by", "matmul", "matmul_acc", "lt")
"""What an op of the same family becomes if the failure does not depend on it."""


class Size(NamedTuple):
    """Compared from the first field to the last."""

    statements: int
    oddities: int
    """Features, ops that are not plain, options that are not the default, further ranks, and windows."""
    elements: int
    characters: int
    """Of its JSON, so that at last short constants and simple indices win."""


def size(program: Program) -> Size:
    case = program.case
    elements = sum(math.prod(tensor.shape) for tensor in case.tensors)
    return Size(statement_count(case), _oddities(program), elements, len(to_json(renumbered(case))))


def _oddities(program: Program) -> int:
    case, target = program.case, program.target
    count = (case.backend != target.default_backend) + (case.planner != target.default_planner)
    count += case.ranks - 1 + sum(tensor.is_window for tensor in case.tensors)
    for facts in program.facts:
        count += sum(1 for feature in FEATURES.values() if feature.recognise(facts))
        count += sum(1 for value in facts.values.values() if value.op not in (None, *PLAIN_OPS))
        count += reorders_its_returns(facts)
    return count
