"""Stages that arrange vector kernels in the entry: in loops and branches, twice, in place, or in part."""

from dataclasses import replace

from fuzzgen.contracts import InRange
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.kernel import cover
from fuzzgen.generate.stages.vector import (
    Request,
    Stage,
    chain_over,
    open_vector_kernel,
    tile_for,
    vector_kernel,
)
from fuzzgen.ir.index import Condition, arith
from fuzzgen.ir.nodes import Call, If, Loop, LoopKind, Read, Role, Statement, Tensor
from fuzzgen.ir.types import Number, require


def _append(draft: Draft, *statements: Statement) -> None:
    """Adds statements to the entry that have not been evaluated as they stand."""
    scalars: dict[str, object] = {}
    for statement in statements:
        draft.run(statement, scalars)
    draft.main += statements


def _loop(draft: Draft, index: str, count: int, call: Call, independent: bool) -> Loop:
    draft.types[index] = Number.INDEX
    kind: LoopKind = "while" if draft.maybe("while_loop") else "range"
    if independent and draft.maybe("parallel"):
        kind = "parallel"
    return Loop(index, 0, count, 1, (call,), kind="unroll" if draft.maybe("unroll", 0.3) else kind)


def call_loop(draft: Draft, request: Request) -> Tensor:
    """The entry goes down the rows, and the kernel does one band."""
    output = request.result(draft)
    tile = tile_for(draft, request, output.shape, split=True)
    count, left = divmod(output.shape[0], tile[0])
    require(not left and 1 < count <= 8, "the bands are few and equal")
    kernel, index = open_vector_kernel(draft, request, tile), draft.name("i")
    scaled = draft.rng.random() < 0.5
    step = tile[0] if scaled else 1
    band = kernel.scalar(arith("*", index, step), range(0, count * step, step))
    kernel.root.trip, kernel.root.trips = arith("//", band, step), count
    cover(kernel.root, output, tile, chain_over(request, output), (arith("*", band, tile[0] // step), tile[0]))
    draft.main.append(_loop(draft, index, count, kernel.finish(), independent=True))
    return output


def call_branch(draft: Draft, request: Request) -> Tensor:
    output, rng = request.result(draft), draft.rng
    calls = []
    for _ in range(2):
        calls.append(vector_kernel(draft, replace(request, ops=max(request.ops // 2, 1)), output, alone=False))
        draft.reset(output)
    before: list[Statement] = []
    if rng.random() < 0.5:
        name = draft.argument(rng.randint(0, 3))
    else:
        name = draft.name("n")
        draft.types[name] = Number.INDEX
        before.append(Read(name, draft.indices((8,), InRange(0, 4)).name, (rng.randrange(8),)))
    _append(draft, *before, If(Condition(rng.choice(("<", ">=")), name, 2), (calls[0],), (calls[1],)))
    return output


def called_twice(draft: Draft, request: Request) -> Tensor:
    """The second call takes the result of the first."""
    source = request.main
    require(source.shape == request.shape and not source.dynamic, "the result can stand for the input")
    between = draft.output(source.shape, source.dtype, Role.SCRATCH)
    first = vector_kernel(draft, request, between, alone=False)
    draft.main.append(first)
    output = request.result(draft)
    passed = {source.name: between.name, between.name: output.name}
    _append(draft, replace(first, tensors=tuple(passed.get(name, name) for name in first.tensors)))
    return output


def _cut(draft: Draft, request: Request) -> int:
    rows = request.shape[0]
    require(rows >= 16 and not request.main.dynamic, "too few rows to cut")
    return draft.rng.randint(1, rows // 8 - 1) * 8


def two_sources(draft: Draft, request: Request) -> Tensor:
    """Two kernels each fill part of one scratch tensor."""
    require(not request.final, "only a scratch tensor is filled so")
    cut, output = _cut(draft, request), request.result(draft)
    for rows in draft.rng.sample([(0, cut), (cut, output.shape[0] - cut)], 2):
        draft.main.append(vector_kernel(draft, replace(request, ops=max(request.ops // 2, 1)), output, rows))
    return output


def partial_output(draft: Draft, request: Request) -> Tensor:
    require(request.final, "only an output has first values to keep")
    cut, output = _cut(draft, request), draft.output(request.shape, request.main.dtype, Role.INOUT)
    rows = draft.rng.choice([(0, cut), (cut, output.shape[0] - cut)])
    draft.main.append(vector_kernel(draft, request, output, rows))
    return output


def in_place(draft: Draft, request: Request) -> Tensor:
    """The kernel updates an output, perhaps several times over."""
    require(request.final, "only an output has first values to update")
    output = draft.output(request.shape, request.main.dtype, Role.INOUT)
    again = draft.maybe("call_loop")
    call = vector_kernel(draft, replace(request, inputs=(*request.inputs, output)), output, alone=not again)
    if again:
        draft.reset(output)
        _append(draft, _loop(draft, draft.name("i"), draft.rng.randint(2, 3), call, independent=False))
    else:
        draft.main.append(call)
    return output


STAGES = [
    Stage(call_loop, ("call_loop",)),
    Stage(call_branch, ("call_branch",)),
    Stage(called_twice, ("called_twice",)),
    Stage(two_sources, ("scratch_sources",)),
    Stage(partial_output, ("partial_output",)),
    Stage(in_place, ("inout",)),
]
