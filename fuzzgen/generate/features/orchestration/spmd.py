"""Kernels that run on several blocks at once (SPMD), and atomic adds."""

from dataclasses import replace

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.kernels import OpenKernel
from fuzzgen.generate.builder.values import combine, fresh
from fuzzgen.generate.features.kernels.grids import Band, each_tile
from fuzzgen.generate.features.kernels.vector_kernels import chain, new_vector_kernel, tile_for, vector_call
from fuzzgen.generate.features.orchestration.bands import Bands, draw_bands
from fuzzgen.generate.features.orchestration.calls import with_half_the_ops
from fuzzgen.ir.case import Argument, Case, Kernel, Role, Tensor
from fuzzgen.ir.edits import site_of, with_kernel
from fuzzgen.ir.index import Arith, Condition, Index, arith, substitute, variables
from fuzzgen.ir.nodes import Block, BlockNumber, Call, Launch, Loop, Rows, Store
from fuzzgen.ir.types import Invalid, require
from fuzzgen.ir.walk import find, rename, use_counts
from fuzzgen.kernel_facts.facts import Facts


def count_of_blocks(b: Builder, count: int) -> Index:
    """Returns a constant, or an expression that the compiler cannot work out."""
    if not b.maybe(COMPUTED_BLOCKS, 0.8):
        return count
    if b.chance(0.5):
        return arith("//", arith("+", b.argument(count * 8 - b.rng.randint(0, 7)), 7), 8)
    return Arith("+", b.read(b.tensors.indices((8,), InRange(count - 1, count)), b.rng.randrange(8)), 1)


def _add_call(b: Builder, kernel: OpenKernel) -> None:
    b.add(replace(kernel.call, launch=Launch(sync_start=b.chance(0.2))))


def _write_band(b: Builder, request: KernelRequest, output: Tensor, bands: Bands, number: Index) -> None:
    with each_tile(b, output, bands.tile, Band(arith("*", number, bands.rows), bands.rows)) as cell:
        b.store(chain(b, request, output, cell), output, cell.offsets)


def band_for_each_block(b: Builder, request: KernelRequest) -> Tensor:
    output = request.result(b)
    bands = draw_bands(b, request, output.shape)
    with new_vector_kernel(b, bands.tile, blocks=count_of_blocks(b, bands.count)) as kernel:
        block = kernel.block_number()
        kernel.counts_calls(block, bands.count)
        _write_band(b, request, output, bands, block)
    _add_call(b, kernel)
    return output


def bands_dealt_to_blocks(b: Builder, request: KernelRequest) -> Tensor:
    """The blocks take turns. If their number does not divide that of the bands, some have one turn less."""
    output = request.result(b)
    bands = draw_bands(b, request, output.shape)
    count = b.rng.randint(2, 5)
    with new_vector_kernel(b, bands.tile, blocks=count_of_blocks(b, count)) as kernel:
        block = kernel.block_number()
        blocks = kernel.block_number("count") if b.chance(0.6) else count
        with b.loop(-(-bands.count // count)) as turn:
            number = arith("+", arith("*", turn.index, blocks), block)
            with b.branch(Condition("<", number, bands.count), guard=True):
                _write_band(b, request, output, bands, number)
    _add_call(b, kernel)
    return output


def _add_atomically(b: Builder, request: KernelRequest, total: Tensor) -> None:
    """Each block adds a term of its own to every element. Without blocks, there is one term."""
    require(total.dtype in b.limits.atomic_dtypes, "there is no such atomic add")
    count, tile = b.rng.randint(2, 3), tile_for(b, request, total.shape)
    on_blocks = b.chance(0.8)
    with new_vector_kernel(b, tile, blocks=count_of_blocks(b, count) if on_blocks else None) as kernel:
        if on_blocks:
            kernel.counts_calls(kernel.block_number(), count)
        with each_tile(b, total, tile) as cell:
            term = chain(b, request, total, cell)
            if on_blocks:
                term = combine(b, term, fresh(b, b.tile(term), differs=True))
            b.store(term, total, cell.offsets, atomic=True)
    b.add(kernel.call)


def atomic_sum(b: Builder, request: KernelRequest) -> Tensor:
    """It adds onto an output's first values, onto a value that the runtime fills in, or onto an earlier kernel's
    result.
    """
    shape, dtype = request.shape, request.main.dtype
    if request.final:
        total = b.tensors.output(shape, dtype, Role.INOUT)
    elif b.chance(0.6):
        total = b.tensors.filled_scratch(shape, dtype, b.rng.choice((0, 0, 1, -2)))
    else:
        total = b.tensors.output(shape, dtype, Role.SCRATCH)
        b.add(vector_call(b, with_half_the_ops(request), total))
    _add_atomically(b, request, total)
    return total


def spread_over_blocks(b: Builder, case: Case) -> Case:
    """A kernel of any kind gets a block for each iteration of its outer loop, or else one block."""
    uses = use_counts(case.main)
    plain = [call for call in find(case.main, Call) if call.block_count is None and uses[call.kernel] == 1]
    calls = [call for call in plain if case.kernel(call.kernel).style != "inline"]
    require(calls, "no kernel is a task of its own")
    call = b.rng.choice([each for each in calls if _outer_loop(case.kernel(each.kernel))] or calls)
    kernel = case.kernel(call.kernel)
    body, count = _for_one_block(b, kernel)
    passed = dict(zip((each.name for each in kernel.tensors), call.tensors, strict=True))
    names = {name: b.name("n") for name in variables(count)}
    extents = rename(tuple(each for each in find(body, Rows) if each.name in names), passed | names)
    if isinstance(count, int) and b.maybe(COMPUTED_BLOCKS, 0.8):
        argument = Argument(b.name("s"), count)
        case, count = replace(case, arguments=(*case.arguments, argument)), argument.name
    case = site_of(case, call).replaced(*extents, replace(call, block_count=substitute(count, names)))
    return with_kernel(case, replace(kernel, body=body))


def _outer_loop(kernel: Kernel) -> Loop | None:
    """Returns the loop that does all of the kernel's work, if it hands nothing from one iteration to the next."""
    *before, loop = kernel.body
    if not isinstance(loop, Loop) or loop.carries or loop.jumps or (loop.start, loop.step) != (0, 1):
        return None
    extents = {each.name for each in before if isinstance(each, Rows)}
    return loop if extents.issuperset(variables(loop.stop)) and not any(each.destinations for each in before) else None


def _for_one_block(b: Builder, kernel: Kernel) -> tuple[Block, Index]:
    """Returns the new body, and the number of blocks."""
    if loop := _outer_loop(kernel):
        return (BlockNumber(loop.index, "index"), *kernel.body[:-1], *loop.body), loop.stop
    *before, store = kernel.body
    if not isinstance(store, Store):
        raise Invalid("nothing can use the block's index")
    block = BlockNumber(b.name("n"), "index")
    first, *others = store.offsets
    return (block, *before, replace(store, offsets=(arith("+", first, block.name), *others))), 1


def _block_counts(facts: Facts) -> list[Index]:
    return [call.statement.block_count for call in facts.calls if call.statement.block_count is not None]


_ON_BLOCKS = (
    KernelGenerator(band_for_each_block, weight=0.5),
    KernelGenerator(bands_dealt_to_blocks, weight=0.4),
    CaseEditor(spread_over_blocks, turn=-2),
)

SPMD = Feature("spmd", Group.TASKS, "A kernel that runs on several blocks", _block_counts, _ON_BLOCKS)
COMPUTED_BLOCKS = Feature(
    "computed_blocks",
    Group.TASKS,
    "A number of blocks that is known only at run time",
    lambda facts: any(not isinstance(count, int) for count in _block_counts(facts)),
    _ON_BLOCKS,
)
ATOMIC_ADD = Feature(
    "atomic_add",
    Group.TASKS,
    "Stores that add to what is there, also in a tensor that the runtime fills first",
    lambda facts: any(store.atomic for store in facts.body.of(Store)),
    (KernelGenerator(atomic_sum),),
)
