"""Names the tasks of a finished entry, and tells each what to wait for. task_graphs.py has the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.ir.case import Case
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Block, Call, Carry, GetTask, HandOut, If, Loop, Merge, NoTasks, SetTask, Statement, View
from fuzzgen.ir.types import require
from fuzzgen.ir.walk import find, rewrite, tensors_read

Collecting = Literal["list", "chain"]
"""How the tasks inside a loop, branch or view are named: each in its place of a list, or each after the one before."""


@dataclass(frozen=True)
class NamedStep:
    """One statement of the orchestration function, with its tasks named."""

    declarations: Block
    statements: Block
    tasks: str
    """Whoever waits for this task or list waits for all tasks of the step."""
    is_list: bool = False


def must_follow(case: Case, later: Statement, earlier: Statement) -> bool:
    """Says whether one of the two writes a tensor that the other touches."""
    first, second = tensor_traffic(case, (earlier,)), tensor_traffic(case, (later,))
    return bool(first.written & (second.read | second.written) or first.read & second.written)


def named(b: Builder, case: Case, step: Statement, after: Sequence[str], collecting: Collecting) -> NamedStep:
    if isinstance(step, Call):
        call = _waiting(b, step, after)
        return NamedStep((), (call,), _task_of(call))
    loops = find((step,), Loop)
    parallel = [loop for loop in loops if loop.kind == "parallel"]
    if all(loop.iterations is not None for loop in loops) and (collecting == "list" or len(parallel) > 1):
        return _ListOfTasks(b, case, after).of(step)
    # Only a parallel loop of a constant number of iterations can yield its tasks.
    step = rewrite((step,), _in_order_unless_constant)[0]
    return _ChainOfTasks(b, after).of(step)


def _in_order_unless_constant(statement: Statement) -> Statement:
    if isinstance(statement, Loop) and statement.kind == "parallel" and statement.iterations is None:
        return replace(statement, kind="range")
    return statement


def _waiting(b: Builder, call: Call, after: Sequence[str]) -> Call:
    return replace(call, task=call.task or b.name("k"), after=tuple(dict.fromkeys((*call.after, *after))))


def _task_of(call: Call) -> str:
    assert call.task
    return call.task


class _ListOfTasks:
    def __init__(self, b: Builder, case: Case, after: Sequence[str]) -> None:
        self._builder, self._case, self._after = b, case, tuple(after)
        self._name = b.name("list")
        self._size = 0

    def of(self, step: Statement) -> NamedStep:
        if self._iterations_depend_on_each_other(step):
            self._after = (*self._after, self._name)
        statements = self._collect((step,), iteration=0, iterations=1)
        return NamedStep((NoTasks(self._name, self._size),), statements, self._name, is_list=True)

    def _iterations_depend_on_each_other(self, step: Statement) -> bool:
        kernels = [self._case.kernel(call.kernel) for call in find((step,), Call)]
        updates = any(tensors_read(kernel.body).intersection(kernel.returns) for kernel in kernels)
        return updates or any(loop.carries for loop in find((step,), Loop))

    def _collect(self, block: Block, iteration: Index, iterations: int) -> Block:
        """The calls of one block run one after another."""
        collected: list[Statement] = []
        previous: tuple[str, ...] = ()
        for statement in block:
            if isinstance(statement, Call):
                call = _waiting(self._builder, statement, (*self._after, *previous))
                previous = (_task_of(call),)
                collected += [call, SetTask(self._name, arith("+", self._size, iteration), _task_of(call))]
                self._size += iterations
            elif isinstance(statement, Loop) and find(statement.body, Call):
                count = statement.iterations
                covers = (statement.start, statement.step) in ((0, 1), ((count or 0) - 1, -1))
                require(count and covers, "a list needs a loop whose indices are its positions")
                assert count
                inner = arith("+", arith("*", iteration, count), statement.index)
                collected.append(statement.with_blocks([self._collect(statement.body, inner, iterations * count)]))
            else:
                blocks = [self._collect(inner, iteration, iterations) for inner in statement.blocks]
                collected.append(statement.with_blocks(blocks))
        return tuple(collected)


class _ChainOfTasks:
    def __init__(self, b: Builder, after: Sequence[str]) -> None:
        self._builder, self._after = b, tuple(after)

    def of(self, step: Statement) -> NamedStep:
        nothing = NoTasks(self._builder.name("k"))
        statements, last = self._thread((step,), nothing.name)
        return NamedStep((), (nothing, *statements), last)

    def _thread(self, block: Block, last: str) -> tuple[Block, str]:
        """Returns the block with each call after the one before, and the name of the last task."""
        threaded = []
        for statement in block:
            if find((statement,), Call):
                statement, last = self._through(statement, last)
            threaded.append(statement)
        return tuple(threaded), last

    def _through(self, statement: Statement, last: str) -> tuple[Statement, str]:
        name = self._builder.name
        if isinstance(statement, Call):
            call = _waiting(self._builder, statement, (*self._after, last))
            return call, _task_of(call)
        result = name("k")
        if isinstance(statement, Loop):
            carried = name("k")
            body, inner_last = self._thread(statement.body, carried)
            carry = Carry(carried, last, inner_last, result)
            return replace(statement, body=body, carries=(*statement.carries, carry)), result
        if isinstance(statement, If):
            (then, first), (orelse, second) = self._thread(statement.then, last), self._thread(statement.orelse, last)
            merges = (*statement.merges, Merge(result, first, second))
            return replace(statement, then=then, orelse=orelse, merges=merges), result
        require(isinstance(statement, View), "no task is handed out of a scope")
        assert isinstance(statement, View)
        body, inner_last = self._thread(statement.body, last)
        return replace(statement, body=body, hand_outs=(HandOut(result, inner_last),)), result


def each_of_list(b: Builder, step: NamedStep) -> list[GetTask]:
    """Returns statements that name the tasks of a step's list one by one."""
    (declaration,) = step.declarations
    assert isinstance(declaration, NoTasks) and declaration.count
    return [GetTask(b.name("k"), step.tasks, position) for position in range(declaration.count)]
