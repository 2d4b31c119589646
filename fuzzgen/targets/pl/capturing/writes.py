"""Finds the parameters that a program's source writes to, from its IR before any pass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto import ir

# Each op with the position of the tensor that it writes to. Its result is that tensor too.
_WRITES = {
    "tensor.assemble": 0,
    "tensor.write": 0,
    "tensor.scatter": 0,
    "tensor.scatter_mask": 1,
    "tensor.scatter_update": 0,
    "tensor.expand_clone": 1,
    "tile.store": 2,
    "tile.mscatter": 2,
    "pld.tensor.get": 0,
    "pld.tile.get": 0,
}
# Each op with the position of a tensor that it may use as working memory.
_SCRATCH = {"tile.mgather": 2, "system.syncall": 0}
# The result of each is a view of its first operand.
_VIEWS = {f"tensor.{name}" for name in ["slice", "reshape", "transpose", "view", "reinterpret_view", "set_validshape"]}

Positions = set[int]
"""Parameters of a function, counted from 0."""


@dataclass(frozen=True)
class _Effects:
    written: Positions
    returned: Positions
    scratch: Positions = field(default_factory=set)


def written_parameters(program: Any, function: str) -> Positions:
    """When in doubt a parameter counts as written, so a correct program is never accused."""
    return _effects(program, function, {}).written


def scratch_parameters(program: Any, function: str) -> Positions:
    """Returns those that an op uses as working memory, so that the source does not say what they hold."""
    return _effects(program, function, {}).scratch


def _effects(program: Any, name: str, known: dict[str, _Effects]) -> _Effects:
    if name not in known:
        function = program.get_function(name)
        declared = {n for n, direction in enumerate(function.param_directions) if direction != ir.ParamDirection.In}
        known[name] = _Effects(declared, set())
        _Flow(program, function, known).follow()
    return known[name]


class _Flow:
    """Follows which parameters each name of one function may stand for. The order of statements is ignored."""

    def __init__(self, program: Any, function: Any, known: dict[str, _Effects]) -> None:
        self._program, self._function, self._known = program, function, known
        self._effects = known[function.name]
        self._aliases: dict[str, Positions] = defaultdict(set)
        self._changed = True
        for position, parameter in enumerate(function.params):
            if isinstance(parameter.type, ir.TensorType):
                self._aliases[parameter.name_hint].add(position)

    def follow(self) -> None:
        while self._changed:
            self._changed = False
            self._statement(self._function.body, [])

    def _bind(self, variable: Any, positions: Positions) -> None:
        aliases = self._aliases[variable.name_hint]
        self._changed |= not positions <= aliases
        aliases |= positions

    def _statement(self, statement: Any, receivers: Sequence[Sequence[Any]]) -> None:
        """`receivers` are the lists of variables that take the values of a `yield_`."""
        if isinstance(statement, ir.SeqStmts):
            for inner in statement.stmts:
                self._statement(inner, receivers)
        elif isinstance(statement, ir.AssignStmt):
            self._bind(statement.var, self._value(statement.value))
        elif isinstance(statement, ir.EvalStmt):
            self._value(statement.expr)
        elif isinstance(statement, ir.ReturnStmt):
            self._effects.returned.update(self._values(statement.value))
        elif isinstance(statement, ir.YieldStmt):
            for variables in receivers:
                for variable, value in zip(variables, statement.value, strict=False):
                    self._bind(variable, self._value(value))
        elif isinstance(statement, ir.IfStmt):
            self._statement(statement.then_body, [statement.return_vars])
            self._statement(statement.else_body, [statement.return_vars])
        elif isinstance(statement, ir.ForStmt | ir.WhileStmt):
            for variables in (statement.iter_args, statement.return_vars):
                for variable, carry in zip(variables, statement.iter_args, strict=False):
                    self._bind(variable, self._value(carry.initValue))
            self._statement(statement.body, [statement.iter_args, statement.return_vars])
        elif isinstance(statement, ir.ScopeStmt):
            self._statement(statement.body, receivers)

    def _values(self, expressions: Iterable[Any]) -> Positions:
        return set().union(*map(self._value, expressions))

    def _value(self, expression: Any) -> Positions:
        if isinstance(expression, ir.Var):
            return set(self._aliases[expression.name_hint])
        if isinstance(expression, ir.MakeTuple):
            return self._values(expression.elements)
        if isinstance(expression, ir.TupleGetItemExpr):
            return self._value(expression.tuple)
        if isinstance(expression, ir.Call | ir.Submit):
            return self._call(expression.op.name, [self._value(argument) for argument in expression.args])
        return set()

    def _call(self, name: str, arguments: Sequence[Positions]) -> Positions:
        if name in _VIEWS:
            return arguments[0]
        if name in _WRITES:
            effects = _Effects({_WRITES[name]}, {_WRITES[name]})
        elif name in _SCRATCH:
            effects = _Effects({_SCRATCH[name]}, set(), {_SCRATCH[name]})
        elif self._program.get_function(name) is not None:
            effects = _effects(self._program, name, self._known)
        else:
            return set()
        returned: Positions = set()
        for position, argument in enumerate(arguments):
            if position in effects.written:
                self._effects.written.update(argument)
            if position in effects.scratch:
                self._effects.scratch.update(argument)
            if position in effects.returned:
                returned |= argument
        return returned
