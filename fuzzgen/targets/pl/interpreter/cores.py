"""The ops by which cores work together: lanes, queues, events and barriers."""

from collections import deque
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fuzzgen.targets.pl.interpreter.table import Call, op
from fuzzgen.targets.pl.interpreter.values import NoMeaning, Value

WAITING_OPS = ("syncall(", "sync_wait(", "tpop_from_")
"""As PyPTO prints them."""
_AXES = {"UP_DOWN": 0, "LEFT_RIGHT": 1}


@dataclass(frozen=True)
class Lanes:
    """A variable that a `split_aiv` region has left with one value for each lane."""

    values: Sequence[Any]


@dataclass(frozen=True)
class _ForTheCube:
    """One lane's part of the result of `aic_gather`, which is whole only after the region."""

    part: Value
    axis: int | None


class _UnknownLane:
    def _refuse(self, *_: object) -> NoReturn:
        raise NoMeaning("it uses the index of a lane outside a `split_aiv` region that runs each lane by itself")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __eq__ = __lt__ = __gt__ = __index__ = _refuse
    __bool__ = _refuse


def join_lanes(variables: MutableMapping[int, Any], assigned: Sequence[Mapping[int, Any]]) -> None:
    """Takes over what each lane of a region has assigned."""
    for key in assigned[0].keys() | assigned[1].keys():
        old = variables.get(key)
        earlier = old.values if isinstance(old, Lanes) else (old, old)
        variables[key] = _joined(assigned[0].get(key, earlier[0]), assigned[1].get(key, earlier[1]))


def _joined(first: Any, second: Any) -> Any:
    if first is second or (isinstance(first, int | float) and first == second):
        return first
    if not isinstance(first, _ForTheCube):
        return Lanes((first, second))
    one, other, axis = first.part, second.part, first.axis
    if axis is None and one.data.tobytes() == other.data.tobytes():
        return one
    if axis is None or one.valid[axis] != one.shape[axis]:
        raise NoMeaning("the two lanes give the cube tiles that do not fit together")
    shape = tuple(2 * extent if number == axis else extent for number, extent in enumerate(one.shape))
    return Value(np.concatenate([one.data, other.data], axis), shape)


@op("get_block_idx")
def _block(call: Call) -> int:
    return call.core.block


@op("get_block_num")
def _blocks(call: Call) -> int:
    return call.core.blocks


@op("get_subblock_idx")
def _lane(call: Call) -> int | _UnknownLane:
    """A region that the compiler halves binds its index too, so only a use of the index is refused."""
    return _UnknownLane() if call.core.lane is None else call.core.lane


@op("aiv_shard")
def _shard(call: Call, x: Value, split: int = 0) -> Value:
    if call.core.lane is None:
        raise NoMeaning("it uses aiv_shard outside a region")
    if (axis := _AXES.get(call.core.split)) is None:
        return Value(x.data, x.shape)
    if x.valid[axis] != x.shape[axis] or x.shape[axis] % 2:
        raise NoMeaning("it shares an odd or partly valid tile between the lanes")
    return Value(np.split(x.data, 2, axis)[call.core.lane], call.shape)


@op("aic_gather")
def _gather(call: Call, x: Value, split: int = 0) -> _ForTheCube:
    return _ForTheCube(x, _AXES.get(call.core.split))


def _queue(call: Call, kind: object, sends: bool) -> deque[Any]:
    core = call.core
    if core.team is None or not core.unit:
        raise NoMeaning("it uses a queue outside a group of an AIC and an AIV function")
    return core.team.queues[core.block, kind, (core.unit == "AIC") == sends]


def _received(call: Call, kind: object) -> Any:
    queue = _queue(call, kind, sends=False)
    assert call.core.team is not None
    call.core.team.wait_until(lambda: queue)
    return queue.popleft()


@op("tile.tpush_to_aiv tile.tpush_to_aic")
def _push(call: Call, tile: Value, split: int, id: int = 0) -> None:
    _queue(call, id, sends=True).append(tile)


@op("tile.tpop_from_aic tile.tpop_from_aiv")
def _pop(call: Call, valid: Sequence[int], split: int, id: int = 0) -> Value:
    """`valid` comes from the type that the source gives the tile."""
    tile = _received(call, id)
    if tile.shape != call.shape:
        raise NoMeaning("it pops a tile of another shape than it pushed")
    return Value(call.arithmetic.take(tile, valid), tile.shape)


@op("system.sync_set")
def _set(call: Call, *event: int, event_id: int | None = None, **_pipes: object) -> None:
    """In one mixed function, the order of the statements already says what waits for what."""
    if call.core.unit:
        _queue(call, ("event", *event, event_id), sends=True).append(None)


@op("system.sync_wait")
def _wait(call: Call, *event: int, event_id: int | None = None, **_pipes: object) -> None:
    if call.core.unit:
        _received(call, ("event", *event, event_id))


@op("system.syncall")
def _barrier(call: Call, *_workspace_and_count: object, core_type: str, mode: str = "hard") -> None:
    if call.core.team is None or call.core.lane is not None:
        raise NoMeaning("it has a barrier in a `split_aiv` region")
    call.core.team.wait_for_all()


@op("system.task_is_valid")
def _is_task(call: Call, task: int) -> bool:
    return task != 0


@op(
    "system.task_invalid system.fence system.cacheinvalid system.bar_v system.bar_m system.bar_all system.set_ffts "
    "system.sync_src system.sync_dst system.aic_initialize_pipe system.aiv_initialize_pipe system.reserve_buffer "
    "system.import_peer_buffer system.tfree_to_aic system.tfree_to_aiv "
    "prefetch.make_context prefetch.session prefetch.async_prefetch prefetch.wait"
)
def _no_value(call: Call, *operands: object, **attributes: object) -> int:
    """These only order or prepare work within a core, which the interpreter does in order."""
    return 0
