"""Passes that keep the statements and make them plainer: options, dtypes, loops, scalars and ops."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case
from fuzzgen.ir.edits import Site, rewrite_case, sites, with_kernel
from fuzzgen.ir.index import Arith, Condition, Index, Scalar, arith, variables
from fuzzgen.ir.nodes import Apply, Block, Load, Loop, Rows, Statement
from fuzzgen.ir.types import DType, Number, Shape
from fuzzgen.ir.walk import find, rename, rewrite
from fuzzgen.ops import FORMS, OPS
from fuzzgen.ops.matrices import MATMULS
from fuzzgen.ops.record import Trait
from fuzzgen.triage.reduce.cases.order import PLAIN_OPS
from fuzzgen.triage.reduce.cases.shapes import tensors_read_by_element


def plain_options(program: Program) -> Iterator[Case]:
    case, target = program.case, program.target
    yield replace(case, variants=(), options=(), backend=target.default_backend, planner=target.default_planner)
    yield replace(case, backend=target.default_backend)
    yield replace(case, planner=target.default_planner)
    for name in case.options:
        yield replace(case, options=tuple(each for each in case.options if each != name))
    for name in case.variants:
        yield replace(case, variants=tuple(each for each in case.variants if each != name))
    for kernel in case.kernels:
        yield with_kernel(case, replace(kernel, style="function", pattern=""))
        yield with_kernel(case, replace(kernel, style="scope"))
        yield with_kernel(case, replace(kernel, pattern=""))
        yield with_kernel(case, replace(kernel, pair=None))
        yield with_kernel(case, replace(kernel, split=None))
        yield with_kernel(case, replace(kernel, slots=None))
        in_order = tuple(tensor.name for tensor in kernel.tensors if tensor.role.is_result)
        yield with_kernel(case, replace(kernel, returns=in_order))


def undo_rewrites(program: Program) -> Iterator[Case]:
    case, rewrites = program.case, program.case.rewrites
    yield replace(case, rewrites=())
    for position in reversed(range(len(rewrites))):
        yield replace(case, rewrites=rewrites[:position] + rewrites[position + 1 :])


def plain_types(program: Program) -> Iterator[Case]:
    """Proposes static extents, FP32, and whole tiles."""
    case, indices = program.case, tensors_read_by_element(program.case)
    yield _with_static_extents(case)
    yield rewrite_case(case, _in_fp32, lambda each: each if each.name in indices else replace(each, dtype=DType.FP32))
    yield rewrite_case(case, lambda each: replace(each, valid=None) if isinstance(each, Load) else each)


def _with_static_extents(case: Case) -> Case:
    for kernel in case.kernels:
        shapes = {tensor.name: tensor.shape for tensor in kernel.tensors}
        case = with_kernel(case, replace(kernel, body=_with_constant_extents(kernel.body, shapes)))
    shapes = {tensor.name: tensor.shape for tensor in case.tensors}
    case = replace(case, main=_with_constant_extents(case.main, shapes))
    return rewrite_case(case, tensor=lambda each: replace(each, dynamic=False, dynamic_axes=()))


def _with_constant_extents(body: Block, shapes: Mapping[str, Shape]) -> Block:
    extents = {each.name: shapes[each.tensor][each.axis] for each in find(body, Rows)}
    return rename(rewrite(body, lambda each: None if isinstance(each, Rows) else each), extents)


def _in_fp32(statement: Statement) -> Statement:
    if not isinstance(statement, Apply):
        return statement
    if FORMS[statement.op].family == "cast":
        return Apply(statement.name, "neg", statement.args)
    scalar = float(statement.scalar) if isinstance(statement.scalar, int) else statement.scalar
    return replace(statement, scalar=scalar, dtype=statement.dtype and DType.FP32)


def plain_loops(program: Program) -> Iterator[Case]:
    for site in sites(program.case):
        if isinstance(loop := site.statement, Loop):
            yield site.replaced(replace(loop, kind="range", stages=2))
            yield site.replaced(replace(loop, stages=2))
            yield site.replaced(replace(loop, start=0, stop=2, step=1))
            yield site.replaced(replace(loop, start=0, stop=3 if loop.iterations is None else loop.iterations, step=1))


def plain_scalars(program: Program) -> Iterator[Case]:
    """Constants for what is known only at run time, and small numbers for constants."""
    case = program.case
    for kernel in case.kernels:
        for scalar in (each for each in kernel.scalars if each.type is Number.INDEX):
            for value in (0, 1, 2, 3):
                yield with_kernel(case, replace(kernel, body=rename(kernel.body, {scalar.name: value})))
    for argument in case.arguments:
        yield replace(
            case, main=tuple(_with_argument_as_constant(each, argument.name, argument.value) for each in case.main)
        )
    for site in sites(case):
        yield from _with_a_constant_result(program, site)
        for position, expression in enumerate(site.statement.expressions):
            for plainer in _plainer(expression):
                if repr(plainer) != repr(expression):
                    yield site.replaced(site.statement.with_expression(position, plainer))


def _with_argument_as_constant(statement: Statement, name: str, value: float) -> Statement:
    for position, expression in enumerate(statement.expressions):
        if expression == name:
            statement = statement.with_expression(position, value)
    return statement


def _with_a_constant_result(program: Program, site: Site) -> Iterator[Case]:
    results = site.statement.results
    if len(results) == 1 and program.types[results[0]] is Number.INDEX:
        yield from (site.replaced(names={results[0]: value}) for value in (0, 2))


def _plainer(expression: Scalar | Condition) -> Iterator[Scalar | Condition]:
    if isinstance(expression, Condition):
        yield from (side for side in (expression.left, expression.right) if isinstance(side, Condition))
        for name in variables(expression)[:1]:
            yield from (Condition(relation, name, 1) for relation in ("<", ">="))
    elif isinstance(expression, float):
        yield 2.0
    else:
        yield from _plainer_indices(expression)
        if variables(expression):
            yield 2.0


def _plainer_indices(index: Index) -> Iterator[Index]:
    yield from (0, 2) if isinstance(index, int) else (0, 1, 2, 8)
    if isinstance(index, Arith):
        yield from (index.left, index.right)
        yield from (arith(index.op, each, index.right) for each in _plainer_indices(index.left) if variables(each))


def plain_accumulators(program: Program) -> Iterator[Case]:
    """A loop whose `init_cond` starts an accumulator becomes one matmul."""
    for site in sites(program.case):
        loop = site.statement
        if isinstance(loop, Loop) and rewrite(loop.body, _without_a_start) != loop.body:
            for statements, results in loop.unwrapped():
                yield site.replaced(*rewrite(statements, _without_a_start), names=results)


def _without_a_start(statement: Statement) -> Statement:
    if isinstance(statement, Apply) and (op := OPS[statement.op]).trait is Trait.RESTARTS:
        return Apply(statement.name, MATMULS[op.transposes], statement.args[1:])
    return statement


def plain_ops(program: Program) -> Iterator[Case]:
    for site in sites(program.case):
        if isinstance(node := site.statement, Apply):
            if node.args and node.op != "neg":
                yield site.replaced(Apply(node.name, "neg", node.args[:1]))
                yield site.replaced(Apply(node.name, "adds", node.args[:1], 2))
            if FORMS[node.op].family == "matmul_acc":
                yield site.replaced(Apply(node.name, "matmul", node.args[1:]))
            for op in PLAIN_OPS:
                if FORMS[op].family == FORMS[node.op].family and op != node.op:
                    yield site.replaced(replace(node, op=op))
