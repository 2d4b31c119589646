"""Finds operands for an op by trying a few plain tiles against its type rule, and makes a case of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

from fuzzgen.contracts import Injection, Permutation
from fuzzgen.generate.program import Program, validate
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Style, Tensor
from fuzzgen.ir.limits import Row
from fuzzgen.ir.nodes import Apply, Call, Load, Statement, Store
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import INTEGERS, STORABLE, DType, Invalid, Shape, Space, Tile
from fuzzgen.ops import FORMS
from fuzzgen.oracle.inputs import contract_fill
from fuzzgen.targets.target import Target

_SIDE = 32
_HALF = _SIDE // 2
_FIELDS: dict[str, tuple[Any, ...]] = {
    "shape": ((_HALF, _SIDE), (_HALF, 2 * _SIDE)),
    "offsets": ((0, 0), (_HALF, _HALF)),
    "dtype": (DType.FP32, DType.FP16, DType.INT32),
}
"""The values to try for each optional field of an op's statement."""
_SMALL = Fill("integers", args=(1, 5))
"""Exact in every dtype, inside the domain of most ops, and equal often enough for a comparison."""
_MAKERS = ("neg", "lt", "matmul", "batch_matmul")
"""They give what no load gives: a tile that may be overwritten, a mask, an accumulator."""
_TAKERS = ("select", "where", "matmul")
"""They take what no store takes: a mask, an operand of the cube."""


@dataclass(frozen=True)
class _Value:
    """A tile that is loaded from a filled tensor, or that an op makes from others."""

    tile: Tile
    source: Fill | Apply
    operands: tuple["_Value", ...] = ()


def by_type_rule(op: str, target: Target, backend: str, style: Style) -> Program | None:
    """Returns a program with another op only where loads and a store cannot make or take its tiles."""
    rows = target.limits[backend].kernels[style].ops
    options = Case(op, target.name, (), (), (), backend=backend, planner=target.default_planner)
    for result in _candidates(op, rows):
        with suppress(Invalid):
            return validate(_CaseWriter().case(result, options, style))
    return None


def _candidates(op: str, rows: Mapping[str, Row]) -> Iterator[_Value]:
    row = rows[op]
    rank = 2 if 2 in row.ranks else row.ranks[0]
    batch = (2,) * (rank - 2)
    dtype = next((each for each in DType if each in row.dtypes & STORABLE), None)
    if dtype is None:
        return
    loads = _loads((*batch, _SIDE, _SIDE)[:rank], dtype)
    made = [value for maker in _MAKERS if maker in rows for value in islice(_uses(maker, rows[maker], loads), 1)]
    for pool in (loads, [*loads, *made]):
        for value in _uses(op, row, pool):
            yield from _storable(value, rows, loads)


def _loads(shape: Shape, dtype: DType) -> list[_Value]:
    whole = Tile(shape, dtype)
    vectors = [replace(whole, shape=resized(shape, axis, 1)) for axis in range(len(shape))]
    tail, for_the_cube = replace(whole, valid=resized(shape, -1, _HALF)), replace(whole, space=Space.MATRIX)
    indices = [contract_fill(contract, 0) for contract in (Permutation(), Injection(math.prod(shape), 0))]
    return [
        *(_Value(tile, _SMALL) for tile in (whole, *vectors, tail, for_the_cube)),
        *(_Value(Tile(shape, DType.INT32), fill) for fill in indices),
    ]


def _uses(op: str, row: Row, pool: Sequence[_Value]) -> Iterator[_Value]:
    """Yields those that its type rule and its row allow."""
    form = FORMS[op]
    keys = [key for key in _FIELDS if getattr(form.takes, key)]
    for operands in product(pool, repeat=form.arity):
        for values in product(*(_FIELDS[key] for key in keys)):
            node = Apply("", op, **dict(zip(keys, values, strict=True)))
            try:
                result = form.rule(node, [each.tile for each in operands])
            except Invalid:
                continue
            first = operands[0].tile if operands else result
            if first.dtype in row.dtypes and len(first.shape) in row.ranks:
                two = 2 if first.dtype in INTEGERS else 2.0
                yield _Value(result, replace(node, scalar=two if form.takes.scalar else None), operands)


def _can_be_stored(value: _Value) -> bool:
    return value.tile.dtype in STORABLE and value.tile.space in (Space.VECTOR, Space.ACCUMULATOR, Space.GLOBAL)


def _storable(value: _Value, rows: Mapping[str, Row], loads: Sequence[_Value]) -> Iterator[_Value]:
    """Yields the value itself, or else the results of ops that take it."""
    if _can_be_stored(value):
        yield value
        return
    for taker in (op for op in _TAKERS if op in rows):
        uses = _uses(taker, rows[taker], [value, *loads])
        yield from (use for use in uses if use.operands.count(value) == 1 and _can_be_stored(use))


@dataclass
class _CaseWriter:
    tensors: list[Tensor] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)

    def case(self, result: _Value, options: Case, style: Style) -> Case:
        """`options` is a case without tensors, kernels or statements."""
        extent = tuple(side for side in result.tile.extent if isinstance(side, int))
        name = self._write(result)
        self.body.append(Store(name, "out0", origin(extent)))
        tensors = (*self.tensors, Tensor("out0", extent, result.tile.dtype, Role.OUTPUT))
        parameters = tuple(replace(tensor, fill=None) for tensor in tensors)
        kernel = Kernel("kernel0", parameters, tuple(self.body), ("out0",), style=style)
        call = Call(kernel.name, tuple(tensor.name for tensor in tensors))
        return replace(options, tensors=tensors, kernels=(kernel,), main=(call,))

    def _write(self, value: _Value) -> str:
        operands = tuple(map(self._write, value.operands))
        name, tile = f"v{len(self.body)}", value.tile
        if isinstance(value.source, Apply):
            self.body.append(replace(value.source, name=name, args=operands))
        else:
            number = len(self.tensors)
            self.tensors.append(
                Tensor(f"x{number}", tile.shape, tile.dtype, Role.INPUT, replace(value.source, seed=number))
            )
            self.body.append(Load(name, f"x{number}", origin(tile.shape), tile.shape, tile.valid, tile.space))
        return name
