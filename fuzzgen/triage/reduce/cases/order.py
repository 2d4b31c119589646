"""Says which of two cases is the smaller."""

import math
from functools import cache

from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.kernel_facts.calls import reorders_its_returns
from fuzzgen.triage.reduce.cases.cleanup import renumbered

PLAIN_OPS = ("neg", "add", "adds", "row_sum", "col_sum", "row_add_by", "col_add_by", "matmul", "matmul_acc", "lt")
"""What an op of the same family becomes if the failure does not depend on it."""


class Size:
    """The measures are compared in order. The first mostly decides, so each is taken only when it is needed."""

    def __init__(self, program: Program) -> None:
        self._measured = cache(lambda measure: measure(program))

    def __lt__(self, other: "Size") -> bool:
        for measure in (_statements, _oddities, _elements, _characters):
            own, others = self._measured(measure), other._measured(measure)
            if own != others:
                return bool(own < others)
        return False


def _statements(program: Program) -> int:
    return statement_count(program.case)


def _oddities(program: Program) -> int:
    """Counts features, ops that are not plain, options that are not the default, further ranks, and windows."""
    case, target = program.case, program.target
    count = (case.backend != target.default_backend) + (case.planner != target.default_planner)
    count += case.ranks - 1 + sum(tensor.is_window for tensor in case.tensors)
    for facts in program.facts:
        count += sum(1 for feature in FEATURES.values() if feature.recognise(facts))
        count += sum(1 for value in facts.values.values() if value.op not in (None, *PLAIN_OPS))
        count += reorders_its_returns(facts)
    return count


def _elements(program: Program) -> int:
    return sum(math.prod(tensor.shape) for tensor in program.case.tensors)


def _characters(program: Program) -> int:
    """With this, short constants and simple indices win at last."""
    return len(to_json(renumbered(program.case)))
