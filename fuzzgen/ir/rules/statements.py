"""Checks a statement by the rules for its kind, and then by the target's own rules."""

from typing_extensions import assert_never

from fuzzgen.ir import nodes
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.nodes import Block, EntryStatement, KernelStatement, Loop, Statement
from fuzzgen.ir.rules import control, data, entry, lanes, ranks
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import Invalid, Number, require


def check_block(block: Block, scope: Scope, loop: Loop | None = None) -> None:
    for statement in block:
        check_statement(statement, scope, loop)


def check_statement(statement: Statement, scope: Scope, loop: Loop | None) -> None:
    """`loop` is the one in whose body the statement stands directly."""
    _check_place(statement, scope)
    match statement:
        case nodes.Apply():
            data.check_apply(statement, scope)
        case nodes.Load():
            data.check_load(statement, scope)
        case nodes.Store():
            data.check_store(statement, scope)
        case nodes.Read():
            data.check_read(statement, scope)
        case nodes.Write():
            data.check_write(statement, scope)
        case nodes.Rows():
            data.check_rows(statement, scope)
        case nodes.Retile():
            pass  # Only the target knows which tilings it can use.
        case nodes.Loop():
            control.check_loop(statement, scope, check_block)
        case nodes.Jump():
            control.check_jump(statement, scope, loop)
        case nodes.If():
            control.check_branch(statement, scope, check_block)
        case nodes.Lanes():
            lanes.check_lanes(statement, scope, check_block)
        case nodes.Call():
            entry.check_call(statement, scope)
        case nodes.Let():
            data.check_let(statement, scope)
        case nodes.BlockNumber():
            scope.define(statement.name, Number.INDEX)
        case nodes.Barrier():
            entry.check_barrier(statement, scope)
        case nodes.NoTasks():
            entry.check_no_tasks(statement, scope)
        case nodes.SetTask() | nodes.GetTask():
            entry.check_list_access(statement, scope)
        case nodes.RuntimeScope():
            check_block(statement.body, entry.enter_runtime_scope(statement, scope))
        case nodes.View():
            entry.check_view(statement, scope, check_block)
        case RankNumber() | Notify() | Wait() | Transfer() | Collective() | NextDispatch():
            ranks.check_communication(statement, scope)
        case _:
            assert_never(statement)
    for rule in scope.limits.statement_rules:
        rule(statement, scope)


def _check_place(statement: Statement, scope: Scope) -> None:
    if type(statement) not in scope.limits.statements:
        raise Invalid(f"this target has no {type(statement).__name__} statement")
    if scope.in_entry:
        require(not isinstance(statement, KernelStatement), "the orchestration function only calls kernels")
    else:
        require(
            not isinstance(statement, EntryStatement), "only the orchestration function calls kernels and orders tasks"
        )
