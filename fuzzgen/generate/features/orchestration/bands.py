"""The orchestration function goes down the rows of a tensor in bands, and calls a kernel for each.

It has no feature of its own.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import KernelRequest
from fuzzgen.generate.features.control_flow.loops import NESTED_LOOPS, PARALLEL, UNROLL, WHILE_LOOP
from fuzzgen.generate.features.control_flow.scalars import COMPUTED_ARGUMENTS, SCALAR_CARRIES
from fuzzgen.generate.features.kernels.grids import Band, each_tile
from fuzzgen.generate.features.kernels.vector_kernels import chain, new_vector_kernel, tile_for
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import LoopKind, Rows
from fuzzgen.ir.types import Shape, require

_MOST_BANDS = 8


@dataclass(frozen=True)
class Bands:
    """Equal bands that cover a tensor, and the tile that covers a band."""

    count: int
    rows: int
    tile: Shape


def draw_bands(b: Builder, request: KernelRequest, shape: Shape, at_least: int = 2) -> Bands:
    counts = [count for count in range(at_least, _MOST_BANDS + 1) if shape[0] % count == 0]
    with_whole_blocks = [count for count in counts if shape[0] // count % 8 == 0]
    require(counts, "no few equal bands cover the rows")
    count = b.rng.choice((with_whole_blocks if with_whole_blocks and b.chance(0.6) else counts)[:4])
    rows = shape[0] // count
    return Bands(count, rows, tile_for(b, request, (rows, *shape[1:]), split=rows > 8 and b.chance(0.4)))


def entry_loop_kind(b: Builder, independent: bool) -> LoopKind:
    if b.maybe(UNROLL, 0.3):
        return "unroll"
    if independent and (b.maybe(PARALLEL) or b.chance(0.2)) and "parallel" in b.limits.loops:
        return "parallel"
    return "while" if b.maybe(WHILE_LOOP) else "range"


@contextmanager
def each_band(b: Builder, count: int, of: Tensor | None = None) -> Iterator[Index]:
    """Gives the number of the band: a loop's index, a sum over two loops, or a scalar that a loop carries.

    If the bands are `of` a dynamic tensor, the orchestration function asks it how many there are.
    """
    if of and of.dynamic:
        b.add(extent := Rows(b.name("n"), of.name))
        with _band_loop(b, arith("//", extent.name, of.shape[0] // count)) as number:
            yield number
        return
    if b.maybe(COMPUTED_ARGUMENTS, 0.4):
        with _band_loop(b, b.argument(count)) as number:
            yield number
        return
    if b.limits.floor_division and b.chance(0.1):
        with b.loop(-1, count - 1, -1) as loop:
            yield loop.index
        return
    if b.maybe(SCALAR_CARRIES):
        with b.loop(count, carry=[b.let(0)]) as loop:
            yield loop.value
            loop.next(b.let(arith("+", loop.value, 1)))
        return
    in_two_loops = count % 2 == 0 and count > 2 and (b.maybe(NESTED_LOOPS) or b.chance(0.25))
    with ExitStack() as loops:
        total: Index = 0
        for length in (2, count // 2) if in_two_loops else (count,):
            index = loops.enter_context(b.loop(length, kind=entry_loop_kind(b, independent=True))).index
            total = arith("+", arith("*", total, length), index)
        yield total


@contextmanager
def _band_loop(b: Builder, count: Index) -> Iterator[Index]:
    is_parallel = "parallel" in b.limits.loops and b.chance(0.5)
    with b.loop(count, kind="parallel" if is_parallel else "range") as loop:
        yield loop.index


def call_for_band(b: Builder, request: KernelRequest, output: Tensor, bands: Bands, number: Index) -> None:
    # Either side may turn the number of the band into its first row.
    scale = b.rng.choice((1, bands.rows))
    with new_vector_kernel(b, bands.tile) as kernel:
        given = kernel.scalar(arith("*", number, scale))
        kernel.counts_calls(arith("//", given, scale), bands.count)
        with each_tile(b, output, bands.tile, Band(arith("*", given, bands.rows // scale), bands.rows)) as cell:
            b.store(chain(b, request, output, cell), output, cell.offsets)
    b.add(kernel.call)


def band_by_band(b: Builder, request: KernelRequest, output: Tensor, at_least: int = 2) -> None:
    bands = draw_bands(b, request, output.shape, at_least)
    with each_band(b, bands.count, of=output) as number:
        call_for_band(b, request, output, bands, number)
