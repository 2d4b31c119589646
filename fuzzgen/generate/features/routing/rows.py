"""Kernels that move whole rows to places that an index tensor gives at run time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from fuzzgen.contracts import Distinct, Injection, InRange, Offsets, Permutation
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.vector.dtypes import convert, index_dtype
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.index import Condition, Index, arith
from fuzzgen.ir.types import DType, require

_MOST_ROWS = 32
"""Each row is an iteration of its own, and a task of its own on some targets."""


def takes_rows_of_one_matrix(request: KernelRequest) -> bool:
    shape = request.shape
    is_one_matrix = len(request.inputs) == 1 and len(shape) == 2 and not request.main.dynamic
    return is_one_matrix and 4 <= shape[0] <= _MOST_ROWS and 1 < shape[1] <= 256


@contextmanager
def kernel_on_rows(b: Builder, source: Tensor, pattern: str) -> Iterator[None]:
    """Calls the kernel when the block ends."""
    with new_kernel(b, (1, source.shape[1]), pattern=pattern) as kernel:
        kernel.has_no_more_outputs()
        yield
    b.add(kernel.call)


@contextmanager
def each_row(b: Builder, stop: Index, start: Index = 0) -> Iterator[str]:
    """A loop in which new inputs are the same for all rows, since its bounds may give no count of the iterations."""
    outer = b.context
    with b.loop(stop, start) as loop:
        b.block.context = replace(b.context, iteration=outer.iteration, iterations=outer.iterations)
        yield loop.index


def load_row(b: Builder, tensor: Tensor, row: Index) -> str:
    return b.load(tensor, (row, 0), (1, tensor.shape[1]))


def is_kept(row: str) -> Condition:
    """A map drops an entry with -1."""
    return Condition(">=", row, 0)


def gather_rows(b: Builder, request: KernelRequest) -> Tensor:
    source, count = request.main, request.shape[0]
    index = b.tensors.indices((count,), b.rng.choice((InRange(0, count), Distinct(count))), dtype=index_dtype(b))
    output = request.result(b)
    with kernel_on_rows(b, source, GATHER_ROWS.name), each_row(b, count) as i:
        b.store(grow_a_little(b, load_row(b, source, b.read(index, i))), output, (i, 0))
    return output


def scatter_rows(b: Builder, request: KernelRequest) -> Tensor:
    """It goes through a permutation, or into a larger output with some rows dropped."""
    source = request.main
    count, width = source.shape
    drops_rows = request.final and b.chance(0.6)
    if drops_rows:
        index = b.tensors.indices((count,), Injection(count + 8, count // 4), dtype=index_dtype(b))
        output = b.tensors.output((count + 8, width), source.dtype, Role.INOUT)
    else:
        index, output = b.tensors.indices((count,), Permutation()), request.result(b)
    with kernel_on_rows(b, source, SCATTER_ROWS.name), each_row(b, count) as i:
        row = b.read(index, i)
        with b.branch(is_kept(row), guard=True) if drops_rows else nullcontext():
            b.store(grow_a_little(b, load_row(b, source, i)), output, (row, 0))
    return output


def segments(b: Builder, request: KernelRequest) -> Tensor:
    """Adds to each row a row of its segment's own. Cumulative offsets say where the segments lie."""
    source, count = request.main, b.rng.randint(2, 4)
    offsets = b.tensors.indices((count + 1,), Offsets(source.shape[0]), dtype=index_dtype(b))
    table, output = b.tensors.input((count, source.shape[1]), source.dtype), request.result(b)
    with kernel_on_rows(b, source, SEGMENTS.name), each_row(b, count) as segment:
        start, stop = b.read(offsets, segment), b.read(offsets, arith("+", segment, 1))
        with each_row(b, stop, start) as i:
            total = b.apply("add", load_row(b, source, i), load_row(b, table, segment))
            b.store(grow_a_little(b, total), output, (i, 0))
    return output


def paged_cache(b: Builder, request: KernelRequest) -> Tensor:
    """Each row goes to the slot that its position has in a cache of pages. A table says where each page lies."""
    require(request.final, "the cache keeps its other rows, so it is an output")
    source = request.main
    count, width = source.shape
    page_rows = b.rng.choice((4, 8, 16))
    pages = count // page_rows + b.rng.randint(1, 2)
    positions = b.tensors.indices((count,), Distinct(pages * page_rows), dtype=index_dtype(b))
    table = b.tensors.indices((pages,), Permutation(), dtype=index_dtype(b))
    dtype = DType.BF16 if source.dtype is DType.FP32 and b.chance(0.4) else source.dtype
    cache = b.tensors.output((pages * page_rows, width), dtype, Role.INOUT)
    with kernel_on_rows(b, source, PAGED_CACHE.name), each_row(b, count) as i:
        position = b.read(positions, i)
        page = b.read(table, arith("//", position, page_rows))
        slot = arith("+", arith("*", page, page_rows), arith("%", position, page_rows))
        b.store(convert(b, grow_a_little(b, load_row(b, source, i)), dtype), cache, (slot, 0))
    return cache


def row_pattern(
    name: str, description: str, build: Callable[[Builder, KernelRequest], Tensor], weight: float
) -> Feature:
    """Returns a feature that is a whole kernel, which carries the feature's name as its pattern."""
    generator = KernelGenerator(build, weight, fits=takes_rows_of_one_matrix)
    return Feature(
        name, Group.ROUTING, description, lambda facts: facts.kernel.pattern.partition(":")[0] == name, (generator,)
    )


GATHER_ROWS = row_pattern("gather_rows", "Rows loaded at indices read from a tensor", gather_rows, 0.5).as_rare()
SCATTER_ROWS = row_pattern(
    "scatter_rows", "Rows stored at distinct indices read from a tensor", scatter_rows, 0.6
).as_rare()
SEGMENTS = row_pattern("segments", "Runs of rows whose bounds are read from a tensor", segments, 1.0).as_rare()
PAGED_CACHE = row_pattern("paged_cache", "Rows stored in a cache through a page table", paged_cache, 2.0).as_rare()
