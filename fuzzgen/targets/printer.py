"""What all printers share: each statement goes to the macro of its name, and each op to its table row."""

from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import ClassVar

from fuzzgen.ir.index import Condition, Index, Scalar, arith, spell
from fuzzgen.ir.nodes import Apply, Block, Case, Loop, Statement
from fuzzgen.ir.types import DType, Tile, Type
from fuzzgen.templating import template


class Printer:
    """Templates get it as `p`. Subclasses say how their language writes things."""

    macros: ClassVar[str]
    """The template with a macro for each kind of statement, and `program`."""
    namespace: ClassVar[str] = ""

    def __init__(self, case: Case, types: Mapping[str, Type]) -> None:
        self.case = case
        self.types = types
        self._module = template(self.macros).module
        self._temporaries = count(1)

    def program(self) -> str:
        return self.macro("program", self.case)

    def macro(self, name: str, *arguments: object) -> str:
        return str(getattr(self._module, name)(self, *arguments)).strip("\n")

    def statement(self, statement: Statement) -> str:
        if isinstance(statement, Apply):
            return self.apply(statement)
        return self.macro(type(statement).__name__, statement)

    def block(self, block: Block, *after: str) -> str:
        """The statements and then some lines, one level in."""
        lines = "\n".join(filter(None, [*map(self.statement, block), *after])) or "pass"
        return "    " + lines.replace("\n", "\n    ")

    def apply(self, node: Apply) -> str:
        text = self.row(node)
        if "{out}" not in text:
            first, newline, last = text.rpartition("\n")
            text = f"{first}{newline}{{out}} = {last}"
        return text.format_map(_Placeholders(self, node))

    def row(self, node: Apply) -> str:
        raise NotImplementedError

    def dtype(self, dtype: DType) -> str:
        raise NotImplementedError

    def scalar(self, node: Apply) -> str:
        assert node.scalar is not None
        return self.index(node.scalar)

    def tile(self, name: str) -> Tile:
        tile = self.types[name]
        assert isinstance(tile, Tile)
        return tile

    def temporary(self) -> str:
        """No name in the IR has an underscore."""
        return f"tmp_{next(self._temporaries)}"

    def index(self, index: Scalar | Condition) -> str:
        return spell(index, self.namespace)

    def indices(self, indices: Iterable[Scalar]) -> str:
        return f"[{', '.join(map(self.index, indices))}]"

    def window(self, offsets: Iterable[Index], extent: Iterable[Index]) -> str:
        ends = ((start, arith("+", start, length)) for start, length in zip(offsets, extent, strict=True))
        return ", ".join(f"{self.index(start)}:{self.index(stop)}" for start, stop in ends)

    def bounds(self, loop: Loop) -> str:
        """The arguments of a `range`."""
        given = (loop.start, loop.stop, loop.step)
        return ", ".join(map(self.index, given if loop.step != 1 else given[loop.start == 0 : 2]))


def _corner(p: Printer, name: str) -> str:
    extent = p.tile(name).extent
    return p.window((0,) * len(extent), extent)


def _window(p: Printer, node: Apply) -> str:
    return p.window(node.offsets, node.shape or p.tile(node.args[1]).shape)


PLACEHOLDERS: dict[str, Callable[[Printer, Apply], object]] = {
    "out": lambda p, node: node.name,
    "x": lambda p, node: node.args[0],
    "y": lambda p, node: node.args[1],
    "z": lambda p, node: node.args[2],
    "s": lambda p, node: p.scalar(node),
    "tmp": lambda p, node: p.temporary(),
    "dtype": lambda p, node: p.dtype(p.tile(node.name).dtype),
    "shape": lambda p, node: list(p.tile(node.name).shape),
    "valid": lambda p, node: p.indices(p.tile(node.name).extent),
    "valid_extents": lambda p, node: p.indices(p.tile(node.name).extent)[1:-1],
    "origin": lambda p, node: [0] * len(p.tile(node.name).shape),
    "offsets": lambda p, node: p.indices(node.offsets),
    "x_shape": lambda p, node: list(p.tile(node.args[0]).shape),
    "last_axes": lambda p, node: f"{len(p.tile(node.name).shape) - 2}, {len(p.tile(node.name).shape) - 1}",
    "window": _window,
    "valid_window": lambda p, node: _corner(p, node.name),
    "x_valid_window": lambda p, node: _corner(p, node.args[0]),
    "y_valid_window": lambda p, node: _corner(p, node.args[1]),
}


class _Placeholders(dict[str, object]):
    def __init__(self, printer: Printer, node: Apply) -> None:
        self._printer, self._node = printer, node

    def __missing__(self, key: str) -> object:
        return self.setdefault(key, PLACEHOLDERS[key](self._printer, self._node))
