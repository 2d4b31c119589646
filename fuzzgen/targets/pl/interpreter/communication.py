"""The ops between ranks. A collective is what its documentation says, and uses no signal."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fuzzgen.oracle.turns import wait_until
from fuzzgen.targets.pl.interpreter.table import OPS, Call, op
from fuzzgen.targets.pl.interpreter.values import Array, DType, InvalidProgram, NoMeaning, Shape, Value, wide

Extents = Sequence[int]
COLLECTIVES = {
    **{f"pld.tensor.{name}": 0 for name in ("allreduce", "barrier", "broadcast", "reduce_scatter")},
    **{f"pld.tensor.{name}": 1 for name in ("allgather", "all_to_all", "all_to_all_v")},
}
"""Each with the position of the operand that it returns."""
# These are in the order of `pld.ReduceOp`.
_REDUCTIONS: Sequence[Callable[..., Any]] = (np.add, np.maximum, np.minimum, np.multiply)
# The values of `pld.NotifyOp.AtomicAdd` and `pld.WaitCmp.Eq`.
_ADD = _EQUAL = 0


@dataclass(eq=False)
class Buffer:
    size: int
    ranks: set[int] = field(default_factory=set)
    copies: list[Array] = field(default_factory=list)
    """The bytes that each of those ranks has, in the order of the ranks."""


class Window(NamedTuple):
    """A view of a buffer in the host function, which becomes a tensor on the rank that it is given to."""

    buffer: Buffer
    shape: Shape
    dtype: DType


class Exchange:
    """The windows of one run, and the collectives at which its ranks meet."""

    def __init__(self) -> None:
        self._owners: dict[int, tuple[Buffer, int]] = {}
        """The buffer and the position of each copy, by the copy's `id`."""
        self._meetings: dict[tuple[Buffer, int], dict[int, Any]] = defaultdict(dict)
        self._arrivals: Counter[tuple[Buffer, int]] = Counter()

    def on(self, window: Window, rank: int) -> Value:
        buffer, size = window.buffer, math.prod(window.shape) * window.dtype.itemsize
        if size > buffer.size:
            raise InvalidProgram(f"a window of {size} bytes lies in a buffer of {buffer.size}")
        for position in range(len(buffer.copies), len(buffer.ranks)):
            buffer.copies.append(np.zeros(buffer.size, np.uint8))
            self._owners[id(buffer.copies[position])] = buffer, position
        copy = buffer.copies[sorted(buffer.ranks).index(rank)]
        return Value(copy[:size].view(window.dtype).reshape(window.shape), window.shape, in_memory=True)

    def owner(self, tensor: Value) -> tuple[Buffer, int]:
        if id(tensor.data.base) not in self._owners:
            raise NoMeaning("it communicates through a part of a window that a kernel has cut out")
        return self._owners[id(tensor.data.base)]

    def on_peer(self, tensor: Value, peer: int) -> Value:
        (buffer, position), data = self.owner(tensor), tensor.data
        if not 0 <= peer < len(buffer.copies):
            raise InvalidProgram(f"it addresses rank {peer}, and there are {len(buffer.copies)}")
        start = data.ctypes.data - buffer.copies[position].ctypes.data
        return replace(tensor, data=np.ndarray(data.shape, data.dtype, buffer.copies[peer], start, data.strides))

    def meet(self, window: Value, own: Any) -> tuple[int, list[Any]]:
        """Waits for all ranks to call it with this window. Returns the caller's position, and each rank's `own`."""
        buffer, position = self.owner(window)
        given = self._meetings[buffer, self._arrivals[buffer, position]]
        self._arrivals[buffer, position] += 1
        given[position] = own
        wait_until(lambda: len(given) == len(buffer.copies))
        return position, [given[each] for each in sorted(given)]


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


@op("pld.system.get_comm_ctx")
def _context(call: Call, window: Value) -> Value:
    return window


@op("pld.system.rank")
def _rank(call: Call, window: Value) -> int:
    return EXCHANGE.get().owner(window)[1]


@op("pld.system.nranks")
def _count(call: Call, window: Value) -> int:
    return len(EXCHANGE.get().owner(window)[0].copies)


@op("pld.system.notify")
def _notify(call: Call, signal: Value, peer: int, offsets: Extents, value: int, op: int) -> None:
    target = EXCHANGE.get().on_peer(signal, peer)
    OPS["tensor.write"](call, target, offsets, value + (OPS["tensor.read"](call, target, offsets) if op == _ADD else 0))


@op("pld.system.wait pld.system.defer_wait")
def _wait(call: Call, signal: Value, offsets: Extents, expected: int, cmp: int) -> None:
    def has_come() -> bool:
        value: int = OPS["tensor.read"](call, signal, offsets)
        return value == expected if cmp == _EQUAL else value >= expected

    wait_until(has_come)


@op("pld.tile.remote_load")
def _remote_load(call: Call, source: Value, peer: int, offsets: Extents, shape: Extents, valid: Extents = ()) -> Any:
    return OPS["tile.load"](call, EXCHANGE.get().on_peer(source, peer), offsets, shape, valid)


@op("pld.tile.remote_store pld.tensor.remote_store")
def _remote_store(call: Call, tile: Value, target: Value, peer: int, offsets: Extents, atomic: int = 0) -> None:
    OPS["tile.store"](call, tile, offsets, EXCHANGE.get().on_peer(target, peer), atomic=atomic)


def _copy(call: Call, target: Value, source: Value, region: Sequence[Extents], atomic: int) -> None:
    to, start, shape = region or ([0] * len(target.shape), [0] * len(source.shape), source.shape)
    OPS["tile.store"](call, OPS["tile.load"](call, source, start, shape), to, target, atomic=atomic)


@op("pld.tensor.put")
def _put(call: Call, target: Value, peer: int, source: Value, *region: Extents, atomic: int = 0, **_tiles: int) -> None:
    _copy(call, EXCHANGE.get().on_peer(target, peer), source, region, atomic)


@op("pld.tensor.get")
def _get(call: Call, target: Value, peer: int, source: Value, *region: Extents, **_tiles: int) -> None:
    _copy(call, target, EXCHANGE.get().on_peer(source, peer), region, 0)


@op("pld.tensor.barrier")
def _barrier(call: Call, signal: Value) -> Value:
    EXCHANGE.get().meet(signal, None)
    return signal


def _reduced(call: Call, parts: Sequence[Array], reduction: int) -> Array:
    """The ranks may be taken in any order, and each step rounds."""
    combine, exact = _REDUCTIONS[reduction], [wide(part) for part in parts]
    result, magnitude = reduce(combine, exact), None
    if combine in (np.add, np.multiply):
        magnitude = reduce(combine, map(np.abs, exact)) * (len(parts) - 1)
    return call.arithmetic.round(result, parts[0].dtype, magnitude)


@op("pld.tensor.allreduce")
def _all_reduce(call: Call, data: Value, signal: object = None, *, op: int, mode: str, core_num: int = 1) -> Value:
    data.data[...] = _reduced(call, EXCHANGE.get().meet(data, data.data.copy())[1], op)
    return data


@op("pld.tensor.reduce_scatter")
def _reduce_scatter(call: Call, data: Value, signal: Value, op: int) -> Value:
    me, parts = EXCHANGE.get().meet(data, data.data.copy())
    data.data[me] = _reduced(call, [part[me] for part in parts], op)
    return data


@op("pld.tensor.broadcast")
def _broadcast(call: Call, data: Value, signal: Value, root: int) -> Value:
    data.data[...] = EXCHANGE.get().meet(data, data.data.copy())[1][root]
    return data


@op("pld.tensor.allgather")
def _all_gather(call: Call, source: Value, target: Value, signal: Value) -> Value:
    for sender, part in enumerate(EXCHANGE.get().meet(target, source.data.copy())[1]):
        target.data[sender] = part.reshape(target.shape[1:])
    return target


@op("pld.tensor.all_to_all")
def _all_to_all(call: Call, source: Value, target: Value, signal: Value) -> Value:
    me, parts = EXCHANGE.get().meet(target, source.data.copy())
    for sender, part in enumerate(parts):
        target.data[sender] = part[me]
    return target


@op("pld.tensor.all_to_all_v")
def _all_to_all_v(call: Call, source: Value, target: Value, signal: Value, sent: Value, received: Value) -> Value:
    me, parts = EXCHANGE.get().meet(target, (source.data.copy(), sent.data.flatten()))
    most = target.shape[0] // len(parts)
    target.data[...] = call.arithmetic.undefined(target.shape, target.data.dtype)
    for sender, (rows, counts) in enumerate(parts):
        count = received.data[sender] = min(counts[me], most)
        target.data[sender * most :][: max(count, 0)] = rows[me * most :][: max(count, 0)]
    return target
