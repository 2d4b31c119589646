"""Small steps that many generators take: a checked op, a new input, a second operand, another output."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.dullness import require_a_change, require_a_difference
from fuzzgen.generate.builder.refusals import Dull
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Index, Scalar, arith
from fuzzgen.ir.limits import Family
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import DType, Shape, Tile, require
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import Bounded
from fuzzgen.ops.record import Domain

_COMPUTING: tuple[Family, ...] = ("elementwise", "rowwise", "row_expand", "column_expand", "select")


def one_of(b: Builder, ops: Iterable[str], dtype: DType | None = None) -> str:
    """Returns one that the target has here. The one that the config asks for goes first."""
    offered = [op for op in ops if b.has_op(op, dtype)]
    require(offered, "the target has no such op")
    wanted = b.settings.wanted_op
    return wanted if wanted in offered and b.chance(0.9) else b.rng.choice(offered)


def compute(b: Builder, op: str, *args: str, scalar: Scalar | None = None) -> str:
    """Returns an op whose operands are first brought into its domain, and whose result must differ from them."""
    require(b.has_op(op), "the target lacks this op")
    record = OPS[op]
    operands = list(args)
    for position, domain in enumerate(record.domain[: len(args)]):
        if domain:
            operands[position] = _brought_into(b, operands[position], domain)
    result = b.apply(op, *operands, scalar=scalar)
    if record.form.family in _COMPUTING and op != "clone" and not b.settings.constant_inputs:
        require_a_change(record, b.samples_of(result)[0], [b.samples_of(name)[0] for name in operands])
    return result


def _brought_into(b: Builder, x: str, domain: Domain) -> str:
    for op, constant in domain.repair:
        if not all(map(domain.holds, b.samples_of(x))):
            x = b.apply(op, x, scalar=constant)
    return x


def combine(b: Builder, x: str, y: str) -> str:
    """Returns a value of their type that shows a change in either."""
    for op in (*b.rng.sample(("add", "sub"), 2), "mul"):
        if result := b.attempt("combine", partial(compute, b, op, x, y)):
            return result
    raise Dull("the values cannot be combined")


def combine_all(b: Builder, x: str, others: Iterable[str]) -> str:
    for other in others:
        if other != x:
            x = combine(b, x, other)
    return x


def repeatable(b: Builder, x: str, sources: Iterable[str]) -> str:
    """Returns `x`, or twice `x` if it is `k - source`: done twice, that step would give the source back."""
    if any(b.terms.factor(x, source) == -1 for source in sources):
        return b.apply("add", x, x)
    return x


def require_dependence(b: Builder, results: Iterable[str], x: str) -> None:
    """The results of the last statement change when the elements of `x` change places."""
    if not b.settings.constant_inputs:
        value, error = b.samples_of(x)[0]
        reordered = Bounded(np.flip(value), None if error is None else np.flip(error))
        require_a_difference([b.samples_of(name)[0] for name in results], b.last_results_with(x, reordered))


def unmarked(b: Builder, x: str) -> str:
    """Returns a value that depends on `x` and can be handed out of a block."""
    tile = b.tile(x)
    if not tile.marked:
        return x
    return combine(b, fresh(b, replace(tile, marked=False)), x)


def overwritable(b: Builder, x: str) -> str:
    """Returns `x`, or a value made from it, that an op may overwrite."""
    if x in b.scope.owned and x in b.block.unread:
        return x
    if b.has_op("neg", b.tile(x).dtype):
        return b.apply("neg", x)
    return x


def one_for_each_iteration(b: Builder, tile: Shape) -> tuple[Shape, tuple[Index, ...]]:
    """Returns the shape of a tensor that has such a tile for each iteration, and the offsets of this iteration's."""
    rows, context = tile[0], b.context
    return resized(tile, 0, rows * context.iterations), (arith("*", context.iteration, rows), *origin(tile[1:]))


def fresh(b: Builder, like: Tile, differs: bool = False) -> str:
    """Returns a value of this type, from a new input. If it `differs`, each iteration surely has one of its own."""
    if differs or b.context.in_lane or b.chance(0.5):
        shape, offsets = one_for_each_iteration(b, like.shape)
    else:
        shape, offsets = like.shape, origin(like.shape)
    return b.load(b.tensors.input(shape, like.dtype), offsets, like.shape, like.valid, like.space)


def partner(b: Builder, x: str) -> str:
    """Returns another value of the same type: one that nothing reads yet if there is one, else mostly an old one."""
    if unread := [name for name in b.unread_like(b.tile(x)) if name != x]:
        return b.rng.choice(unread)
    others = [name for name in b.recent_like(b.tile(x)) if name != x]
    if others and b.chance(0.9):
        return b.rng.choice(others)
    return fresh(b, b.tile(x))


def is_written_in_part(b: Builder, x: str) -> bool:
    """Says whether a store of this value leaves elements of an output of its own as they were."""
    return b.context.skippable or b.tile(x).valid is not None


def require_running_once(b: Builder) -> None:
    """It is for a generator that gives the kernel an output which it fills in one go."""
    context = b.context
    require(context.may_output and context.iterations == 1 and not context.skippable, "it must run exactly once")


def store_in_new_output(b: Builder, x: str) -> None:
    require(b.context.may_output, "this kernel can have no more outputs")
    tile = b.tile(x)
    shape, offsets = one_for_each_iteration(b, tile.shape)
    role = Role.INOUT if is_written_in_part(b, x) else Role.OUTPUT
    b.store(x, b.tensors.output(shape, tile.dtype, role), offsets)
