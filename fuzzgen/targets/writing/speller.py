"""Writes indices, windows and ops in one language, filling the placeholders of a spelling table's row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import ClassVar

from fuzzgen.ir.index import Condition, Index, Scalar, arith, spell
from fuzzgen.ir.nodes import Apply, Loop
from fuzzgen.ir.shapes import origin
from fuzzgen.ir.types import FLOATS, DType, Shape, Tile, Type
from fuzzgen.targets.writing.code import Line


class Speller(ABC):
    namespace: ClassVar[str] = ""
    """It goes before `min` and `max`."""

    def __init__(self, types: Mapping[str, Type], respelt: Mapping[str, str] | None = None) -> None:
        """`respelt` has the texts that a dialect puts in the place of rows, by `Language.row_key`."""
        self.types, self.respelt = types, respelt or {}
        self._temporaries = count(1)

    @abstractmethod
    def dtype(self, dtype: DType) -> str: ...

    def op(self, node: Apply, row: str, scalar: str | None = None) -> list[Line]:
        """`scalar` is the text of the scalar operand, if that is not simply its index expression."""
        *setup, last = row.split("\n")
        if "{out}" not in row:
            last = f"{{out}} = {last}"
        values = _Placeholders(self, node)
        if scalar is not None:
            values["s"] = scalar
        return [Line(line.format_map(values)) for line in (*setup, last)]

    def tile(self, name: str) -> Tile:
        tile = self.types[name]
        assert isinstance(tile, Tile)
        return tile

    def temporary(self) -> str:
        """No name in the IR has an underscore."""
        return f"tmp_{next(self._temporaries)}"

    def index(self, index: Scalar | Condition) -> str:
        return spell(index, self.namespace)

    def element(self, scalar: Scalar) -> str:
        """Writes it as a tensor's element."""
        return self.index(scalar)

    def joined(self, indices: Iterable[Scalar]) -> str:
        return ", ".join(map(self.index, indices))

    def indices(self, indices: Iterable[Scalar]) -> str:
        return f"[{self.joined(indices)}]"

    def window(self, offsets: Iterable[Index], extent: Iterable[Index]) -> str:
        """Writes it as Python slices."""
        ends = ((start, arith("+", start, length)) for start, length in zip(offsets, extent, strict=True))
        return ", ".join(f"{self.index(start)}:{self.index(stop)}" for start, stop in ends)

    def bounds(self, loop: Loop) -> str:
        """Returns the arguments of a `range`."""
        if loop.step != 1:
            return self.joined((loop.start, loop.stop, loop.step))
        return self.joined((loop.stop,) if loop.start == 0 else (loop.start, loop.stop))


def _valid_window(speller: Speller, name: str) -> str:
    tile = speller.tile(name)
    return speller.window(origin(tile.shape), tile.extent)


def _last_axes(speller: Speller, node: Apply) -> str:
    rank = len(speller.tile(node.name).shape)
    return f"{rank - 2}, {rank - 1}"


def _diagonal(speller: Speller, node: Apply) -> object:
    (offset,) = node.offsets
    return offset if isinstance(offset, int) else speller.element(offset)


def _as_matrix(speller: Speller, node: Apply) -> list[int]:
    """Returns the first operand's elements in rows as long as the result's."""
    return [math.prod(speller.tile(node.args[0]).shape) // node.shape[-1], node.shape[-1]]


def _page_shape(node: Apply) -> Shape:
    """Returns the result's shape, with a 1 for each axis that it lacks."""
    return (1,) * (len(node.offsets) - len(node.shape)) + node.shape


def _padding(speller: Speller, node: Apply) -> list[int]:
    """It is given before and after each axis, from the last one on, as PyTorch takes it."""
    sides = zip(reversed(node.shape), reversed(speller.tile(node.args[0]).shape), strict=True)
    return [amount for larger, side in sides for amount in (0, larger - side)]


PLACEHOLDERS: dict[str, Callable[[Speller, Apply], object]] = {
    "out": lambda speller, node: node.name,
    "x": lambda speller, node: node.args[0],
    "y": lambda speller, node: node.args[1],
    "z": lambda speller, node: node.args[2],
    "w": lambda speller, node: node.args[3],
    "s": lambda speller, node: speller.index(node.expressions[0]),
    "tmp": lambda speller, node: speller.temporary(),
    "dtype": lambda speller, node: speller.dtype(speller.tile(node.name).dtype),
    "zero": lambda speller, node: 0.0 if speller.tile(node.name).dtype in FLOATS else 0,
    "shape": lambda speller, node: list(speller.tile(node.name).shape),
    "valid": lambda speller, node: speller.indices(speller.tile(node.name).extent),
    "valid_extents": lambda speller, node: speller.joined(speller.tile(node.name).extent),
    "origin": lambda speller, node: list(origin(speller.tile(node.name).shape)),
    "offsets": lambda speller, node: speller.indices(node.offsets),
    "offset_arguments": lambda speller, node: speller.joined(node.offsets),
    "offset": lambda speller, node: [speller.index(each) for each in node.offsets],
    "diagonal": _diagonal,
    "given_shape": lambda speller, node: list(node.shape),
    "y_shape": lambda speller, node: list(speller.tile(node.args[1]).shape),
    "x_as_matrix": _as_matrix,
    "x_size": lambda speller, node: math.prod(speller.tile(node.args[0]).shape),
    "x_dtype": lambda speller, node: speller.dtype(speller.tile(node.args[0]).dtype),
    "page_shape": lambda speller, node: list(_page_shape(node)),
    "page_window": lambda speller, node: speller.window(node.offsets, _page_shape(node)),
    "leading_axes": lambda speller, node: list(range(len(node.offsets) - len(node.shape))),
    "columns": lambda speller, node: speller.tile(node.name).shape[-1],
    "padding": _padding,
    "x_shape": lambda speller, node: list(speller.tile(node.args[0]).shape),
    "last_axes": _last_axes,
    "window": lambda speller, node: speller.window(node.offsets, node.shape or speller.tile(node.args[1]).shape),
    "valid_window": lambda speller, node: _valid_window(speller, node.name),
    "x_valid_window": lambda speller, node: _valid_window(speller, node.args[0]),
    "y_valid_window": lambda speller, node: _valid_window(speller, node.args[1]),
}


class _Placeholders(dict[str, object]):
    """Works each one out on first use, so that `{tmp}` is one name throughout a row."""

    def __init__(self, speller: Speller, node: Apply) -> None:
        self._speller, self._node = speller, node

    def __missing__(self, key: str) -> object:
        return self.setdefault(key, PLACEHOLDERS[key](self._speller, self._node))
