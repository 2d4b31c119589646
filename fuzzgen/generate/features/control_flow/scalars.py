"""Scalars that the orchestration function computes, that a loop carries, or that a branch gives."""

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import combine, one_for_each_iteration, unmarked
from fuzzgen.generate.features.control_flow.indices import condition_on, runtime_data, use_runtime_scalar, variable
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Arith, Index, arith, variables
from fuzzgen.ir.nodes import Read, Store
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import DType, Number, require
from fuzzgen.kernel_facts.facts import Facts

_SMALL = 5
"""Computed scalars stay below this, so that any of them can be an offset."""


def entry_scalar(b: Builder) -> str:
    """Returns a number from 0 to 3 that the orchestration function is given or reads."""
    if b.chance(0.5):
        return b.argument(b.rng.randint(0, 3))
    return b.read(b.tensors.indices((8,), InRange(0, 4)), b.rng.randrange(8))


def _small_function_of(b: Builder, first: Index, second: Index) -> Index:
    mixed = arith(b.rng.choice(("+", "*", "max", "min")), arith("+", first, b.rng.randint(0, 2)), second)
    if b.chance(0.3):
        mixed = arith("//", mixed, 2)
    return Arith("%", mixed, _SMALL) if b.chance(0.7) else Arith("min", mixed, _SMALL - 1)


def computed_in_entry(b: Builder) -> Index:
    """Returns a small natural number for a kernel's argument."""
    first = b.rng.choice(b.context.indices) if b.context.indices and b.chance(0.5) else entry_scalar(b)
    value = _small_function_of(b, first, entry_scalar(b) if b.chance(0.5) else b.rng.randint(1, 3))
    if not b.maybe(SCALAR_CARRIES):
        return value
    return _through_a_loop(b, b.let(value)) if b.chance(0.5) else _through_a_branch(b, b.let(value), entry_scalar(b))


def _through_a_loop(b: Builder, first: str) -> str:
    inits = [first, b.let(b.rng.randint(0, 3))] if b.chance(0.4) else [first]
    with b.loop(b.rng.randint(2, 4), carry=inits) as loop:
        new = b.let(_small_function_of(b, loop.values[-1], loop.index))
        loop.next(new, *loop.values[:-1])
    return (
        loop.result
        if len(inits) == 1
        else b.let(Arith("%", Arith("+", Arith("*", loop.results[0], 2), loop.results[1]), _SMALL))
    )


def _through_a_branch(b: Builder, value: str, tested: str) -> str:
    with b.branch(condition_on(b, tested)) as branch:
        branch.then(b.let(_small_function_of(b, value, b.rng.randint(1, 3))))
        branch.otherwise(value)
    return branch.result


def combined_with_rows_from(b: Builder, x: str, row: Index) -> str:
    """Returns `x` combined with a tile that starts at that row of a new input."""
    tile = b.tile(x)
    tensor = b.tensors.input(resized(tile.shape, 0, tile.shape[0] + _SMALL), tile.dtype)
    return combine(b, x, b.load(tensor, (row, *origin(tile.shape[1:])), tile.shape, tile.valid))


def carried_scalar(b: Builder, x: str) -> str:
    """A scalar goes through a branch, a loop of its own, or a loop beside a tile."""
    first = b.let(Arith("min", variable(b), _SMALL - 1) if b.chance(0.5) else b.rng.randint(0, 3))
    form = b.rng.choice(("branch", "alone", "beside a tile", "beside a tile"))
    if form == "branch":
        return combined_with_rows_from(b, x, _through_a_branch(b, first, runtime_data(b)))
    if form == "alone":
        return combined_with_rows_from(b, x, _through_a_loop(b, first))
    with b.loop(b.rng.randint(2, 3), carry=[unmarked(b, x), first]) as loop:
        tile, row = loop.values
        next_tile = unmarked(b, grow(b, combined_with_rows_from(b, tile, row), 1))
        loop.next(next_tile, b.let(Arith("%", Arith("+", row, b.rng.randint(1, 2)), _SMALL)))
    return combined_with_rows_from(b, *loop.results)


def row_read_back(b: Builder, x: str) -> str:
    """The kernel stores a tile of row numbers, and reads one. Each iteration has cache lines of its own."""
    require(b.context.may_output, "this kernel can have no more outputs")
    tile = (b.rng.choice((1, 4)), 16)
    shape, offsets = one_for_each_iteration(b, tile)
    table = b.tensors.output(shape, DType.INT32, Role.INOUT)
    b.store(b.load(b.tensors.indices(shape, InRange(0, _SMALL)), offsets, tile), table, offsets)
    row = b.read(table, *(arith("+", start, b.rng.randrange(side)) for start, side in zip(offsets, tile, strict=True)))
    # While the kernel is built, the table still holds what it started with.
    return combined_with_rows_from(b, x, Arith("min", Arith("max", row, 0), _SMALL - 1))


def _reads_a_scalar_back(facts: Facts) -> bool:
    return not {read.tensor for read in facts.body.of(Read)}.isdisjoint(store.tensor for store in facts.body.of(Store))


def hands_on_a_scalar(facts: Facts) -> bool:
    statements = (*facts.body.all, *facts.entry.all)
    return any(
        facts.types[name] is Number.INDEX
        for each in statements
        if each.statement.blocks
        for name in each.statement.results
    )


def _gets_a_computed_argument(facts: Facts) -> bool:
    scalars = (scalar for call in facts.calls for scalar in call.statement.scalars)
    return any(isinstance(scalar, Arith) and scalar.op in ("%", "min") and variables(scalar) for scalar in scalars)


COMPUTED_ARGUMENTS = Feature(
    "computed_arguments",
    Group.ORCHESTRATION,
    "A scalar argument that the orchestration function computes",
    _gets_a_computed_argument,
    (OpGenerator(use_runtime_scalar),),
).as_rare()
SCALAR_CARRIES = Feature(
    "scalar_carries",
    Group.CONTROL_FLOW,
    "A scalar that a loop carries or a branch gives",
    hands_on_a_scalar,
    (OpGenerator(carried_scalar, weight=0.7),),
)
SCALAR_READ_BACK = Feature(
    "scalar_read_back",
    Group.TYPES,
    "A kernel reads a scalar from a tile that it has just stored",
    _reads_a_scalar_back,
    (OpGenerator(row_read_back),),
)
