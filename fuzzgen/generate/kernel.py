"""Opens and closes a kernel, and lays loops over a tensor that is larger than a tile."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.moves.tails import tiling
from fuzzgen.ir.index import Index, Scalar, arith
from fuzzgen.ir.nodes import Call, Kernel, Loop, LoopKind, Role, Rows, ScalarParameter, Style, Tensor
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Number, Shape, require
from fuzzgen.ir.verify import check_kernel_limits
from fuzzgen.ir.walk import defined, tensors_read, tensors_written, use_counts, walk
from fuzzgen.ops import FORMS

_TILE_ELEMENTS = 2048
"""8 KiB of FP32, so that ten or so live tiles fit with room to spare."""


@dataclass
class OpenKernel:
    """Its parameters are named after the tensors of its first call."""

    root: Builder
    scalars: dict[str, Scalar] = field(default_factory=dict)
    """Each scalar parameter's argument in that call."""

    @classmethod
    def start(cls, draft: Draft, shape: Shape, reusable: bool = False) -> "OpenKernel":
        """`shape` is that of its usual value. A `reusable` one can be called from several places."""
        for memory in draft.memory.values():
            memory.touched = None
        style: Style = "function"
        if draft.maybe("inline"):
            style = "inline"
        elif not reusable and draft.maybe("tensor_level", 0.6):
            style = "scope"
        root = Builder(draft, Scope(FORMS, draft.limits, style, draft.tensors, draft.types), [{}])
        if draft.limits.retiles:
            root.add(tiling(root, shape))
        return cls(root)

    def scalar(self, argument: Scalar, values: Sequence[float]) -> str:
        """A new parameter that gets `argument`, which takes these values in turn."""
        b = self.root
        name = b.draft.name("n")
        b.scope.define(name, Number.INDEX if isinstance(values[0], int) else Number.FLOAT)
        b.pool.append(name)
        b.lanes = [lane | {name: value} for lane in b.lanes for value in values]
        self.scalars[name] = argument
        return name

    def finish(self, pattern: str = "") -> Call:
        draft, body = self.root.draft, tuple(self.root.statements)
        read, written, uses = tensors_read(body), tensors_written(body), use_counts(body)
        require(all(uses[name] for each in walk(body) for name in defined(each)), "a value reaches no output")
        tensors = [
            replace(tensor, fill=None, role=_role(tensor, name in written))
            for name, tensor in draft.tensors.items()
            if name in read or name in written
        ]
        tensors.sort(key=lambda tensor: tensor.role is not Role.INPUT)
        returns = [tensor.name for tensor in tensors if tensor.name in written]
        if len(returns) > 1:
            draft.rng.shuffle(tensors)
            draft.rng.shuffle(returns)
        scalars = [name for name in self.scalars if uses[name]]
        parameters = tuple(ScalarParameter(name, self.root.scope.number(name)) for name in scalars)
        style = self.root.scope.style
        kernel = Kernel(draft.name("kernel"), tuple(tensors), body, tuple(returns), parameters, style, pattern)
        check_kernel_limits(kernel, FORMS, draft.limits, draft.types)
        draft.kernels[kernel.name] = kernel
        names = tuple(tensor.name for tensor in tensors)
        return Call(kernel.name, names, tuple(self.scalars[name] for name in scalars))


def _role(tensor: Tensor, written: bool) -> Role:
    return Role.INPUT if not written else Role.INOUT if tensor.role is Role.INOUT else Role.OUTPUT


@dataclass(frozen=True)
class Place:
    """Where one trip's tile lies in the tensor."""

    offsets: tuple[Index, ...]
    shape: Shape
    valid: tuple[Index, ...]


def choose_tile(draft: Draft, shapes: Sequence[Shape], dtype: DType, split: bool = False) -> Shape:
    """A tile for the first shape that fits in the others. With `split` it takes several trips to cover."""
    whole, rng = shapes[0], draft.rng
    bounded = bool(draft.limits.capacity)
    split |= draft.maybe("parallel", 0.8) or draft.maybe("while_loop") or rng.random() < 0.15
    tails = draft.maybe("tails", 0.8)
    budget = _TILE_ELEMENTS if bounded else math.prod(whole)
    tile: list[int] = []
    for axis in reversed(range(len(whole))):
        side, last = whole[axis], axis == len(whole) - 1
        room = min(shape[axis] for shape in shapes if shape[axis] > 1 or side == 1)
        room = min(room, max(budget // 16, 64) if last and len(whole) > 1 and bounded else budget)
        if axis == 0 and (split or tails):
            room = min(room, max(side // 2, 1) if split else max(side - 1, 1))
        unit = 32 // dtype.size if (last and side > 1) or whole[-1] == 1 != side else 8 if room >= 8 else 1
        aligned = list(range(unit, room + 1, unit))
        dividing = [each for each in aligned if side % each == 0]
        if not last and not dividing and whole[-1] > 1 and not draft.has("tails"):
            dividing = [each for each in range(1, room + 1) if side % each == 0]
        ragged = [each for each in aligned[-3:] if side % each] if tails and (axis == 0 or rng.random() < 0.3) else []
        if not bounded and room == side and not ragged:
            dividing = [side]
        options = ragged or dividing[-1:] or aligned[-1:]
        require(options, "no tile fits this shape")
        tile.insert(0, rng.choice(options))
        budget = max(budget // tile[0], 1)
    return tuple(tile)


def cover(
    b: Builder,
    over: Tensor,
    tile: Shape,
    build: Callable[[Builder, Place], None],
    rows: tuple[Index, int] | None = None,
) -> None:
    """Builds a body for each tile of `over`. `rows` narrows that to a first row and a count."""
    first, count = rows or (0, over.shape[0])
    length: Index = count
    if over.dynamic and rows is None:
        length = b.draft.name("n")
        b.add(Rows(length, over.name))

    def along(b: Builder, axis: int, offsets: tuple[Index, ...], valid: tuple[Index, ...]) -> None:
        if axis == len(tile):
            build(b, Place(offsets, tile, valid))
            return
        side, step = over.shape[axis] if axis else count, tile[axis]
        extent, base = (side, 0) if axis else (length, first)
        if extent == step:
            along(b, axis + 1, (*offsets, base), (*valid, step))
            return
        index = b.draft.name("i")
        stop = arith("//", arith("+", extent, step - 1), step)
        loop = Loop(index, 0, stop, 1, (), kind=_grid_kind(b, stop))
        body = b.inside(loop, -(-side // step))
        at = arith("*", index, step)
        left = arith("min", step, arith("-", extent, at)) if side % step else step
        along(body, axis + 1, (*offsets, arith("+", base, at)), (*valid, left))
        b.add(replace(loop, body=tuple(body.statements)), evaluated=True)

    along(b, 0, (), ())


def _grid_kind(b: Builder, stop: Index) -> LoopKind:
    if b.draft.maybe("parallel", 0.8):
        return "parallel"
    if b.draft.maybe("while_loop"):
        return "while"
    if b.draft.maybe("pipeline", 0.3):
        return "pipeline"
    return "unroll" if isinstance(stop, int) and stop <= 4 and b.draft.maybe("unroll", 0.3) else "range"
