"""A kernel under construction, and how its parameters follow from its body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from fuzzgen.generate.builder.blocks import spread
from fuzzgen.generate.builder.refusals import require_interesting
from fuzzgen.generate.builder.state import Context, OpenBlock, Sample
from fuzzgen.ir.case import Kernel, Role, ScalarParameter, Style, Tensor
from fuzzgen.ir.index import Index, Scalar, value_of
from fuzzgen.ir.nodes import Block, BlockNumber, Call
from fuzzgen.ir.types import require
from fuzzgen.ir.verify import check_kernel_limits
from fuzzgen.ir.walk import tensors_read, tensors_written, use_counts, walk
from fuzzgen.oracle.evaluator import MOST_BLOCKS
from fuzzgen.oracle.frames import BLOCK_KEYS, scalar_value

if TYPE_CHECKING:
    from fuzzgen.generate.builder.builder import Builder


@dataclass
class OpenKernel:
    """Its tensor parameters get the names of the tensors that its body uses."""

    _builder: Builder
    _entry: OpenBlock
    _scalars: dict[str, Scalar] = field(default_factory=dict)
    _exports: dict[str, str] = field(default_factory=dict)
    _call: Call | None = None

    @property
    def call(self) -> Call:
        assert self._call, "the kernel's block has not ended"
        return self._call

    def scalar(self, argument: Scalar) -> str:
        """Returns a new parameter, for which the call passes this expression of the orchestration function."""
        b = self._builder
        name = b.name("n")
        b.scope.define(name, self._entry.scope.number(argument))
        b.block.pool.append(name)
        for sample in b.block.samples:
            sample.frame[name] = scalar_value(argument, sample.frame)
        self._scalars[name] = argument
        return name

    def block_number(self, which: Literal["index", "count"] = "index") -> str:
        """It is used in a kernel that runs on several blocks."""
        name = self._builder.name("n")
        self._builder.add(BlockNumber(name, which))
        return name

    def export(self, scalar: str) -> str:
        """Returns the name that the orchestration function gets for this scalar of the body."""
        self._exports[scalar] = self._builder.name("n")
        return self._exports[scalar]

    def counts_calls(self, number: Index, calls: int) -> None:
        """Says that `number` counts the calls from 0, so that each call can have inputs and outputs of its own."""
        block = self._builder.block
        block.context = replace(block.context, iteration=number, iterations=calls, may_output=True)

    def has_no_more_outputs(self) -> None:
        block = self._builder.block
        block.context = replace(block.context, may_output=False)


@contextmanager
def kernel(b: Builder, style: Style, pattern: str, blocks: Index | None) -> Iterator[OpenKernel]:
    entry = b.block
    scope = entry.scope.for_kernel(style, ChainMap(entry.scope.visible_tensors(), b.tensors.by_name))
    # A kernel that runs more than once, or not always, cannot fill another output exactly once.
    context = Context(may_output=blocks is None and entry.context.iterations == 1 and not entry.context.skippable)
    opened = OpenKernel(b, entry)
    with b.inside(OpenBlock(scope, _samples(entry.samples, blocks), context)):
        yield opened
        body = tuple(b.block.statements)

    uses = use_counts(body)
    uses.update(opened._exports.keys())
    require_interesting(all(uses[name] for each in walk(body) for name in each.results), "a value reaches no output")
    tensors, returns = parameters_of(b, scope.tensors, body)
    scalars = {name: argument for name, argument in opened._scalars.items() if uses[name]}
    parameters = tuple(ScalarParameter(name, entry.scope.number(argument)) for name, argument in scalars.items())
    finished = Kernel(
        b.name("kernel"), tensors, body, returns, parameters, style, pattern, exports=tuple(opened._exports)
    )
    check_kernel_limits(finished, scope)
    b.kernels[finished.name] = finished = b.guard.repaired_kernel(finished) if b.guard else finished
    names, exports = tuple(tensor.name for tensor in finished.tensors), tuple(opened._exports.values())
    arguments = tuple(scalars[each.name] for each in finished.scalars)
    opened._call = Call(finished.name, names, arguments, blocks, exports=exports)


def _samples(entry: list[Sample], blocks: Index | None) -> list[Sample]:
    samples = []
    for sample in entry:
        count = 1 if blocks is None else value_of(blocks, sample.frame)
        require(0 < count <= MOST_BLOCKS, "a task has a few blocks")
        samples += [
            sample.with_values({BLOCK_KEYS["index"]: index, BLOCK_KEYS["count"]: count}) for index in range(count)
        ]
    return spread(samples)


def parameters_of(b: Builder, visible: Mapping[str, Tensor], body: Block) -> tuple[tuple[Tensor, ...], tuple[str, ...]]:
    """Returns the kernel's tensors, and the names of those that it returns.

    With several of those, both are in any order.
    """
    read, written = tensors_read(body), tensors_written(body)
    inputs, outputs = [], []
    for name, tensor in visible.items():
        if name in written:
            keeps_values = tensor.role is Role.INOUT or tensor.initial_value is not None or name in read
            outputs.append(tensor.as_parameter(Role.INOUT if keeps_values else Role.OUTPUT))
        elif name in read:
            inputs.append(tensor.as_parameter(Role.INPUT))
    tensors, returns = inputs + outputs, [tensor.name for tensor in outputs]
    if len(returns) > 1:
        b.rng.shuffle(tensors)
        b.rng.shuffle(returns)
    return tuple(tensors), tuple(returns)
