"""Checks a statement by the rules for its kind, and then by the target's own rules."""

from typing_extensions import assert_never

from fuzzgen.ir.nodes import Apply, Block, Call, If, Jump, Load, Loop, Read, Retile, Rows, Statement, Store, Write
from fuzzgen.ir.rules import control, data, entry
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import Invalid, require

_ONLY_IN_THE_ENTRY = frozenset({Call})
_ANYWHERE = frozenset({Loop, If, Read})


def check_block(block: Block, scope: Scope, loop: Loop | None = None) -> None:
    for statement in block:
        check_statement(statement, scope, loop)


def check_statement(statement: Statement, scope: Scope, loop: Loop | None = None) -> None:
    """`loop` is the one in whose body the statement stands directly."""
    _check_place(type(statement), scope)
    match statement:
        case Apply():
            data.check_apply(statement, scope)
        case Load():
            data.check_load(statement, scope)
        case Store():
            data.check_store(statement, scope)
        case Read():
            data.check_read(statement, scope)
        case Write():
            data.check_write(statement, scope)
        case Rows():
            data.check_rows(statement, scope)
        case Retile():
            pass  # Only the target knows which tilings it can use.
        case Loop():
            control.check_loop(statement, scope, check_block)
        case Jump():
            control.check_jump(statement, scope, loop)
        case If():
            control.check_branch(statement, scope, check_block)
        case Call():
            entry.check_call(statement, scope)
        case _:
            assert_never(statement)
    for rule in scope.limits.statement_rules:
        rule(statement, scope)


def _check_place(kind: type[Statement], scope: Scope) -> None:
    if kind not in scope.limits.statements:
        raise Invalid(f"this target has no {kind.__name__} statement")
    if kind in _ONLY_IN_THE_ENTRY:
        require(scope.in_entry, "only the entry calls kernels")
    elif kind not in _ANYWHERE:
        require(not scope.in_entry, "the entry only calls kernels")
