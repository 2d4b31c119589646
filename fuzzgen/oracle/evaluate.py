"""The expected outputs of a whole case, and the tolerances that follow from their bounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzgen.ir.case import Case, Role
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.types import Invalid, Type, require
from fuzzgen.ops.numbers import Array, Bounded
from fuzzgen.oracle.evaluator import Evaluator
from fuzzgen.oracle.frames import Frame
from fuzzgen.oracle.inputs import draw
from fuzzgen.oracle.memory import Contents, Memory
from fuzzgen.oracle.ranks import Rank, World
from fuzzgen.oracle.tasks import Waits, asked_order
from fuzzgen.oracle.turns import take_turns

_WORTH_FREEING = 1 << 16
"""Elements."""


class PartlyWritten(Invalid):
    """An output without first values has an element that nothing wrote."""


class Expected(NamedTuple):
    outputs: dict[str, Bounded]
    order: tuple[Waits, ...]
    """What the program tells each call to wait for. Empty if it names no task."""


def evaluate(case: Case, types: Mapping[str, Type], estimates: Mapping[str, float] | None = None) -> Expected:
    """`estimates` are those of the device that will run it. Raises `Invalid`."""
    memory = Memory({tensor.name: Contents.at_start(tensor) for tensor in case.tensors})
    evaluator = Evaluator(types, {kernel.name: kernel for kernel in case.kernels}, memory, estimates=estimates or {})
    return _run(case, evaluator) if case.ranks == 1 else _run_on_ranks(case, evaluator)


def _run(case: Case, evaluator: Evaluator) -> Expected:
    with np.errstate(all="ignore"):
        frame: Frame = {argument.name: argument.value for argument in case.arguments}
        for statement, dead in zip(case.main, _dead_after_each_statement(case), strict=True):
            evaluator.step(statement, frame)
            evaluator.memory.forget(dead)
    return expected_of(case, evaluator.memory)


def _run_on_ranks(case: Case, evaluator: Evaluator) -> Expected:
    """Each output has one item for each rank."""
    world, inputs = World(case), {tensor.name: draw(tensor) for tensor in case.given_tensors if tensor.fill}
    outputs: dict[int, dict[str, Bounded]] = {}

    def run(rank: int) -> None:
        own = {each.name: Contents(each, inputs[each.name][rank]) for each in case.tensors if each.fill}
        memory = Memory({**evaluator.memory.at_start, **own})
        outputs[rank] = _run(case, replace(evaluator, memory=memory, rank=Rank(world, rank))).outputs

    require(take_turns(partial(run, rank) for rank in range(case.ranks)), "the ranks wait for each other")
    return Expected({name: _stacked([outputs[rank][name] for rank in sorted(outputs)]) for name in outputs[0]}, ())


def _stacked(parts: Sequence[Bounded]) -> Bounded:
    value = np.stack([each.value for each in parts])
    if all(each.error is None for each in parts):
        return Bounded(value)
    return Bounded(value, np.stack([np.broadcast_to(each.slack, each.value.shape) for each in parts]))


def _dead_after_each_statement(case: Case) -> list[set[str]]:
    """Returns the large scratch tensors that no later statement of the orchestration function touches."""
    scratch = (tensor for tensor in case.tensors if tensor.role is Role.SCRATCH)
    untouched = {tensor.name for tensor in scratch if math.prod(tensor.shape) >= _WORTH_FREEING}
    dead = []
    for statement in reversed(case.main):
        touched = set().union(*tensor_traffic(case, (statement,))) if untouched else set()
        dead.append(untouched & touched)
        untouched -= touched
    return dead[::-1]


def expected_of(case: Case, memory: Memory) -> Expected:
    outputs = {each.name: Bounded(memory[each.name].value, memory[each.name].error) for each in case.results}
    for name, output in outputs.items():
        if not np.isfinite(output.value).all():
            raise PartlyWritten(f"{name} is not written whole")
    return Expected(outputs, asked_order(memory.tasks))


def plain_tolerance(expected: Array, atol: float, rtol: float) -> Array:
    return atol + rtol * np.abs(expected)


def tolerance(case: Case, expected: Bounded) -> Array | float:
    """Returns one for each element. The case's own `atol` and `rtol` override the bound."""
    if case.atol is None and case.rtol is None:
        return expected.slack
    return plain_tolerance(expected.value, case.atol or 0.0, case.rtol or 0.0)


def covering_tolerances(case: Case, outputs: Mapping[str, Bounded]) -> tuple[float, float]:
    """Returns one `atol` and one `rtol` that allow every element its bound, for checkers that take no more."""
    if case.atol is not None or case.rtol is not None:
        return case.atol or 0.0, case.rtol or 0.0
    inexact = [(np.abs(each.value), each.error) for each in outputs.values() if each.error is not None]
    # Relative to the mean too, or a result near zero would decide the figure.
    rtol = _round_up(max((float((error / (size + size.mean() + 1e-300)).max()) for size, error in inexact), default=0))
    atol = max((float((error - rtol * size).max()) for size, error in inexact), default=0)
    return _round_up(atol), rtol


def _round_up(number: float) -> float:
    """Rounds to two digits."""
    return float(f"{number * 1.06:.1e}") if number > 0 else 0.0
