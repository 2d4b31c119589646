"""Kernels that move whole rows to places that an index tensor gives at run time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fuzzgen.contracts import Distinct, Injection, InRange, Offsets, Permutation
from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import few
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.kernel import OpenKernel
from fuzzgen.generate.moves.branches import arm
from fuzzgen.generate.stages.vector import Request, Stage
from fuzzgen.ir.index import Condition, Index, arith, value_of
from fuzzgen.ir.nodes import If, Loop, Role, Store, Tensor
from fuzzgen.ir.types import require

_MOST_ROWS = 32
"""Each row is a trip of its own, and a task of its own on some targets."""


def row_source(draft: Draft, request: Request) -> tuple[Tensor, OpenKernel]:
    (source, *others), shape = request.inputs, request.shape
    require(not others and len(shape) == 2 and not source.dynamic, "rows are taken from one static matrix")
    require(4 <= shape[0] <= _MOST_ROWS and 1 < shape[1] <= 256, "too many rows, or too long ones")
    kernel = OpenKernel.start(draft, (1, shape[1]))
    kernel.root.may_output = False
    return source, kernel


def load_row(b: Builder, tensor: Tensor, row: Index) -> str:
    return b.load(tensor, (row, 0), (1, tensor.shape[1]))


@contextmanager
def each(b: Builder, start: Index, stop: Index) -> Iterator[tuple[Builder, str]]:
    """The body and the index of a loop that carries nothing."""
    loop = Loop(b.draft.name("i"), start, stop, 1, ())
    body = b.inside(loop, 1)
    # Runtime bounds give no count of the trips, so new inputs are the same in each.
    body.trip, body.trips = b.trip, b.trips
    yield body, loop.index
    b.add(replace(loop, body=tuple(body.statements)), evaluated=True)


def where_live(b: Builder, row: str) -> tuple[Builder, Condition]:
    """The arm for entries of a map that are not -1, with only the trips that take it."""
    test, then = Condition(">=", row, 0), arm(b)
    then.lanes = [lane for lane in then.lanes if value_of(test, lane)]
    require(then.lanes, "every entry is dropped")
    return then, test


def gather_rows(draft: Draft, request: Request) -> Tensor:
    source, kernel = row_source(draft, request)
    count = source.shape[0]
    index = draft.indices((count,), draft.rng.choice((InRange(0, count), Distinct(count))))
    output = request.result(draft)
    with each(kernel.root, 0, count) as (b, i):
        b.add(Store(few(b, load_row(b, source, b.read(index, i))), output.name, (i, 0)))
    draft.main.append(kernel.finish("gather_rows"))
    return output


def scatter_rows(draft: Draft, request: Request) -> Tensor:
    """Through a permutation, or into a larger output with some rows dropped."""
    source, kernel = row_source(draft, request)
    count, width = source.shape
    dropping = request.final and draft.rng.random() < 0.6
    index = draft.indices((count,), Injection(count + 8, count // 4) if dropping else Permutation())
    output = draft.output((count + 8, width), source.dtype, Role.INOUT) if dropping else request.result(draft)
    with each(kernel.root, 0, count) as (b, i):
        row = b.read(index, i)
        body, test = where_live(b, row) if dropping else (b, None)
        body.add(Store(few(body, load_row(body, source, i)), output.name, (row, 0)))
        if test:
            b.add(If(test, tuple(body.statements)))
    draft.main.append(kernel.finish("scatter_rows"))
    return output


def segments(draft: Draft, request: Request) -> Tensor:
    """Adds to each row a row of its segment's own. Cumulative offsets say where the segments lie."""
    source, kernel = row_source(draft, request)
    count = draft.rng.randint(2, 4)
    offsets = draft.indices((count + 1,), Offsets(source.shape[0]))
    table, output = draft.input((count, source.shape[1]), source.dtype), request.result(draft)
    with (
        each(kernel.root, 0, count) as (outer, segment),
        each(outer, outer.read(offsets, segment), outer.read(offsets, arith("+", segment, 1))) as (b, i),
    ):
        total = b.apply("add", load_row(b, source, i), load_row(b, table, segment))
        b.add(Store(few(b, total), output.name, (i, 0)))
    draft.main.append(kernel.finish("segments"))
    return output


STAGES = [
    Stage(gather_rows, ("gather_rows",), 0.4),
    Stage(scatter_rows, ("scatter_rows",), 0.4),
    Stage(segments, ("segments",), 0.4),
]
