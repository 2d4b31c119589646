"""Respellings: LibCST transforms that write a program another way and keep its meaning.

`explicit_yield` and `jit` change the layout of whole statements, so the templates write those.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

import libcst as cst

from fuzzgen.ir.nodes import Apply, Block, If, Load, Loop
from fuzzgen.ir.types import DType, Space, Tile
from fuzzgen.ir.walk import blocks, walk
from fuzzgen.program import Program

_NAME = re.compile(r"\b[a-z]+[0-9]+\b")
_STAYS = re.compile(r"yield_|\.tensor|create_tensor")
"""A yield binds names, and a tensor that is filled later needs one."""
_TIGHT = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
_OPERATORS = {"+": cst.Add(), "-": cst.Subtract(), "*": cst.Multiply(), "/": cst.Divide()}
_NEVER_RESPELLED = (cst.Parameters, cst.Annotation, cst.Decorator, cst.TrailingWhitespace, cst.Return)
_PARENTHESES = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}


def _dotted(node: cst.BaseExpression) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _assignment(line: cst.CSTNode) -> tuple[str, cst.BaseExpression] | None:
    """The name and the value of a line `name = value`."""
    if isinstance(line, cst.SimpleStatementLine) and isinstance(assign := line.body[0], cst.Assign):
        target = assign.targets[0].target
        return (target.value, assign.value) if isinstance(target, cst.Name) else None
    return None


class _Respelling(cst.CSTTransformer):
    skips: tuple[type[cst.CSTNode], ...] = (cst.List, cst.Attribute, cst.AssignTarget, cst.Comma)
    """What it need not look into. Visiting a node costs more than parsing it."""

    def __init__(self, program: Program, text: str) -> None:
        super().__init__()
        self.program = program
        self.spellings = program.target.spellings
        self.text = text

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, _NEVER_RESPELLED + self.skips)


class NestedCalls(_Respelling):
    """A value that only the next statement reads is written in its place."""

    skips = (cst.SimpleStatementLine,)

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        mentions = Counter(_NAME.findall(self.text))
        lines: list[cst.BaseStatement] = []
        for line in updated_node.body:
            before, here = _assignment(lines[-1]) if lines else None, _assignment(line)
            if before and here and mentions[before[0]] == 2 and isinstance(before[1], cst.Call):
                call = here[1]
                places = [arg for arg in getattr(call, "args", ()) if _dotted(arg.value) == before[0]]
                if places and not _STAYS.search(_dotted(before[1].func) + _dotted(getattr(call, "func", call))):
                    lines.pop()
                    line = cst.ensure_type(line.deep_replace(places[0].value, before[1]), cst.SimpleStatementLine)
            lines.append(line)
        return updated_node.with_changes(body=lines)


class Subscripts(_Respelling):
    """`x[0:8, 16:32]` for a view at constant offsets."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        if _dotted(updated_node.func) not in self.spellings.views or len(updated_node.args) != 3:
            return updated_node
        value, *lists = (arg.value for arg in updated_node.args)
        shape, offsets = (_code(each).strip("[]").split(", ") for each in lists)
        if not isinstance(value, cst.Name) or not all(map(str.isdigit, offsets)):
            return updated_node
        slices = (f"{start}:{int(start) + int(length)}" for start, length in zip(offsets, shape, strict=True))
        return cst.parse_expression(f"{value.value}[{', '.join(slices)}]")


class Operators(_Respelling):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        symbol = self.spellings.operators.get(_dotted(updated_node.func))
        if symbol is None:
            return updated_node
        values = (arg.value for arg in updated_node.args)
        left, right = (v.with_changes(**_PARENTHESES) if isinstance(v, cst.BinaryOperation) else v for v in values)
        return cst.BinaryOperation(left, _OPERATORS[symbol], right)


class Keywords(_Respelling):
    """Every argument but the first by keyword."""

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        names = self.spellings.keywords.get(_dotted(updated_node.func), ())
        args = [
            arg.with_changes(keyword=cst.Name(names[n]), equal=_TIGHT)
            if 0 < n < len(names) and not arg.keyword
            else arg
            for n, arg in enumerate(updated_node.args)
        ]
        return updated_node.with_changes(args=args)


class Annotations(_Respelling):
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
        text = self.spellings.annotation.format(shape=list(tile.shape), dtype=tile.dtype.value)
        annotation = cst.Annotation(cst.parse_expression(text))
        return updated_node.with_changes(body=[cst.AnnAssign(cst.Name(name), annotation, value)])


class ReusedNames(_Respelling):
    """Sibling scopes and separate kernels use the same names for values of the same type."""

    skips = (cst.Attribute, cst.Comma)

    def __init__(self, program: Program, text: str) -> None:
        super().__init__(program, text)
        self.names: dict[str, str] = {}
        self._kinds: dict[Tile, int] = {}
        for kernel in program.case.kernels:
            self._share(kernel.body, 0)

    def _share(self, block: Block, depth: int) -> None:
        numbers: dict[Tile, count[int]] = {}
        for value in _plain_values(self.program, block, nested=False):
            tile = self.program.types[value.name]
            assert isinstance(tile, Tile)
            kind = self._kinds.setdefault(tile, len(self._kinds))
            self.names[value.name] = (
                f"{'uvwxyz'[depth % 6] * (1 + depth // 6)}_{kind}_{next(numbers.setdefault(tile, count()))}"
            )
        for statement in block:
            if isinstance(statement, Loop) and statement.kind != "while":
                self.names[statement.index] = f"i_{depth}"
            for inner in blocks(statement) if isinstance(statement, Loop | If) else ():
                self._share(inner, depth + 1)

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        name = self.names.get(updated_node.value)
        return cst.Name(name) if name else updated_node


def _plain_values(program: Program, block: Block, nested: bool) -> Sequence[Apply | Load]:
    """Those whose whole type is a shape and a dtype."""
    values = (each for each in (walk(block) if nested else block) if isinstance(each, Apply | Load))
    return [
        each
        for each in values
        if isinstance(tile := program.types[each.name], Tile)
        and not (tile.marked or tile.valid or tile.dtype is DType.MASK)
        and tile.space is Space.VECTOR
    ]


# In the order in which they apply: each finds the forms that the ones before it leave.
_RESPELLINGS: dict[str, type[_Respelling]] = {
    "nested_calls": NestedCalls,
    "subscripts": Subscripts,
    "operators": Operators,
    "keywords": Keywords,
    "annotations": Annotations,
    "reused_names": ReusedNames,
}


def respell(text: str, program: Program) -> str:
    drawn = [respelling for name, respelling in _RESPELLINGS.items() if name in program.case.respellings]
    if not drawn:
        return text
    tree = cst.parse_module(text)
    for respelling in drawn:
        tree = tree.visit(respelling(program, text))
    return tree.code
