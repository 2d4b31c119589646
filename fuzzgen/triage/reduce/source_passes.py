"""The edits that may make a program smaller. None has to keep it valid, because the reducer checks each result."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.triage.reduce import syntax
from fuzzgen.triage.reduce.syntax import Assignment, Block, Edit, Statement, assignment, binds, code, reads

Pass = Callable[[cst.Module], Iterator[Edit]]

_PLAIN_TYPE = re.compile(r"pl\.(?P<kind>Tile|Tensor)\[(?P<shape>\[[\d, ]+\]), (?P<dtype>pl\.\w+)(, pl\.Mem\.Vec)?\]")
_RANGE = re.compile(r"pl\.\w+\((?:(?P<start>\d+), )?(?P<stop>\d+)(?:, (?P<step>\d+))?(?P<rest>\)|, \w+=.*)")
_OTHER_VALUES_TRIED = 3


def _remove_runs(length: int, module: cst.Module) -> Iterator[Edit]:
    """From the end, so that what a removed statement read may go next."""
    for block in reversed(list(syntax.blocks(module))):
        uses = Counter(reads(block.function))
        for stop in range(len(block.statements), length - 1, -length):
            run = block.statements[stop - length : stop]
            new = {name for line in run for name in binds(line)} - block.visible_at(stop - length).keys()
            own_uses = Counter(name for line in run for name in reads(line))
            # The parser lets a function lose the result that its signature promises.
            if len(run) == len(block.statements) or code(run[-1]).lstrip().startswith("return"):
                continue
            if all(uses[name] == own_uses[name] for name in new):
                yield {line: [] for line in run}


def _remove_functions(module: cst.Module) -> Iterator[Edit]:
    called = {ENTRY, *(name for function in syntax.functions(module) for name in reads(function))}
    for function in syntax.functions(module):
        if function.name.value not in called:
            yield {function: []}


def _assignments(module: cst.Module) -> Iterator[tuple[Block, int, Assignment]]:
    for block in syntax.blocks(module):
        for index in reversed(range(len(block.statements))):
            if found := assignment(block.statements[index]):
                yield block, index, found


def _use_other_values(module: cst.Module) -> Iterator[Edit]:
    """Later statements read another value of the same type, and first one of this statement's own operands."""
    for block, index, found in _assignments(module):
        line, visible = block.statements[index], block.visible_at(index)
        names = dict.fromkeys([*reads(found.value), *reversed(visible)])
        others = [name for name in names if name != found.name and found.type and visible.get(name) == found.type]
        for other in others[:_OTHER_VALUES_TRIED]:
            yield {line: [], **syntax.reading_instead(block.statements[index + 1 :], found.name, other)}
            if other in reads(found.value) and isinstance(found.value, cst.Call):
                yield {line: [found.line(other)]}


def _remove_inner_calls(module: cst.Module) -> Iterator[Edit]:
    """`f(g(x))` becomes `f(x)`."""
    for block, index, found in _assignments(module):
        for argument in found.value.args if isinstance(found.value, cst.Call) else ():
            if isinstance(argument.value, cst.Call) and argument.value.args:
                value = found.value.deep_replace(argument.value, argument.value.args[0].value)
                yield {block.statements[index]: [found.line(code(cst.ensure_type(value, cst.Call)))]}


def _use_constants(module: cst.Module) -> Iterator[Edit]:
    for block, index, found in _assignments(module):
        type = _PLAIN_TYPE.fullmatch(found.type)
        if type and block.in_kernel and not found.op.endswith((".full", ".store", ".assemble")):
            # Values that differ, so that two of them do not cancel.
            value = index % 5 + 1 if "INT" in type["dtype"] else index % 5 + 1.5
            full = f"pl.{type['kind'].lower()}.full({type['shape']}, dtype={type['dtype']}, value={value})"
            yield {block.statements[index]: [found.line(full)]}
        elif found.type == "pl.Scalar[pl.INDEX]" and not isinstance(found.value, cst.Integer):
            line, later = block.statements[index], block.statements[index + 1 :]
            for number in "01":
                yield {line: [], **syntax.reading_instead(later, found.name, number)}


def _simplify_control_flow(module: cst.Module) -> Iterator[Edit]:
    for block in syntax.blocks(module):
        for line in block.statements:
            if isinstance(line, cst.For):
                yield from _simpler_loops(line)
            elif isinstance(line, cst.If) or "scope(" in syntax.header(line):
                for body in syntax.bodies(line):
                    yield {line: body.body}
                if isinstance(line, cst.If) and line.orelse is not None:
                    yield {line: [line.with_changes(orelse=None)]}


def _simpler_loops(loop: cst.For) -> Iterator[Edit]:
    head, body = code(loop.iter), syntax.bodies(loop)[0].body
    bounds = _RANGE.fullmatch(head)
    start = int(bounds["start"] or 0) if bounds else 0
    if isinstance(loop.target, cst.Name):
        yield {loop: body, **syntax.reading_instead(body, loop.target.value, str(start))}
    if bounds is None:
        return
    heads = []
    if int(bounds["stop"]) > (stop := start + 2 * int(bounds["step"] or 1)):
        heads.append(f"{head[: bounds.start('stop')]}{stop}{head[bounds.end('stop') :]}")
    if head.startswith(("pl.pipeline(", "pl.parallel(", "pl.unroll(")):
        heads.append(re.sub(r", stage=\d+", "", "pl.range" + head[head.index("(") :]))
    for simpler in heads:
        yield {loop: [loop.with_changes(iter=cst.parse_expression(simpler))]}


def _return_directly(module: cst.Module) -> Iterator[Edit]:
    for block, index, found in _assignments(module):
        following = block.statements[index + 1 : index + 2]
        if following and code(following[0]).strip() == f"return {found.name}":
            yield {block.statements[index]: [], following[0]: [syntax.statement(f"return {code(found.value)}")]}


class _ArgumentRemover(cst.CSTTransformer):
    def __init__(self, function: str, position: int) -> None:
        super().__init__()
        self._callee, self._position = f"self.{function}", position

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        is_submitted = bool(updated_node.args) and code(updated_node.args[0].value) == self._callee
        if not is_submitted and code(updated_node.func) != self._callee:
            return updated_node
        position = self._position + is_submitted
        kept = [each for n, each in enumerate(updated_node.args) if n != position or each.keyword is not None]
        return updated_node.with_changes(args=[each.with_changes(comma=cst.MaybeSentinel.DEFAULT) for each in kept])


def _remove_parameters(module: cst.Module) -> Iterator[Edit]:
    functions = syntax.functions(module)
    for function in functions:
        name = function.name.value
        for position, unused in enumerate(syntax.parameters(function)):
            if unused in reads(function):
                continue
            kept = [each for each in function.params.params if each.name.value != unused]
            kept = [each.with_changes(comma=cst.MaybeSentinel.DEFAULT) for each in kept]
            edit: dict[Statement, Sequence[Statement]] = {
                caller: [cst.ensure_type(caller.visit(_ArgumentRemover(name, position)), cst.FunctionDef)]
                for caller in functions
                if name in reads(caller)
            }
            yield {**edit, function: [function.with_changes(params=cst.Parameters(kept))]}


PASSES: tuple[Pass, ...] = (
    partial(_remove_runs, 8),
    partial(_remove_runs, 1),
    _remove_functions,
    _simplify_control_flow,
    _use_other_values,
    partial(_remove_runs, 1),
    _remove_inner_calls,
    _use_constants,
    _remove_parameters,
)


def _remove_types(module: cst.Module) -> Iterator[Edit]:
    """The other edits need the types of variables. The parser does not, unless one says more than its value."""
    lines = [(block.statements[index], found) for block, index, found in _assignments(module)]
    yield {line: [syntax.statement(f"{found.name} = {code(found.value)}")] for line, found in lines}


LAST_PASSES: tuple[Pass, ...] = (_return_directly, _remove_types)
