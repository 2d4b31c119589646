"""Runs a region on each vector lane: cuts accumulators into the lanes' parts, and joins what the lanes give back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fuzzgen.ir.nodes import LANES, Axis, Block, Lanes
from fuzzgen.ir.types import Tile, Type, require
from fuzzgen.ops.numbers import Bounded


def run_lanes(
    lanes: Lanes, frame: dict[str, Any], types: Mapping[str, Type], run: Callable[[Block, dict[str, Any]], object]
) -> None:
    parts: dict[str, list[Bounded]] = {rejoin.name: [] for rejoin in lanes.rejoins}
    for lane in range(1 if lanes.is_automatic else LANES):
        frame.update(values_of_lane(lanes, lane, frame, types))
        run(lanes.body, frame)
        for rejoin in lanes.rejoins:
            parts[rejoin.name].append(frame[rejoin.value])
    frame.update({name: _joined(each, lanes.axis) for name, each in parts.items()})


def values_of_lane(lanes: Lanes, lane: int, frame: Mapping[str, Any], types: Mapping[str, Type]) -> dict[str, Any]:
    """Returns what the body starts with."""
    shards = {each.name: _part(frame[each.value], types[each.name], lanes.axis, lane) for each in lanes.shards}
    return {lanes.index: lane, **shards}


def _part(whole: Bounded, part: Type, axis: Axis | None, lane: int) -> Bounded:
    assert isinstance(part, Tile)
    if axis is None:
        return whole
    side = part.shape[axis]
    window = (slice(None),) * axis + (slice(lane * side, (lane + 1) * side),)
    return Bounded(whole.value[window], None if whole.error is None else whole.error[window])


def _joined(parts: Sequence[Bounded], axis: Axis | None) -> Bounded:
    first, second = parts
    if axis is None:
        # Both lanes push into one slot, and nothing says whose tile stays there.
        require(np.array_equal(first.value, second.value), "the lanes give the cube different tiles")
        return first if second.error is None else Bounded(first.value, np.maximum(first.slack, second.error))
    value = np.concatenate([each.value for each in parts], axis)
    if first.error is None and second.error is None:
        return Bounded(value)
    return Bounded(value, np.concatenate([np.broadcast_to(each.slack, each.value.shape) for each in parts], axis))
