"""Reads and edits printed IR with LibCST. Nodes never change, so what is learned about one is kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import libcst as cst

Statement = cst.BaseStatement
Edit = Mapping[Statement, Sequence[Statement]]
"""What takes the place of each statement. A replacement may contain the statement itself."""

_KERNEL_MARKS = ("FunctionType.InCore", "FunctionType.AIV", "FunctionType.AIC", "CORE_GROUP")
_CACHED_NODES = 1 << 16


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def statement(text: str) -> Statement:
    return cst.parse_statement(text)


@dataclass(frozen=True)
class Block:
    function: cst.FunctionDef
    statements: Sequence[Statement]
    in_kernel: bool
    visible: Mapping[str, str]
    """The names that have a value where it starts, each with the text of its type, if that is stated."""
    head: str = ""
    """What the `for` or `with` that it belongs to runs over."""

    def visible_at(self, index: int) -> dict[str, str]:
        names = dict(self.visible)
        for earlier in self.statements[:index]:
            if found := assignment(earlier):
                names[found.name] = found.type
        return names


@dataclass(frozen=True)
class Assignment:
    name: str
    type: str
    value: cst.BaseExpression

    @property
    def op(self) -> str:
        """Returns a name such as `pl.tile.add`, if the value is a call."""
        return code(self.value.func) if isinstance(self.value, cst.Call) else ""

    def line(self, value: str) -> Statement:
        return statement(f"{self.name}: {self.type} = {value}" if self.type else f"{self.name} = {value}")


@lru_cache(_CACHED_NODES)
def assignment(line: Statement) -> Assignment | None:
    """Returns the assignment, if it assigns to one name."""
    match line:
        case cst.SimpleStatementLine(body=[cst.AnnAssign(target=cst.Name(value=name), value=value) as typed]) if value:
            return Assignment(name, code(typed.annotation.annotation), value)
        case cst.SimpleStatementLine(
            body=[cst.Assign(targets=[cst.AssignTarget(target=cst.Name() as target)]) as plain]
        ):
            return Assignment(target.value, "", plain.value)
    return None


def functions(module: cst.Module) -> list[cst.FunctionDef]:
    classes = [each for each in module.body if isinstance(each, cst.ClassDef)]
    return [each for owner in classes for each in owner.body.body if isinstance(each, cst.FunctionDef)]


def parameters(function: cst.FunctionDef) -> dict[str, str]:
    """Returns them with their types, and without their directions."""
    types = {}
    for parameter in function.params.params:
        if parameter.annotation is not None:
            text = code(parameter.annotation.annotation)
            is_directed = text.startswith(("pl.Out[", "pl.InOut["))
            types[parameter.name.value] = text[text.index("[") + 1 : -1] if is_directed else text
    return types


def bodies(node: cst.CSTNode) -> list[cst.IndentedBlock]:
    """Returns the blocks directly inside a statement."""
    found = [getattr(node, "body", None), getattr(getattr(node, "orelse", None), "body", None)]
    return [body for body in found if isinstance(body, cst.IndentedBlock)]


def blocks(module: cst.Module) -> Iterator[Block]:
    for function in functions(module):
        in_kernel = any(mark in code(decorator) for decorator in function.decorators for mark in _KERNEL_MARKS[:-1])
        yield from _blocks(Block(function, bodies(function)[0].body, in_kernel, parameters(function)))


def _blocks(block: Block) -> Iterator[Block]:
    yield block
    for index, line in enumerate(block.statements):
        for body in bodies(line):
            head = header(line)
            opens_kernel = _KERNEL_MARKS[-1] in head or (isinstance(line, cst.For) and "pl.spmd(" in head)
            yield from _blocks(
                Block(block.function, body.body, block.in_kernel or opens_kernel, block.visible_at(index), head)
            )


def header(line: Statement) -> str:
    """Returns the text of what a `for` or a `with` runs over."""
    if isinstance(line, cst.With):
        return ", ".join(code(item) for item in line.items)
    return code(line.iter) if isinstance(line, cst.For) else ""


@lru_cache(_CACHED_NODES)
def reads(node: cst.CSTNode) -> tuple[str, ...]:
    """Returns each use of a name, also in types."""
    match node:
        case cst.Name(value=name):
            return (name,)
        case cst.Attribute(value=cst.Name(value="self"), attr=function):
            return (function.value,)
        case cst.Attribute() | cst.Arg() | cst.Assign():
            parts: Sequence[Any] = [node.value]
        case cst.AnnAssign():
            parts = [node.annotation, node.value]
        case cst.For():
            parts = [node.iter, node.body]
        case cst.WithItem():
            parts = [node.item]
        case cst.FunctionDef():
            parts = [node.body]
        case _:
            parts = node.children
    return tuple(name for part in parts if part is not None for name in reads(part))


@lru_cache(_CACHED_NODES)
def binds(line: Statement) -> frozenset[str]:
    """Returns the names that it assigns to, also in its blocks."""
    targets: list[cst.CSTNode] = []
    match line:
        case cst.SimpleStatementLine(body=[cst.AnnAssign(target=target)]) | cst.For(target=target):
            targets = [target]
        case cst.SimpleStatementLine(body=[cst.Assign(targets=several)]):
            targets = [each.target for each in several]
        case cst.With(items=items):
            targets = [item.asname.name for item in items if item.asname is not None]
    inner = [name for body in bodies(line) for each in body.body for name in binds(each)]
    return frozenset([*inner, *(name for target in targets for name in reads(target))])


def statement_count(node: cst.Module | Statement) -> int:
    """Counts the statements in the functions, at any depth."""
    if isinstance(node, cst.Module):
        return sum(statement_count(function) - 1 for function in functions(node))
    return 1 + sum(statement_count(each) for body in bodies(node) for each in body.body)


class _Renamer(cst.CSTTransformer):
    def __init__(self, old: str, new: str) -> None:
        super().__init__()
        self._old, self._new = old, new

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        return cst.parse_expression(self._new) if original_node.value == self._old else updated_node

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.Attribute:
        return updated_node.with_changes(attr=original_node.attr)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        return updated_node.with_changes(keyword=original_node.keyword)

    def leave_AnnAssign(self, original_node: cst.AnnAssign, updated_node: cst.AnnAssign) -> cst.AnnAssign:
        return updated_node.with_changes(target=original_node.target)


def reading_instead(lines: Sequence[Statement], old: str, new: str) -> dict[Statement, list[Statement]]:
    """The lines read `new` for `old`, as far as neither is assigned to."""
    edit: dict[Statement, list[Statement]] = {}
    for line in lines:
        is_last = bool({old, new} & binds(line))
        if is_last and not ((found := assignment(line)) and found.type):
            break
        if old in reads(line):
            edit[line] = [cast(Statement, line.visit(_Renamer(old, new)))]
        if is_last:
            break
    return edit


def edited(module: cst.Module, edit: Edit) -> cst.Module:
    return module.with_changes(body=_edited_lines(module.body, dict(edit)))


def _edited_lines(lines: Sequence[Statement], pending: dict[Statement, Sequence[Statement]]) -> list[Statement]:
    result = []
    for line in lines:
        if line in pending:
            result += _edited_lines(pending.pop(line), pending)
        else:
            result.append(_edited_bodies(line, pending) if pending else line)
    return result


def _edited_bodies(node: Any, pending: dict[Statement, Sequence[Statement]]) -> Any:
    if isinstance(getattr(node, "body", None), cst.IndentedBlock):
        lines = _edited_lines(node.body.body, pending)
        if lines != list(node.body.body):
            node = node.with_changes(body=node.body.with_changes(body=lines))
    if getattr(node, "orelse", None) is not None:
        orelse = _edited_bodies(node.orelse, pending)
        if orelse is not node.orelse:
            node = node.with_changes(orelse=orelse)
    return node


def under(head: str, lines: Sequence[Statement]) -> Statement:
    """Returns a compound statement such as `if x:`, with these lines as its body."""
    return statement(f"{head}\n    pass").with_changes(body=cst.IndentedBlock(lines))
