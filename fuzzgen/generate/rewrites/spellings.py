"""Syntax variants as LibCST transforms, which write a program another way and keep its meaning.

The targets write the other variants themselves, such as `explicit_yield` and `jit`, which change whole statements.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import count

import libcst as cst

from fuzzgen.generate.builder.feature import Feature
from fuzzgen.generate.features.spelling import syntax
from fuzzgen.generate.features.spelling.nested_yields import NESTED_YIELDS
from fuzzgen.generate.program import Program
from fuzzgen.ir.nodes import Apply, Block, Load, Loop
from fuzzgen.ir.types import STORABLE, Space, Tile
from fuzzgen.ir.walk import walk

_NAME = re.compile(r"\b[a-z]+[0-9]+\b")
_STAYS = re.compile(r"yield_|\.tensor|create_tensor")
"""A yield binds names, and a tensor that is filled later needs one."""
_LETTERS = "uvwxyz"
_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
_OPERATORS = {"+": cst.Add(), "-": cst.Subtract(), "*": cst.Multiply(), "/": cst.Divide()}
_NEVER_CHANGED = (cst.Parameters, cst.Annotation, cst.Decorator, cst.TrailingWhitespace, cst.Return)
_PARENTHESES = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}


def _dotted(node: cst.BaseExpression) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _assignment(line: cst.CSTNode) -> tuple[str, cst.BaseExpression] | None:
    """Returns the name and the value of a line `name = value`."""
    if isinstance(line, cst.SimpleStatementLine) and isinstance(assign := line.body[0], cst.Assign):
        target = assign.targets[0].target
        return (target.value, assign.value) if isinstance(target, cst.Name) else None
    return None


class _Variant(cst.CSTTransformer):
    skips: tuple[type[cst.CSTNode], ...] = (cst.List, cst.Attribute, cst.AssignTarget, cst.Comma)
    """What it need not look into. Visiting a node costs more than parsing it."""

    def __init__(self, program: Program, text: str) -> None:
        super().__init__()
        self.program = program
        self.syntax = program.target.syntax
        self.text = text

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, _NEVER_CHANGED + self.skips)


class NestedCalls(_Variant):
    """A value that only the next statement reads is written in its place."""

    skips = (cst.SimpleStatementLine,)

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        lines: list[cst.BaseStatement] = []
        for line in updated_node.body:
            nested = self._nested(lines[-1], line) if lines else None
            if nested:
                lines[-1] = nested
            else:
                lines.append(line)
        return updated_node.with_changes(body=lines)

    def _nested(self, first: cst.BaseStatement, second: cst.BaseStatement) -> cst.BaseStatement | None:
        """Returns the two lines as one, if they can be."""
        name, inner = _assignment(first) or ("", None)
        _, outer = _assignment(second) or ("", None)
        if not (isinstance(inner, cst.Call) and isinstance(outer, cst.Call) and self._mentions[name] == 2):
            return None
        places = [arg.value for arg in outer.args if _dotted(arg.value) == name]
        if not places or _STAYS.search(_dotted(inner.func)) or not self._may_nest_in(_dotted(outer.func)):
            return None
        return cst.ensure_type(second.deep_replace(places[0], inner), cst.SimpleStatementLine)

    def _may_nest_in(self, function: str) -> bool:
        return not _STAYS.search(function)

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(_NAME.findall(self.text))


class NestedYields(NestedCalls):
    """The same, for the values that a loop or a branch yields."""

    def _may_nest_in(self, function: str) -> bool:
        return function.endswith("yield_")


class Subscripts(_Variant):
    """`x[0:8, 16:32]` for a view at constant offsets."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        if _dotted(updated_node.func) not in self.syntax.views or len(updated_node.args) != 3:
            return updated_node
        value, *lists = (arg.value for arg in updated_node.args)
        shape, offsets = (_code(each).strip("[]").split(", ") for each in lists)
        if not isinstance(value, cst.Name) or not all(map(str.isdigit, offsets)):
            return updated_node
        slices = (f"{start}:{int(start) + int(length)}" for start, length in zip(offsets, shape, strict=True))
        return cst.parse_expression(f"{value.value}[{', '.join(slices)}]")


class Operators(_Variant):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        symbol = self.syntax.operators.get(_dotted(updated_node.func))
        if symbol is None:
            return updated_node
        values = (arg.value for arg in updated_node.args)
        left, right = (v.with_changes(**_PARENTHESES) if isinstance(v, cst.BinaryOperation) else v for v in values)
        return cst.BinaryOperation(left, _OPERATORS[symbol], right)


class Keywords(_Variant):
    """Every argument but the first by keyword."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        names = self.syntax.keywords.get(_dotted(updated_node.func), ())
        args = [
            arg.with_changes(keyword=cst.Name(names[n]), equal=_TIGHT)
            if 0 < n < len(names) and not arg.keyword
            else arg
            for n, arg in enumerate(updated_node.args)
        ]
        return updated_node.with_changes(args=args)


class Annotations(_Variant):
    """Each plain tile that is bound once gets its type written out."""

    skips = (cst.SimpleStatementLine,)

    def __init__(self, program: Program, text: str) -> None:
        super().__init__(program, text)
        kernels = (kernel for kernel in program.case.kernels if kernel.style == "function")
        self.names = {each.name for kernel in kernels for each in _plain_values(program, kernel.body, nested=True)}

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine:
        name, value = _assignment(updated_node) or ("", None)
        if name not in self.names or not isinstance(tile := self.program.types[name], Tile):
            return updated_node
        text = self.syntax.annotation.format(shape=list(tile.shape), dtype=tile.dtype.value)
        annotation = cst.Annotation(cst.parse_expression(text))
        return updated_node.with_changes(body=[cst.AnnAssign(cst.Name(name), annotation, value)])


class ReusedNames(_Variant):
    """Sibling scopes and separate kernels use the same names for values of the same type."""

    skips = (cst.Attribute, cst.Comma)

    def __init__(self, program: Program, text: str) -> None:
        super().__init__(program, text)
        self.names: dict[str, str] = {}
        self._in_scopes = "tile_scopes" in program.case.variants
        self._kinds: dict[tuple[Tile, bool], int] = {}
        for kernel in program.case.kernels:
            self._share(kernel.body, 0, on_tiles=kernel.style == "function")

    def _share(self, block: Block, depth: int, on_tiles: bool) -> None:
        """A tile and a tensor have two types, and their scopes may stand in one function."""
        numbers: dict[Tile, count[int]] = {}
        for value in _plain_values(self.program, block, nested=False):
            tile = self.program.types[value.name]
            assert isinstance(tile, Tile)
            kind = self._kinds.setdefault((tile, on_tiles and self._in_scopes), len(self._kinds))
            self.names[value.name] = f"{_letters_for(depth)}_{kind}_{next(numbers.setdefault(tile, count()))}"
        for statement in block:
            if isinstance(statement, Loop) and statement.kind != "while":
                self.names[statement.index] = f"i_{depth}"
            for inner in statement.blocks:
                self._share(inner, depth + 1, on_tiles)

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        name = self.names.get(updated_node.value)
        return cst.Name(name) if name else updated_node


def _letters_for(depth: int) -> str:
    """Yields u, v, w, x, y, z, uu, vv and so on."""
    rounds, position = divmod(depth, len(_LETTERS))
    return _LETTERS[position] * (rounds + 1)


def _plain_values(program: Program, block: Block, nested: bool) -> Sequence[Apply | Load]:
    """Returns those whose whole type is a shape and a dtype."""
    values = (each for each in (walk(block) if nested else block) if isinstance(each, Apply | Load))
    return [
        each
        for each in values
        if isinstance(tile := program.types[each.name], Tile)
        and not (tile.marked or tile.valid or tile.dtype not in STORABLE)
        and tile.space is Space.VECTOR
    ]


# In the order in which they apply: each finds the forms that the ones before it leave.
TRANSFORMS: dict[Feature, type[_Variant]] = {
    syntax.NESTED_CALLS: NestedCalls,
    NESTED_YIELDS: NestedYields,
    syntax.SUBSCRIPTS: Subscripts,
    syntax.OPERATORS: Operators,
    syntax.KEYWORDS: Keywords,
    syntax.ANNOTATIONS: Annotations,
    syntax.REUSED_NAMES: ReusedNames,
}


def apply_variants(text: str, program: Program) -> str:
    drawn = [transform for feature, transform in TRANSFORMS.items() if feature.name in program.case.variants]
    if not drawn:
        return text
    tree = cst.parse_module(text)
    for transform in drawn:
        tree = tree.visit(transform(program, text))
    return tree.code
