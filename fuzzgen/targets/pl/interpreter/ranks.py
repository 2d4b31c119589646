"""Interprets a program for several devices. The ranks take turns, and each runs its dispatches in program order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.oracle.turns import take_turns, wait_until
from fuzzgen.targets.pl.interpreter.communication import COLLECTIVES, EXCHANGE, Buffer, Exchange, Window
from fuzzgen.targets.pl.interpreter.statements import Frame, Interpreter
from fuzzgen.targets.pl.interpreter.table import OPS, Call
from fuzzgen.targets.pl.interpreter.values import Array, InvalidProgram, NoMeaning, Value, dtype_of


@dataclass(eq=False)
class _Dispatch:
    rank: int | None
    """It is None for one that uses no window, and so may run anywhere."""
    run: Callable[..., Any]
    arguments: Sequence[Any]
    written: Sequence[Value] = ()
    earlier: list["_Dispatch"] = field(default_factory=list)
    has_ended: bool = False


@dataclass(frozen=True)
class Shards(Value):
    """A tensor whose first axis is spread over the devices. They are not joined, because weights take gigabytes."""

    parts: Sequence[Array] = ()

    @classmethod
    def of(cls, parts: Sequence[Array]) -> "Shards":
        shape = (len(parts), *parts[0].shape)
        return cls(np.broadcast_to(parts[0], shape), shape, in_memory=True, parts=parts)

    def part(self, number: int) -> Value:
        return Value(self.parts[number][None], (1, *self.shape[1:]), in_memory=True)


class RanksInterpreter(Interpreter):
    """It runs the host function first, because a buffer belongs to all the ranks that any dispatch gives it to."""

    def __init__(self, *setting: Any, ranks: int) -> None:
        super().__init__(*setting)
        self._ranks = ranks
        self._submitted: list[_Dispatch] = []
        self._is_on_host = True

    def _entry(self, function: Any, arguments: Sequence[Any]) -> None:
        # Host code takes a tensor of one element for a scalar.
        arguments = [
            each.data.item() if isinstance(each, Value) and isinstance(parameter.type, ir.ScalarType) else each
            for parameter, each in zip(function.params, arguments, strict=True)
        ]
        super()._entry(function, arguments)
        self._is_on_host = False
        dispatches = self._on_their_ranks()
        exchange = Exchange()
        EXCHANGE.set(exchange)
        if not take_turns(partial(_run_dispatch, exchange, dispatch) for dispatch in dispatches):
            raise NoMeaning("its ranks wait for each other if each runs its tasks one after another")

    def _call(self, call: Any, frame: Frame) -> Any:
        name = call.op.name
        if not self._is_on_host or not (name.startswith("pld.") or isinstance(call.op, ir.GlobalVar)):
            if self._is_on_host and name in ("tensor.assemble", "tensor.write"):
                raise NoMeaning("the host function writes to a tensor itself")
            return super()._call(call, frame)
        operands = self._values(call.args, frame)
        if isinstance(call.op, ir.GlobalVar):
            return self._submit_to_device(call, operands, frame)
        if name in COLLECTIVES:
            run = partial(OPS[name], Call(self._arithmetic, call.type, True), **call.kwargs)
            self._submitted.append(_Dispatch(-1, run, operands))
            return operands[COLLECTIVES[name]]
        match name:
            case "pld.system.world_size":
                return self._ranks
            case "pld.tensor.alloc_window_buffer":
                return Buffer(operands[0])
            case "pld.tensor.window":
                return Window(operands[0], tuple(operands[1]), dtype_of(call.type.dtype))
            case "pld.system.get_comm_ctx":
                return operands[0]
        raise NoMeaning(f"the host function uses {name}")

    def _apply(self, name: str, call: Any, operands: list[Any], frame: Frame) -> Any:
        if self._is_on_host and name != "tensor.dim":
            if name == "tensor.slice" and isinstance(operands[0], Shards) and operands[1][0] == 1:
                shards, shape, (number, *offsets), *others = operands
                operands = [shards.part(number), shape, (0, *offsets), *others]
            _require_one_device_each(operands)
        return super()._apply(name, call, operands, frame)

    def _submit_to_device(self, call: Any, operands: list[Any], frame: Frame) -> Any:
        _require_one_device_each(operands)
        function = self._program.get_function(call.op.name)
        if function.level == ir.Level.HOST:
            raise NoMeaning(f"{function.name} runs on the host")
        device = call.attrs.get("device")
        rank = device if device is None or isinstance(device, int) else self._value(device, frame)
        directions = zip(operands, function.param_directions, strict=True)
        results = [operand for operand, direction in directions if direction != ir.ParamDirection.In]
        written = [result for result in results if isinstance(result, Value)]
        self._submitted.append(_Dispatch(rank, partial(self._on_device, function), operands, written))
        if len(function.return_types) == 1 == len(results):
            return results[0]
        # Using it raises `NoMeaning`: what the function returns is known only when it has run.
        return None

    def _on_device(self, function: Any, *arguments: Any) -> None:
        self._function(function, arguments, Frame())

    def _on_their_ranks(self) -> list[_Dispatch]:
        """Returns the dispatches with one of each collective for each rank, and with what each waits for."""
        for dispatch in self._submitted:
            for window in _windows(dispatch) if dispatch.rank != -1 else ():
                if dispatch.rank is None or not 0 <= dispatch.rank < self._ranks:
                    raise InvalidProgram(f"it gives a window to rank {dispatch.rank}, and there are {self._ranks}")
                window.buffer.ranks.add(dispatch.rank)
        dispatches: list[_Dispatch] = []
        for submitted in self._submitted:
            ranks: Sequence[int | None] = [submitted.rank]
            if submitted.rank == -1:
                ranks = members = sorted(set().union(*(window.buffer.ranks for window in _windows(submitted))))
                for window in _windows(submitted):
                    window.buffer.ranks.update(members)
            for rank in ranks:
                dispatch = replace(submitted, rank=rank)
                dispatch.earlier = [other for other in dispatches if other.rank == rank or _conflict(dispatch, other)]
                dispatches.append(dispatch)
        return dispatches


def _require_one_device_each(operands: Sequence[Any]) -> None:
    if any(isinstance(operand, Shards) for operand in operands):
        raise NoMeaning("it uses the whole of a tensor that is spread over the devices")


def _windows(dispatch: _Dispatch) -> list[Window]:
    return [argument for argument in dispatch.arguments if isinstance(argument, Window)]


def _conflict(one: _Dispatch, other: _Dispatch) -> bool:
    return any(
        isinstance(argument, Value) and np.shares_memory(argument.data, written.data)
        for reader, writer in ((one, other), (other, one))
        for argument in reader.arguments
        for written in writer.written
    )


def _run_dispatch(exchange: Exchange, dispatch: _Dispatch) -> None:
    wait_until(lambda: all(other.has_ended for other in dispatch.earlier))
    rank = dispatch.rank or 0
    dispatch.run(*[exchange.on(each, rank) if isinstance(each, Window) else each for each in dispatch.arguments])
    dispatch.has_ended = True
