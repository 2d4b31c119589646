"""Passes that make tensors and tiles smaller, or give them two axes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Transfer
from fuzzgen.ir.edits import rewrite_case, sites
from fuzzgen.ir.index import Arith, Index, arith
from fuzzgen.ir.nodes import Apply, Load, Read, Statement, Store, View
from fuzzgen.ir.shapes import origin
from fuzzgen.ir.types import Tile
from fuzzgen.ir.walk import find
from fuzzgen.triage.reduce.cases.ranks import signals_of

_Axes = tuple[Any, ...]
"""A shape, or a list of offsets."""
_SMALLEST_HALVED = 8
"""Smaller numbers count iterations or rows rather than measure tiles."""


def tensors_read_by_element(case: Case) -> set[str]:
    return {read.tensor for body in case.bodies for read in find(body, Read)} | signals_of(case)


def two_axes(program: Program) -> Iterator[Case]:
    yield _reshaped(program.case, lambda axes, _: axes[-2:])
    yield _reshaped(program.case, lambda axes, filler: (filler, *axes) if len(axes) == 1 else axes)


def fit_tensors(program: Program) -> Iterator[Case]:
    """A tensor that one statement touches becomes just that window."""
    for site in sites(program.case):
        if isinstance(access := site.statement, Load | Store):
            tile = program.types[access.name if isinstance(access, Load) else access.value]
            assert isinstance(tile, Tile)
            at_the_origin = site.replaced(replace(access, offsets=origin(tile.shape)))
            yield rewrite_case(at_the_origin, tensor=partial(_fitted, access.tensor, tile))


def _fitted(name: str, tile: Tile, tensor: Tensor) -> Tensor:
    if tensor.name != name:
        return tensor
    if tensor.role is Role.INOUT and tile.is_whole():
        tensor = replace(tensor, role=Role.OUTPUT, fill=None)
    return replace(tensor, shape=tile.shape)


def whole_tiles(program: Program) -> Iterator[Case]:
    """A load of a tail loads only the valid part, as a whole tile."""
    for site in sites(program.case):
        if isinstance(load := site.statement, Load) and load.valid:
            constant = tuple(side for side in load.valid if isinstance(side, int))
            yield site.replaced(replace(load, shape=constant, valid=None))


def halve_shapes(program: Program) -> Iterator[Case]:
    for halved in ((-1, -2), (-1,), (-2,)):
        yield _reshaped(program.case, partial(_halved, halved))


def _halved(which: tuple[int, ...], axes: _Axes, _: int) -> _Axes:
    return tuple(_half(each) if axis - len(axes) in which else each for axis, each in enumerate(axes))


def _half(index: Index) -> Index:
    if isinstance(index, Arith):
        return arith(index.op, _half(index.left), _half(index.right))
    return index // 2 if isinstance(index, int) and index >= _SMALLEST_HALVED else index


def _reshaped(case: Case, change: Callable[[_Axes, int], _Axes]) -> Case:
    """`change` gets each shape or list of offsets, with what a new axis of it would hold: 1 or 0."""

    def statement(each: Statement) -> Statement:
        if isinstance(each, Load) and each.valid:
            each = replace(each, valid=change(each.valid, 1))
        if isinstance(each, Load | Apply | View | Transfer):
            each = replace(each, shape=change(each.shape, 1))
        if isinstance(each, Load | Apply | Store | View):
            each = replace(each, offsets=change(each.offsets, 0))
        return each

    kept = tensors_read_by_element(case)
    return rewrite_case(
        case, statement, lambda each: each if each.name in kept else replace(each, shape=change(each.shape, 1))
    )
