"""Kernels on the cube unit alone: a product, accumulated over K in a row of statements, a loop or branches."""

from collections.abc import Callable
from dataclasses import replace

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.kernel import OpenKernel, Place, cover
from fuzzgen.generate.moves.branches import arm
from fuzzgen.generate.scalars import condition
from fuzzgen.generate.stages.vector import Request, Stage
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Carry, If, Loop, LoopKind, Merge, Store, Tensor
from fuzzgen.ir.scope import FRACTAL
from fuzzgen.ir.types import DType, Space, require
from fuzzgen.ops.matrices import TRANSPOSES

_Step = Callable[[Builder, Index, str | None], str]
"""Adds the product of one stretch of K to an accumulator, or starts one."""
_LARGEST_SIDE = 64
_MOST_STEPS = 4


def _side(draft: Draft, length: int, parts: int = 1) -> int:
    sides = [side for side in range(FRACTAL, min(length // parts, _LARGEST_SIDE) + 1, FRACTAL) if length % side == 0]
    require(sides, "not whole fractals")
    return draft.rng.choice(sides[-2:] if length <= _LARGEST_SIDE else sides[-1:])


def _in_loop(b: Builder, step: _Step, count: int) -> str:
    draft = b.draft
    carry = Carry(draft.name("c"), first := step(b, 0, None), first, draft.name("r"))
    kind: LoopKind = "pipeline" if draft.maybe("pipeline") else "range"
    loop = Loop(draft.name("i"), 1, count, 1, (), (carry,), kind)
    body = b.inside(loop, count - 1)
    body.scope.owned.add(carry.name)
    if draft.maybe("matmul_branch", 0.8):
        test, then, orelse = condition(body, loop.index), arm(body), arm(body)
        added = step(then, loop.index, carry.name)
        choice = draft.rng.choice(("keep", "restart", "add"))
        other = carry.name if choice == "keep" else step(orelse, 0, carry.name if choice == "add" else None)
        merge = Merge(draft.name("m"), added, other)
        body.add(If(test, tuple(then.statements), tuple(orelse.statements), (merge,)))
        total = merge.name
    else:
        total = step(body, loop.index, carry.name)
    b.add(replace(loop, body=tuple(body.statements), carries=(replace(carry, next=total),)))
    return carry.result


def product(draft: Draft, request: Request) -> Tensor:
    left, *others = request.inputs
    require(len(left.shape) > 1 and left.dtype is not DType.INT32 and not left.dynamic, "not a matrix of floats")
    batch = left.shape[:-2]
    suffix = draft.rng.choice(list(TRANSPOSES)[1:]) if not batch and draft.maybe("matmul_transposed", 0.8) else ""
    turn_left, turn_right = TRANSPOSES[suffix]
    rows, depth = left.shape[:-3:-1] if turn_left else left.shape[-2:]
    columns = left.shape[-1]
    require(len(others) < 2, "a product has two operands")
    right = others[0] if others else draft.input((*batch, *(columns, depth)[:: 1 if turn_right else -1]), left.dtype)
    require(len(right.shape) == len(left.shape) and right.shape[:-2] == batch, "the operands have one batch")
    inner, columns = right.shape[:-3:-1] if turn_right else right.shape[-2:]
    require(inner == depth, "the operands do not agree")

    looped = draft.has("matmul_loop", "matmul_branch")
    k = _side(draft, depth, parts=2 if looped else 1)
    tile = (*batch, _side(draft, rows), _side(draft, columns))
    output = request.result(draft, (*batch, rows, columns), DType.FP32)

    def build(b: Builder, place: Place) -> None:
        def operand(b: Builder, tensor: Tensor, turned: bool, *sides: tuple[Index, int]) -> str:
            offsets, shape = zip(*sides[:: -1 if turned else 1], strict=True)
            return b.load(tensor, (0,) * len(batch) + offsets, batch + shape, space=Space.MATRIX)

        def step(b: Builder, at: Index, total: str | None) -> str:
            stretch = (arith("*", at, k), k)
            x = operand(b, left, turn_left, (place.offsets[-2], tile[-2]), stretch)
            y = operand(b, right, turn_right, stretch, (place.offsets[-1], tile[-1]))
            name = f"{'batch_' * bool(batch)}matmul{'_acc' * bool(total)}{suffix}"
            return b.apply(name, *filter(None, (total, x, y)))

        total = None
        if looped or depth // k > _MOST_STEPS:
            total = _in_loop(b, step, depth // k)
        for at in range(0 if total else depth // k):
            total = step(b, at, total)
        assert total
        b.add(Store(total, output.name, place.offsets))

    kernel = OpenKernel.start(draft, tile)
    cover(kernel.root, output, tile, build)
    draft.main.append(kernel.finish())
    return output


STAGES = [Stage(product, ("matmul", "matmul_loop", "matmul_branch", "matmul_transposed", "matmul_batch"), 0.4)]
