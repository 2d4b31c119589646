"""Runs the statements of a program in order. Tasks and SPMD blocks run one after another, unless they wait."""

import time
from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.targets.pl.interpreter import computing, indexed, moving  # noqa: F401 (they fill OPS)
from fuzzgen.targets.pl.interpreter.cores import WAITING_OPS, Lanes, join_lanes
from fuzzgen.targets.pl.interpreter.declared import as_typed, bind_extents, valid_extents
from fuzzgen.targets.pl.interpreter.scalars import BINARY, UNARY, as_scalar
from fuzzgen.targets.pl.interpreter.table import OPS, Call, Observer
from fuzzgen.targets.pl.interpreter.team import Core, Team
from fuzzgen.targets.pl.interpreter.values import Arithmetic, InvalidProgram, NoMeaning, Value, dtype_of

Watch = Callable[[Any, Value], None]
"""Is given the source span and the result of each op that makes a tile."""

_KERNELS = ("InCore", "AIC", "AIV")
_STEPS_BETWEEN_LOOKS = 64
"""Reading the clock costs as much as a small op."""
_LAUNCHED = (*_KERNELS, "Group", "Spmd")


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


class _Return(Exception):
    pass


@dataclass(frozen=True)
class Frame:
    """What the statements of one function see."""

    variables: MutableMapping[int, Any] = field(default_factory=dict)
    in_kernel: bool = False
    core: Core = field(default_factory=Core)
    in_group: bool = False
    yielded: list[Any] = field(default_factory=list)

    def bind(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        self.variables.update({variable.unique_id: value for variable, value in zip(variables, values, strict=False)})


class Interpreter:
    def __init__(self, program: Any, arithmetic: Arithmetic, deadline: float, watch: Watch | None = None) -> None:
        """`deadline` is in the process's CPU time."""
        self._program, self._arithmetic, self._deadline, self._watch = program, arithmetic, deadline, watch
        self._observer: Observer | None = None
        self._tasks = self._steps = 0

    @cached_property
    def has_waits(self) -> bool:
        """Says whether the source itself makes cores wait for each other."""
        text = ir.python_print(self._program, format=False)
        return any(name in text for name in WAITING_OPS)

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
        kind = function.func_type.name
        frame = Frame({}, caller.in_kernel or kind in _KERNELS, caller.core, in_group=kind == "Group")
        frame.bind(function.params, arguments)
        for parameter, argument in zip(function.params, arguments, strict=True):
            if isinstance(argument, Value):
                bind_extents(frame.variables, parameter, argument, is_inline=kind == "Inline")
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
            case "InCoreScopeStmt" | "ClusterScopeStmt" | "SpmdScopeStmt":
                self._scope(statement, frame)
            case "RuntimeScopeStmt":
                self._statement(statement.body, frame)
            case "SplitAivScopeStmt":
                self._region(statement, frame)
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
                carried = self._values(loop.iter_args, frame)
                if isinstance(jump, _Break):
                    break
        frame.bind(loop.return_vars, carried)

    def _scope(self, scope: Any, frame: Frame) -> None:
        if isinstance(scope, ir.InCoreScopeStmt):
            frame = replace(frame, in_kernel=True)
        count = scope.core_num if isinstance(scope, ir.SpmdScopeStmt) else None
        task = self._launch(scope, count, scope.attrs.get("predicate"), frame, partial(self._statement, scope.body))
        if "task_id_var" in scope.attrs:
            frame.bind([scope.attrs["task_id_var"]], [task])

    def _region(self, region: Any, frame: Frame) -> None:
        """The compiler halves a region that names no crossing to the cube, so that one means its body, run once."""
        text, split = ir.python_print(region.body, format=False), region.split.name
        if split != "NONE" and "aiv_shard(" not in text and "aic_gather(" not in text:
            self._statement(region.body, frame)
            return
        assigned: list[dict[int, Any]] = [{}, {}]
        for lane, own in enumerate(assigned):
            core = replace(frame.core, lane=lane, split=split)
            self._statement(region.body, replace(frame, variables=ChainMap(own, frame.variables), core=core))
        join_lanes(frame.variables, assigned)

    def _launch(self, node: Any, count: Any, predicate: Any, frame: Frame, run: Callable[[Frame], object]) -> int:
        """Runs each block of a scope or a call, and returns the id of its task."""
        core = frame.core if frame.core.task else replace(frame.core, task=self._new_task(node, frame))
        if predicate is not None and not self._value(predicate, frame):
            return core.task
        blocks = 1 if count is None else self._value(count, frame)
        if blocks < 1:
            raise InvalidProgram(f"it launches {blocks} blocks")
        cores = [core] if count is None else [replace(core, block=each, blocks=blocks) for each in range(blocks)]
        if not self.has_waits or (core.team is not None and count is None):
            for each in cores:
                run(replace(frame, core=each))
            return core.task
        team, own = Team(), [dict(frame.variables) for _ in cores]
        for each, variables in zip(cores, own, strict=True):
            team.start(partial(run, Frame(variables, frame.in_kernel, replace(each, team=team))))
        team.finish()
        frame.variables.update(own[-1])
        return core.task

    def _new_task(self, node: Any, frame: Frame) -> int:
        self._tasks += 1
        return self._tasks

    def _values(self, expressions: Sequence[Any], frame: Frame) -> list[Any]:
        return [self._value(expression, frame) for expression in expressions]

    def _value(self, expression: Any, frame: Frame) -> Any:
        kind = type(expression).__name__
        match kind:
            case "Var" | "IterArg":
                try:
                    value = frame.variables[expression.unique_id]
                except KeyError:
                    raise NoMeaning(f"{expression.name_hint} has no value where it is used") from None
                lane = frame.core.lane
                return value.values[lane] if lane is not None and isinstance(value, Lanes) else value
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
        if kind in BINARY:
            result = BINARY[kind](self._value(expression.left, frame), self._value(expression.right, frame))
        elif kind in UNARY:
            result = UNARY[kind](self._value(expression.operand, frame))
        else:
            raise NoMeaning(f"it has the operator {kind}")
        return as_scalar(result, expression.type.dtype)

    def _call(self, call: Any, frame: Frame) -> Any:
        name, operands = call.op.name, self._values(call.args, frame)
        if name in OPS:
            return self._apply(name, call, operands, frame)
        if name == "system.task_dummy":
            return self._new_task(call, frame)
        if not isinstance(call.op, ir.GlobalVar):
            raise NoMeaning(f"it uses {name}")
        function, attributes = self._program.get_function(name), call.attrs
        kind, team = function.func_type.name, frame.core.team
        if team is not None and frame.in_group and kind in ("AIC", "AIV"):
            team.start(partial(self._function, function, operands, replace(frame, core=replace(frame.core, unit=kind))))
            return _outputs(function, operands)
        if kind not in _LAUNCHED:
            return self._function(function, operands, frame)
        return self._launch_function(call, operands, attributes.get("core_num"), attributes.get("predicate"), frame)[0]

    def _apply(self, name: str, call: Any, operands: list[Any], frame: Frame) -> Any:
        self._check_time()
        type = call.type
        if name.startswith("tile.tpop"):
            operands = [self._values(valid_extents(type), frame)]
        context = Call(self._arithmetic, type, frame.in_kernel, frame.core, self._observer)
        result = OPS[name](context, *operands, **call.kwargs)
        if isinstance(result, Value) and not result.in_memory:
            result = self._as_typed(name, result, type)
            if self._watch is not None:
                self._watch(call.span, result)
        return result

    def _as_typed(self, name: str, result: Value, type: Any) -> Value:
        return as_typed(name, result, type, self._arithmetic)

    def _submit(self, submit: Any, frame: Frame) -> tuple[Any, ...]:
        """Gives the callee's results, and then the task's id."""
        arguments = self._values(submit.args, frame)
        for missing in self._program.get_function(submit.op.name).params[len(arguments) :]:
            shape = tuple(extent.value for extent in missing.type.shape)
            arguments.append(Value(self._arithmetic.undefined(shape, dtype_of(missing.type.dtype)), shape, True))
        results, task = self._launch_function(submit, arguments, submit.core_num, submit.predicate, frame)
        return (*results, task) if isinstance(results, tuple) else (results, task)

    def _launch_function(
        self, call: Any, arguments: Sequence[Any], count: Any, predicate: Any, frame: Frame
    ) -> tuple[Any, int]:
        """Returns the results and the task's id."""
        function = self._program.get_function(call.op.name)
        results = [_outputs(function, arguments)]
        task = self._launch(
            call, count, predicate, frame, lambda block: results.append(self._function(function, arguments, block))
        )
        return results[-1], task

    def _check_time(self) -> None:
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_LOOKS == 0 and time.process_time() > self._deadline:
            raise NoMeaning("interpreting it takes too long")


def _outputs(function: Any, arguments: Sequence[Any]) -> Any:
    """They stand for the results of a function that has not run."""
    directions = zip(arguments, function.param_directions, strict=True)
    outputs = tuple(argument for argument, direction in directions if direction != ir.ParamDirection.In)
    return outputs[0] if len(outputs) == 1 else outputs
