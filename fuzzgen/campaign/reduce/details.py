"""Passes that keep the statements and make them plainer: options, loops, indices, ops, constants and shapes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fuzzgen.campaign.reduce.edits import rewrite, rewrite_case, sites, with_kernel
from fuzzgen.ir.index import Arith, Condition, Index, Scalar, arith, variables
from fuzzgen.ir.nodes import Apply, Call, Case, If, Jump, Load, Loop, Read, Role, Rows, Statement, Store, Tensor
from fuzzgen.ir.types import DType, Number, Tile
from fuzzgen.ir.walk import rename, trips, walk
from fuzzgen.ops import OPS
from fuzzgen.program import Program

_Axes = tuple[Any, ...]
"""A shape, or a list of offsets."""
PLAIN_OPS = ("neg", "add", "adds", "row_sum", "col_sum", "row_add_by", "col_add_by", "matmul", "matmul_acc", "lt")
"""What an op of the same form becomes if the failure does not depend on it."""


def plain_options(program: Program) -> Iterator[Case]:
    case, target = program.case, program.target
    backend, planner = next(iter(target.limits)), target.planners[0]
    yield replace(case, respellings=(), backend=backend, planner=planner)
    yield replace(case, backend=backend)
    yield replace(case, planner=planner)
    for name in case.respellings:
        yield replace(case, respellings=tuple(each for each in case.respellings if each != name))
    for kernel in case.kernels:
        yield with_kernel(case, replace(kernel, style="function", pattern=""))
        yield with_kernel(case, replace(kernel, style="scope"))
        yield with_kernel(case, replace(kernel, pattern=""))
        in_order = tuple(tensor.name for tensor in kernel.tensors if tensor.role.is_result)
        yield with_kernel(case, replace(kernel, returns=in_order))


def plain_types(program: Program) -> Iterator[Case]:
    """Static extents, FP32, whole tiles and two axes."""
    case = program.case
    static = case
    for kernel in case.kernels:
        rows = {tensor.name: tensor.shape[0] for tensor in kernel.tensors}
        known = {each.name: rows[each.tensor] for each in walk(kernel.body) if isinstance(each, Rows)}
        body = rewrite(kernel.body, lambda each: None if isinstance(each, Rows) else each)
        static = with_kernel(static, replace(kernel, body=rename(body, known)))
    yield rewrite_case(static, tensor=lambda each: replace(each, dynamic=False))

    indices = _read_by_element(case)
    yield rewrite_case(case, _in_fp32, lambda each: each if each.name in indices else replace(each, dtype=DType.FP32))
    yield rewrite_case(case, lambda each: replace(each, valid=None) if isinstance(each, Load) else each)
    yield _reshaped(case, lambda axes, _: axes[-2:])
    yield _reshaped(case, lambda axes, filler: axes if len(axes) != 1 else (filler, *axes))


def _read_by_element(case: Case) -> set[str]:
    bodies = (case.main, *(kernel.body for kernel in case.kernels))
    return {each.tensor for body in bodies for each in walk(body) if isinstance(each, Read)}


def _in_fp32(statement: Statement) -> Statement:
    if not isinstance(statement, Apply):
        return statement
    if OPS[statement.op].form.name == "cast":
        return Apply(statement.name, "neg", statement.args)
    scalar = float(statement.scalar) if isinstance(statement.scalar, int) else statement.scalar
    return replace(statement, scalar=scalar, dtype=statement.dtype and DType.FP32)


def plain_loops(program: Program) -> Iterator[Case]:
    for site in sites(program.case):
        if isinstance(loop := site.statement, Loop):
            yield site.replaced(replace(loop, kind="range"))
            yield site.replaced(replace(loop, start=0, stop=2, step=1))
            yield site.replaced(replace(loop, start=0, stop=3 if trips(loop) is None else trips(loop) or 0, step=1))


def plain_scalars(program: Program) -> Iterator[Case]:
    """Constants for what is known only at run time, and small numbers for constants."""
    case = program.case
    for kernel in case.kernels:
        for scalar in (each for each in kernel.scalars if each.type is Number.INDEX):
            for value in (0, 1, 2, 3):
                yield with_kernel(case, replace(kernel, body=rename(kernel.body, {scalar.name: value})))
    for site in sites(case):
        statement = site.statement
        if isinstance(statement, Read):
            yield from (site.replaced(names={statement.name: value}) for value in (0, 2))
        elif isinstance(statement, Load | Store | Apply):
            yield from (site.replaced(replace(statement, offsets=each)) for each in _each_plainer(statement.offsets))
        elif isinstance(statement, Call):
            scalars = tuple(each.value for name in statement.scalars for each in case.arguments if each.name == name)
            if len(scalars) == len(statement.scalars):
                yield site.replaced(replace(statement, scalars=scalars))
        elif isinstance(statement, If | Jump):
            for name in variables(statement.condition)[:1]:
                yield from (site.replaced(replace(statement, condition=Condition(op, name, 1))) for op in ("<", ">="))
        if isinstance(statement, Load):
            yield from (site.replaced(replace(statement, valid=each)) for each in _each_plainer(statement.valid or ()))
        if isinstance(statement, Apply) and statement.scalar is not None:
            constants: tuple[Scalar, ...] = (2.0, 2)
            parts = () if isinstance(statement.scalar, float) else _plainer(statement.scalar)
            yield from (site.replaced(replace(statement, scalar=each)) for each in (*constants, *parts))


def _plainer(index: Index) -> Iterator[Index]:
    yield from (0,) if isinstance(index, int) else (0, 1, 8)
    if isinstance(index, Arith):
        yield from (index.left, index.right)
        yield from (arith(index.op, each, index.right) for each in _plainer(index.left) if variables(each))


def _each_plainer(indices: tuple[Index, ...]) -> Iterator[tuple[Index, ...]]:
    for axis, index in enumerate(indices):
        yield from ((*indices[:axis], each, *indices[axis + 1 :]) for each in _plainer(index) if each != index)


def plain_ops(program: Program) -> Iterator[Case]:
    for site in sites(program.case):
        if isinstance(node := site.statement, Apply):
            same = [op for op in PLAIN_OPS if OPS[op].form.name == OPS[node.op].form.name and op != node.op]
            if node.args and node.op != "neg":
                yield site.replaced(Apply(node.name, "neg", node.args[:1]))
                yield site.replaced(Apply(node.name, "adds", node.args[:1], 2))
            yield from (site.replaced(replace(node, op=op)) for op in same)


def fit_tensors(program: Program) -> Iterator[Case]:
    """A tensor that one statement touches becomes just that window."""
    for site in sites(program.case):
        access = site.statement
        if not isinstance(access, Load | Store):
            continue
        tile = program.types[access.name if isinstance(access, Load) else access.value]
        assert isinstance(tile, Tile)

        def fitted(tensor: Tensor, name: str = access.tensor, tile: Tile = tile) -> Tensor:
            if tensor.name != name:
                return tensor
            whole = tensor.role is Role.INOUT and tile.valid is None
            return replace(replace(tensor, role=Role.OUTPUT, fill=None) if whole else tensor, shape=tile.shape)

        yield rewrite_case(site.replaced(replace(access, offsets=(0,) * len(tile.shape))), tensor=fitted)


def halve_shapes(program: Program) -> Iterator[Case]:
    for halved in ((-1, -2), (-1,), (-2,)):

        def change(axes: _Axes, _: int, halved: tuple[int, ...] = halved) -> _Axes:
            return tuple(_half(each) if n - len(axes) in halved else each for n, each in enumerate(axes))

        yield _reshaped(program.case, change)


def _half(index: Index) -> Index:
    """Small numbers count trips or rows rather than measure tiles, so they stay."""
    if isinstance(index, Arith):
        return arith(index.op, _half(index.left), _half(index.right))
    return index // 2 if isinstance(index, int) and index >= 8 else index


def _reshaped(case: Case, change: Callable[[_Axes, int], _Axes]) -> Case:
    """`change` gets each shape or list of offsets, with what a new axis of it would hold: 1 or 0."""

    def statement(each: Statement) -> Statement:
        if isinstance(each, Load | Apply):
            each = replace(each, shape=change(each.shape, 1))
        if isinstance(each, Load) and each.valid:
            each = replace(each, valid=change(each.valid, 1))
        return replace(each, offsets=change(each.offsets, 0)) if isinstance(each, Load | Apply | Store) else each

    kept = _read_by_element(case)
    return rewrite_case(
        case, statement, lambda each: each if each.name in kept else replace(each, shape=change(each.shape, 1))
    )
