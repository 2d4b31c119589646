"""Tells which known bugs a hand-written program's failure is like.

A known bug's trigger speaks of a generated case. So here the program is compared with the bug's reproducer.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from fuzzgen.emit.module import bare_text
from fuzzgen.errors import InputError
from fuzzgen.handwritten.captured import TARGET
from fuzzgen.known.entries import KnownBug, load_known, reproducer_of
from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import AnyRunner, Options

_MOST_SHOWN = 3
# A large program has the constructs of nearly every bug.
_MOST_OTHER_CONSTRUCTS = 4
# Ops that take part in the causes of bugs. Arithmetic, loads and stores are in every program.
_VIEWS = ("slice", "reshape", "transpose", "assemble", "concat", "gather", "set_validshape", "fillpad")
_SCHEDULES = ("pipeline", "unroll", "parallel", "spmd", "submit", "manual_scope", "split")
_TELLING_OPS = (*_VIEWS, *_SCHEDULES, "matmul", "matmul_acc", "write")
_SETTINGS: dict[object, str] = {"PTOAS": "the PTOAS planner", "DSA_RP": "the DSA_RP planner", "a5": "a5"}
_STATEMENTS = {ast.For: "for_loop", ast.While: "while", ast.If: "if", ast.Break: "break", ast.Continue: "continue"}


def constructs(source: str) -> set[str]:
    """The kinds of statement and the ops that may explain a failure."""
    return set(_constructs(ast.parse(source), in_loop=False))


def _constructs(node: ast.AST, in_loop: bool) -> Iterator[str]:
    if type(node) in _STATEMENTS:
        yield _STATEMENTS[type(node)]
    if isinstance(node, ast.For | ast.While):
        if in_loop:
            yield "nested loop"
        if _swaps_values(node):
            yield "values that swap"
        in_loop = True
    elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Name):
        yield "second name in a loop" if in_loop else "second name"
    elif isinstance(node, ast.Constant) and node.value in _SETTINGS:
        yield _SETTINGS[node.value]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in _TELLING_OPS:
            yield node.func.attr
        elif node.func.attr == "while_":
            yield "while"
        elif node.func.attr == "yield_" and len(node.args) > 1:
            yield "several yielded values"
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv | ast.Mod):
        yield "integer division"
    elif isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
        yield "several results"
    for child in ast.iter_child_nodes(node):
        yield from _constructs(child, in_loop)


def _swaps_values(loop: ast.For | ast.While) -> bool:
    """Some of its second names form a ring."""
    sources = {}
    for line in loop.body:
        match line:
            case ast.Assign([ast.Name(target)], ast.Name(source)) | ast.AnnAssign(
                ast.Name(target), _, ast.Name(source)
            ):
                sources[target] = [source]
    try:
        TopologicalSorter(sources).prepare()
    except CycleError:
        return True
    return False


def _reproducers(failure: str) -> Iterator[tuple[KnownBug, Program]]:
    for entry in load_known(TARGET).entries:
        if entry.kind == "bug" and entry.causes(failure):
            # A local entry need not have a reproducer.
            with suppress(InputError):
                yield entry, reproducer_of(entry)


def similar_bugs(outcome: Outcome, source: str, runner: AnyRunner) -> list[KnownBug]:
    """Those with this message, or with a reproducer that is built like the program and fails in the same stage."""
    own, scored = constructs(source), []
    for entry, reproducer in _reproducers(outcome.failure):
        needed = constructs(bare_text(reproducer))
        has_this_message = outcome.names_cause and not entry.causes(f"{outcome.verdict.value}: ")
        is_built_alike = needed and needed <= own and len(own - needed) <= _MOST_OTHER_CONSTRUCTS
        if has_this_message or (is_built_alike and _fails_in(outcome.stage, reproducer, runner)):
            scored.append((len(needed & own), entry))
    best = max((score for score, _ in scored), default=0)
    return [bug for score, bug in scored if score == best][:_MOST_SHOWN]


def _fails_in(stage: str | None, reproducer: Program, runner: AnyRunner) -> bool:
    outcome = runner.check(program_job(reproducer), Options(latency=False, full_checks=False))
    return outcome.verdict in FAILING and outcome.stage == stage
