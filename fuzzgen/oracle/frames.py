"""What each name stands for while a case runs, and how to look it up."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from fuzzgen.ir.index import Index, Scalar, value_of
from fuzzgen.ir.nodes import View
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import Shape, require
from fuzzgen.oracle.regions import Region
from fuzzgen.oracle.tasks import Task

Frame: TypeAlias = dict[str, Any]
"""Tiles as `Bounded`, scalars as numbers, tensors as `Region`, and tasks as tuples of `Task` or None.

A tensor of the case needs no entry under its own name.
"""

BLOCK_KEYS = {"index": "block index", "count": "block count"}
"""Their keys in a frame. No name has a space."""


def value_named(name: str, frame: Frame) -> Any:
    return frame[name] if name in frame else Region(name)


def region_of(view: View, frame: Frame) -> Region:
    region = region_named(view.tensor, frame).view(view.kind, values_of(view.offsets, frame), view.shape)
    if view.valid_columns is None:
        return region
    return region.view("slice", origin(view.shape), resized(view.shape, -1, value_of(view.valid_columns, frame)))


def region_named(name: str, frame: Frame) -> Region:
    region: Region = value_named(name, frame)
    return region


def tasks_named(names: Sequence[str], frame: Frame) -> list[Task]:
    return [task for name in names for task in frame[name] if task is not None]


def position_in(tasks: Sequence[object], position: Index, frame: Frame) -> int:
    at = value_of(position, frame)
    require(0 <= at < len(tasks), "a position is outside its list")
    return at


def values_of(indices: tuple[Index, ...], frame: Frame) -> Shape:
    return tuple([value_of(index, frame) for index in indices])


def scalar_value(scalar: Scalar, frame: Frame) -> float:
    if isinstance(scalar, float):
        return scalar
    return frame[scalar] if isinstance(scalar, str) else value_of(scalar, frame)
