"""A smallest program for each row of a spelling table, found by trying operands against the op's type rule."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from fuzzgen.contracts import Injection, Permutation
from fuzzgen.doctor.cube_ops import cube_program
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Style, Tensor
from fuzzgen.ir.limits import KernelLimits, Row
from fuzzgen.ir.nodes import Apply, Call, Load, Statement, Store
from fuzzgen.ir.types import NUMBERS, DType, Invalid, Shape, Space, Tile
from fuzzgen.ops import FORMS
from fuzzgen.oracle.inputs import contract_fill
from fuzzgen.program import Program, validate
from fuzzgen.targets.target import Target

_SIDE = 32
_HALF = _SIDE // 2
_FIELDS: dict[str, tuple[Any, ...]] = {
    "shape": ((_HALF, _SIDE), (_HALF, 2 * _SIDE)),
    "offsets": ((0, 0), (_HALF, _HALF)),
    "dtype": (DType.FP32, DType.FP16, DType.INT32),
}
_SMALL = Fill("integers", args=(1, 5))
"""Exact in every dtype, inside every op's domain, and equal often enough for a comparison."""


@dataclass(frozen=True)
class OpProbe:
    op: str
    backend: str
    style: Style

    def __str__(self) -> str:
        return f"op {self.op} ({', '.join(filter(None, (self.style, self.backend)))})"

    def program(self, target: Target) -> Program | None:
        """The op between loads and a store, with another op only where those cannot make or take its tiles."""
        if on_the_cube := cube_program(self.op, target, self.backend, self.style):
            return on_the_cube
        rows = target.limits[self.backend].kernels[self.style].ops
        row = rows[self.op]
        rank = 2 if 2 in row.ranks else row.ranks[0]
        for dtype in (each for each in DType if each in row.dtypes & NUMBERS):
            loads = _loads((2,) * (rank - 2) + (_SIDE,) * min(rank, 2), dtype)
            for operands in _pools(rows, loads):
                for value in _applications(self.op, row, operands):
                    for stored in _storable(value, rows, loads):
                        with suppress(Invalid):
                            return validate(self._case(target, stored))
        return None

    def _case(self, target: Target, result: "_Value") -> Case:
        tensors: list[Tensor] = []
        body: list[Statement] = []

        def write(value: _Value) -> str:
            operands = tuple(map(write, value.operands))
            name, tile = f"v{len(body)}", value.tile
            if isinstance(value.source, Apply):
                body.append(replace(value.source, name=name, args=operands))
            else:
                fill = replace(value.source, seed=len(tensors))
                tensors.append(Tensor(f"x{len(tensors)}", tile.shape, tile.dtype, Role.INPUT, fill))
                body.append(Load(name, tensors[-1].name, (0,) * len(tile.shape), tile.shape, tile.valid, tile.space))
            return name

        extent = tuple(map(int, result.tile.extent))  # type: ignore[arg-type]
        body.append(Store(write(result), "out0", (0,) * len(extent)))
        tensors.append(Tensor("out0", extent, result.tile.dtype, Role.OUTPUT))
        parameters = tuple(replace(tensor, fill=None) for tensor in tensors)
        kernel = Kernel("kernel0", parameters, tuple(body), ("out0",), style=self.style)
        main = (Call(kernel.name, tuple(tensor.name for tensor in tensors)),)
        return Case(self.op, target.name, tuple(tensors), (kernel,), main, (), self.backend, target.default_planner)


def op_probes(target: Target) -> list[OpProbe]:
    """A row that several back ends share, or a table that several styles share, is tried once."""
    found: dict[tuple[Style, str, Row], OpProbe] = {}
    for backend, limits in target.limits.items():
        first_styles: dict[KernelLimits, Style] = {}
        for style, kernel in limits.kernels.items():
            first_styles.setdefault(kernel, style)
        for kernel, style in first_styles.items():
            for op, row in kernel.ops.items():
                found.setdefault((style, op, row), OpProbe(op, backend, style))
    return list(found.values())


@dataclass(frozen=True)
class _Value:
    """A tile that is loaded from a filled tensor, or that an op makes from others."""

    tile: Tile
    source: Fill | Apply
    operands: tuple["_Value", ...] = ()


def _loads(shape: Shape, dtype: DType) -> list[_Value]:
    whole = Tile(shape, dtype)
    tiles = [
        whole,
        *(replace(whole, shape=(*shape[:axis], 1, *shape[axis + 1 :])) for axis in range(len(shape))),
        replace(whole, valid=(*shape[:-1], _HALF)),
        replace(whole, space=Space.MATRIX),
    ]
    indices = (Permutation(), Injection(math.prod(shape), 0))
    return [
        *(_Value(tile, _SMALL) for tile in tiles),
        *(_Value(Tile(shape, DType.INT32), contract_fill(each, 0)) for each in indices),
    ]


def _pools(rows: Mapping[str, Row], loads: list[_Value]) -> Iterator[list[_Value]]:
    """The loads, and then also what no load gives: a mask, an accumulator, a tile that may be overwritten."""
    yield loads
    made: dict[Tile, _Value] = {}
    for op, row in rows.items():
        for value in _applications(op, row, loads):
            if value.tile.extent == loads[0].tile.shape and not FORMS[op].view:
                made.setdefault(value.tile, value)
    yield [*loads, *made.values()]


def _applications(op: str, row: Row, pool: Iterable[_Value]) -> Iterator[_Value]:
    """Those that its type rule allows."""
    form = FORMS[op]
    keys = [key for key in ("dtype", "offsets", "shape") if getattr(form.takes, key)]
    for operands, values in product(product(pool, repeat=form.arity), product(*(_FIELDS[key] for key in keys))):
        node = Apply("", op, **dict(zip(keys, values, strict=True)))
        try:
            tile = form.rule(node, [each.tile for each in operands])
        except Invalid:
            continue
        first = operands[0].tile if operands else tile
        if first.dtype in row.dtypes and len(first.shape) in row.ranks:
            scalar = (2 if first.dtype is DType.INT32 else 2.0) if form.takes.scalar else None
            yield _Value(tile, replace(node, scalar=scalar), operands)


def _storable(value: _Value, rows: Mapping[str, Row], loads: list[_Value]) -> Iterator[_Value]:
    """The value, or if it is a mask or a cube operand, the results of ops that take it."""

    def can_store(tile: Tile) -> bool:
        return tile.dtype in NUMBERS and tile.space is not Space.MATRIX

    if can_store(value.tile):
        yield value
        return
    for op, row in rows.items():
        uses = _applications(op, row, [value, *loads])
        yield from (use for use in uses if use.operands.count(value) == 1 and can_store(use.tile))
