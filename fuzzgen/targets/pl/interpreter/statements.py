"""Runs the statements of a program in order. Tasks and SPMD blocks run one after another."""

import math
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.targets.pl.interpreter import (
    computing,  # noqa: F401 (they fill OPS)
    moving,  # noqa: F401 (they fill OPS)
)
from fuzzgen.targets.pl.interpreter.table import OPS, Call
from fuzzgen.targets.pl.interpreter.values import Arithmetic, InvalidProgram, NoMeaning, Value, dtype_of, wide

Watch = Callable[[Any, Value], None]
"""Is given the source span and the result of each op that makes a tile."""

_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name.lower()) for name in ("Add", "Sub", "Mul", "FloorDiv", "Pow")},
    **{name: getattr(operator, name.lower()) for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge")},
    "FloorMod": operator.mod,
    "FloatDiv": operator.truediv,
    "Min": min,
    "Max": max,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
    "BitShiftLeft": operator.lshift,
    "BitShiftRight": operator.rshift,
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "Neg": operator.neg,
    "Abs": abs,
    "Not": operator.not_,
    "BitNot": operator.invert,
    "Cast": lambda value: value,
}
_KERNELS = ("InCore", "AIC", "AIV")


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class _Return(Exception):
    pass


@dataclass(frozen=True)
class Frame:
    """What the statements of one function see."""

    variables: dict[int, Any] = field(default_factory=dict)
    in_kernel: bool = False
    block: int = 0
    blocks: int = 1
    yielded: list[Any] = field(default_factory=list)

    def bind(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        self.variables.update({variable.unique_id: value for variable, value in zip(variables, values, strict=False)})


class Interpreter:
    def __init__(self, program: Any, arithmetic: Arithmetic, deadline: float, watch: Watch | None = None) -> None:
        """`deadline` is in the process's CPU time."""
        self._program, self._arithmetic, self._deadline, self._watch = program, arithmetic, deadline, watch

    def run(self, entry: str, arguments: Sequence[Any]) -> None:
        """Arrays are updated in place. Raises `NoMeaning`."""
        values = [Value(a, a.shape, in_memory=True) if isinstance(a, np.ndarray) else a for a in arguments]
        try:
            with np.errstate(all="ignore"):
                self._entry(self._program.get_function(entry), values)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            # An op was given operands or attributes of a form that it does not know.
            raise NoMeaning(f"it uses an op in a way that is not modelled ({type(error).__name__}: {error})") from error

    def _entry(self, function: Any, arguments: Sequence[Any]) -> None:
        self._function(function, arguments, Frame())

    def _function(self, function: Any, arguments: Sequence[Any], caller: Frame) -> Any:
        if "external_source" in function.attrs:
            raise NoMeaning("it calls an external kernel")
        in_kernel = caller.in_kernel or function.func_type.name in _KERNELS
        frame = Frame({}, in_kernel, caller.block, caller.blocks)
        frame.bind(function.params, arguments)
        for parameter, argument in zip(function.params, arguments, strict=True):
            if isinstance(argument, Value):
                _bind_extents(frame, parameter, argument)
        try:
            self._statement(function.body, frame)
        except _Return as returned:
            return returned.args[0] if len(returned.args) == 1 else returned.args
        return ()

    def _statement(self, statement: Any, frame: Frame) -> None:
        match type(statement).__name__:
            case "SeqStmts":
                for inner in statement.stmts:
                    self._statement(inner, frame)
            case "AssignStmt":
                frame.variables[statement.var.unique_id] = self._value(statement.value, frame)
            case "EvalStmt":
                self._value(statement.expr, frame)
            case "YieldStmt":
                frame.yielded[:] = self._values(statement.value, frame)
            case "ReturnStmt":
                raise _Return(*self._values(statement.value, frame))
            case "BreakStmt":
                raise _Break
            case "ContinueStmt":
                raise _Continue
            case "IfStmt":
                body = statement.then_body if self._value(statement.condition, frame) else statement.else_body
                if body is not None:
                    self._statement(body, frame)
                frame.bind(statement.return_vars, frame.yielded)
            case "ForStmt" | "WhileStmt":
                self._loop(statement, frame)
            case "InCoreScopeStmt" | "ClusterScopeStmt" | "RuntimeScopeStmt" | "SpmdScopeStmt":
                self._scope(statement, frame)
            case other:
                raise NoMeaning(f"it has a {other}")

    def _loop(self, loop: Any, frame: Frame) -> None:
        carried = self._values([carry.initValue for carry in loop.iter_args], frame)
        is_for = isinstance(loop, ir.ForStmt)
        indices = iter(range(*self._values([loop.start, loop.stop, loop.step], frame)) if is_for else ())
        while True:
            self._check_time()
            frame.bind(loop.iter_args, carried)
            if is_for:
                index = next(indices, None)
                if index is None:
                    break
                frame.bind([loop.loop_var], [index])
            elif not self._value(loop.condition, frame):
                break
            try:
                self._statement(loop.body, frame)
                carried = list(frame.yielded)
            except (_Break, _Continue) as jump:
                if loop.iter_args:
                    raise NoMeaning("it leaves a loop body that has `init_values`") from None
                if isinstance(jump, _Break):
                    break
        frame.bind(loop.return_vars, carried)

    def _scope(self, scope: Any, frame: Frame) -> None:
        if "task_id_var" in scope.attrs:
            frame.bind([scope.attrs["task_id_var"]], [0])
        if isinstance(scope, ir.InCoreScopeStmt):
            frame = replace(frame, in_kernel=True)
        count = scope.core_num if isinstance(scope, ir.SpmdScopeStmt) else None
        for block in self._blocks(count, scope.attrs.get("predicate"), frame):
            self._statement(scope.body, block)

    def _blocks(self, count: Any, predicate: Any, frame: Frame) -> list[Frame]:
        if predicate is not None and not self._value(predicate, frame):
            return []
        if count is None:
            return [frame]
        blocks = self._value(count, frame)
        if blocks < 1:
            raise InvalidProgram(f"it launches {blocks} blocks")
        return [replace(frame, block=block, blocks=blocks) for block in range(blocks)]

    def _values(self, expressions: Sequence[Any], frame: Frame) -> list[Any]:
        return [self._value(expression, frame) for expression in expressions]

    def _value(self, expression: Any, frame: Frame) -> Any:
        kind = type(expression).__name__
        match kind:
            case "Var" | "IterArg":
                if expression.unique_id not in frame.variables:
                    raise NoMeaning(f"{expression.name_hint} has no value where it is used")
                return frame.variables[expression.unique_id]
            case "ConstInt" | "ConstFloat" | "ConstBool":
                return expression.value
            case "MakeTuple":
                return tuple(self._values(expression.elements, frame))
            case "TupleGetItemExpr":
                return self._value(expression.tuple, frame)[expression.index]
            case "Call":
                return self._call(expression, frame)
            case "Submit":
                return self._submit(expression, frame)
            case "And":
                return bool(self._value(expression.left, frame) and self._value(expression.right, frame))
            case "Or":
                return bool(self._value(expression.left, frame) or self._value(expression.right, frame))
        if kind in _BINARY:
            result = _BINARY[kind](self._value(expression.left, frame), self._value(expression.right, frame))
        elif kind in _UNARY:
            result = _UNARY[kind](self._value(expression.operand, frame))
        else:
            raise NoMeaning(f"it has the operator {kind}")
        return _scalar(result, expression.type.dtype)

    def _call(self, call: Any, frame: Frame) -> Any:
        name = call.op.name
        if name.endswith(".get_block_idx"):
            return frame.block
        if name.endswith(".get_block_num"):
            return frame.blocks
        operands = self._values(call.args, frame)
        if isinstance(call.op, ir.GlobalVar):
            if "core_num" in call.attrs or "predicate" in call.attrs:
                raise NoMeaning("a plain call has a launch of its own")
            return self._function(self._program.get_function(name), operands, frame)
        if name not in OPS:
            raise NoMeaning(f"it uses {name}")
        self._check_time()
        result = OPS[name](Call(self._arithmetic, call.type, frame.in_kernel), *operands, **call.kwargs)
        if isinstance(result, Value) and not result.in_memory:
            result = _as_typed(name, result, call.type, self._arithmetic)
            if self._watch is not None:
                self._watch(call.span, result)
        return result

    def _submit(self, submit: Any, frame: Frame) -> tuple[Any, ...]:
        """Gives the callee's results, and then the task's id."""
        function, arguments = self._program.get_function(submit.op.name), self._values(submit.args, frame)
        for missing in function.params[len(arguments) :]:
            shape = tuple(extent.value for extent in missing.type.shape)
            arguments.append(Value(self._arithmetic.undefined(shape, dtype_of(missing.type.dtype)), shape, True))
        directions = zip(arguments, function.param_directions, strict=True)
        results: Any = tuple(argument for argument, direction in directions if direction != ir.ParamDirection.In)
        for block in self._blocks(submit.core_num, submit.predicate, frame):
            results = self._function(function, arguments, block)
        return (*results, 0) if isinstance(results, tuple) else (results, 0)

    def _check_time(self) -> None:
        if time.process_time() > self._deadline:
            raise NoMeaning("interpreting it takes too long")


def extent_of(expression: Any, sizes: Mapping[str, int]) -> int:
    """Computes one extent of a parameter's shape from the sizes of the dynamic dimensions, which are given by name."""
    if isinstance(expression, ir.ConstInt):
        return int(expression.value)
    if isinstance(expression, ir.Var):
        return sizes[expression.name_hint]
    operands = extent_of(expression.left, sizes), extent_of(expression.right, sizes)
    return int(_BINARY[type(expression).__name__](*operands))


def _scalar(value: Any, pl_dtype: object) -> Any:
    if isinstance(value, float) and not math.isfinite(value) and dtype_of(pl_dtype).kind in "iu":
        raise InvalidProgram("it casts a value that is no number to an integer")
    return wide(np.asarray(value).astype(dtype_of(pl_dtype))).item()


def _bind_extents(frame: Frame, parameter: Any, argument: Value) -> None:
    """Gives the dynamic dimensions their values. A kernel that declares another shape sees other elements."""
    declared, view = parameter.type.shape, getattr(parameter.type, "tensor_view", None)
    if view is not None and (view.layout != ir.TensorLayout.ND or view.stride or view.valid_shape):
        raise NoMeaning(f"the parameter {parameter.name_hint} has a view of its own")
    if len(declared) != len(argument.shape) or not _fits(declared, argument.shape):
        raise NoMeaning(f"the parameter {parameter.name_hint} is given a tensor of another shape")
    for extent, size in zip(declared, argument.shape, strict=True):
        if isinstance(extent, ir.Var):
            frame.variables.setdefault(extent.unique_id, size)


def _fits(declared: Sequence[Any], actual: Sequence[int]) -> bool:
    pairs = zip(declared, actual, strict=True)
    return all(extent.value == size for extent, size in pairs if isinstance(extent, ir.ConstInt))


def _as_typed(name: str, result: Value, type: Any, arithmetic: Arithmetic) -> Value:
    """The front end has its own rule for each op's valid shape. What only that rule calls valid is undefined."""
    view = type.tile_view if isinstance(type, ir.TileType) else type.tensor_view
    declared = view.valid_shape if view is not None and view.valid_shape else type.shape
    pairs = list(zip(declared, result.valid, strict=True))
    valid = [extent.value if isinstance(extent, ir.ConstInt) else own for extent, own in pairs]
    if not _fits(type.shape, result.shape) or any(size < own for size, own in zip(valid, result.valid, strict=True)):
        raise NoMeaning(f"the valid shape of a result of {name} is not modelled")
    return result if tuple(valid) == result.valid else replace(result, data=arithmetic.take(result, valid))
