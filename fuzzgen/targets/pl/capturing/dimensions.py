"""Reads a program's dynamic dimensions, and the sizes of the tiles that it cuts them into, from its IR."""

from collections.abc import Mapping
from typing import Any

from pypto import ir

from fuzzgen.targets.pl.interpreter.scalars import extent_of

# Each op with the position of the shape of the window that it takes from its first operand.
_WINDOWS = {"tile.load": 2, "tensor.slice": 1}


def dynamic_names(function: Any) -> list[str]:
    """They come in the order of the parameters."""
    extents = [extent for parameter in function.params for extent in getattr(parameter.type, "shape", ())]
    return list(dict.fromkeys(name for extent in extents for name in _names_in(extent)))


def parameter_shapes(function: Any, sizes: Mapping[str, int]) -> list[list[int]]:
    """A scalar has no extents."""
    return [[extent_of(extent, sizes) for extent in getattr(each.type, "shape", ())] for each in function.params]


def tile_sizes(program: Any) -> set[int]:
    """Returns the extents of windows along a dynamic axis, and the steps and divisors of run-time numbers."""
    finder = _TileSizes()
    finder.visit_program(program)
    return finder.sizes


def _names_in(extent: Any) -> list[str]:
    if isinstance(extent, ir.Var):
        return [extent.name_hint]
    return [] if isinstance(extent, ir.ConstInt) else [*_names_in(extent.left), *_names_in(extent.right)]


class _TileSizes(ir.IRVisitor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.sizes: set[int] = set()

    def visit_call(self, call: Any) -> None:
        if call.op.name in _WINDOWS:
            window = getattr(call.args[_WINDOWS[call.op.name]], "elements", ())
            for whole, part in zip(call.args[0].type.shape, window, strict=False):
                self._note(whole, part)
        super().visit_call(call)

    def visit_for_stmt(self, loop: Any) -> None:
        self._note(loop.stop, loop.step)
        super().visit_for_stmt(loop)

    def visit_floor_div(self, division: Any) -> None:
        self._note(division.left, division.right)
        super().visit_floor_div(division)

    def visit_floor_mod(self, division: Any) -> None:
        self._note(division.left, division.right)
        super().visit_floor_mod(division)

    def _note(self, whole: Any, part: Any) -> None:
        if isinstance(part, ir.ConstInt) and not isinstance(whole, ir.ConstInt):
            self.sizes.add(part.value)
