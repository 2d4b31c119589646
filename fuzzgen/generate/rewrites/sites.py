"""Finds the statements of a program's source, and edits its text. Comments and layout stay as they were."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, count
from random import Random
from textwrap import indent
from typing import NamedTuple

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.lineage import Lineage
from fuzzgen.generate.rewrites.value_types import types_in
from fuzzgen.ir.case import Rewrite
from fuzzgen.targets.target import Target

STEP = "    "
_KERNEL_DECORATOR = re.compile(r"FunctionType\.(InCore|AIV|AIC)|jit\.incore")
_WORD = re.compile(r"\w+")

Located = ast.stmt | ast.expr | ast.arg


class Edit(NamedTuple):
    """Replaces the bytes from `start` to `stop`."""

    start: int
    stop: int
    text: str


class Source:
    """It never changes. An edit gives a new one, which is parsed only if it is looked into."""

    def __init__(self, text: str, target: Target, lineage: Lineage | None = None) -> None:
        self.text = text if text.endswith("\n") else f"{text}\n"
        self.target, self.forms, self.lineage = target, target.source_forms, lineage or Lineage()
        self.results: dict[Rewrite, Source] = {}
        """These are the results of the rewrites that have been applied to it."""
        self._bytes = self.text.encode()

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._bytes.splitlines(keepends=True)))]

    @cached_property
    def functions(self) -> list[Function]:
        """These are the functions that the compiler reads. A script's own, such as its golden, are left out."""
        found = []
        for outer in self.tree.body:
            for node in outer.body if isinstance(outer, ast.ClassDef) else [outer]:
                if isinstance(node, ast.FunctionDef):
                    found.append(Function(self, node, outer))
        marked = re.compile(self.forms.function_mark)
        return [each for each in found if marked.search(each.decorators or self.code(each.node))]

    @cached_property
    def sites(self) -> list[Site]:
        return [site for function in self.functions for site in function.sites]

    def site_at(self, line: int) -> Site:
        return next(each for each in self.sites if each.statement.lineno == line)

    def fresh_name(self, stem: str, random: Random) -> str:
        """The number is drawn, so that the name stays the same if another rewrite is undone."""
        return next(name for number in count(random.randrange(100)) if (name := f"{stem}_{number}") not in self.words)

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(_WORD.findall(self.text))

    def code(self, node: Located, *edits: Edit) -> str:
        """The edits lie inside the node, and must not overlap."""
        start, stop, _ = self.replacing(node, "")
        return self._spliced(start, stop, edits)

    def _spliced(self, start: int, stop: int, edits: Iterable[Edit]) -> str:
        parts = []
        for edit in sorted(edits):
            parts += [self._bytes[start : edit.start].decode(), edit.text]
            start = edit.stop
        return "".join([*parts, self._bytes[start:stop].decode()])

    def lines(self, run: Sequence[ast.stmt]) -> str:
        """Returns whole lines, without the indentation of the first."""
        start, stop, _ = self.replacing_lines(run, "")
        return re.sub(rf"(?m)^{self.margin(run[0])}", "", self._bytes[start:stop].decode()).rstrip() + "\n"

    def margin(self, statement: ast.stmt) -> str:
        start = self._line_starts[statement.lineno - 1]
        return self._bytes[start : start + statement.col_offset].decode()

    def starts_its_line(self, statement: ast.stmt) -> bool:
        """An `elif` does not count as such a statement."""
        start = self._line_starts[statement.lineno - 1]
        first = start + statement.col_offset
        return self._bytes[start:first].isspace() and not self._bytes.startswith(b"elif ", first)

    def replacing(self, node: Located, text: str) -> Edit:
        assert node.end_lineno is not None and node.end_col_offset is not None
        starts = self._line_starts
        return Edit(starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset, text)

    def prepending(self, node: Located, text: str) -> Edit:
        start = self.replacing(node, "").start
        return Edit(start, start, text)

    def appending(self, node: Located, text: str) -> Edit:
        stop = self.replacing(node, "").stop
        return Edit(stop, stop, text)

    def replacing_lines(self, run: Sequence[ast.stmt], lines: str) -> Edit:
        assert run[-1].end_lineno is not None
        return self.before(run[0], lines)._replace(stop=self._line_starts[run[-1].end_lineno])

    def before(self, statement: ast.stmt, lines: str) -> Edit:
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        start = self._line_starts[first - 1]
        return Edit(start, start, indent(lines, self.margin(statement)))

    def renaming(self, nodes: Iterable[ast.AST], old: str, new: str) -> list[Edit]:
        return [self.replacing(each, new) for each in flow.mentions(nodes) if each.id == old]

    def edited(self, *edits: Edit, lineage: Lineage | None = None) -> Source:
        """The edits must not overlap."""
        return Source(self._spliced(0, len(self._bytes), edits), self.target, lineage or self.lineage)

    def again(self, text: str) -> Source:
        return Source(text, self.target, self.lineage)


@dataclass(frozen=True, eq=False)
class Function:
    source: Source
    node: ast.FunctionDef
    outermost: ast.stmt
    """This is its class, or else the function itself."""

    @property
    def is_method(self) -> bool:
        return self.outermost is not self.node

    @cached_property
    def decorators(self) -> str:
        return " ".join(map(self.source.code, self.node.decorator_list))

    @property
    def is_inline(self) -> bool:
        return "inline" in self.decorators.lower()

    @property
    def is_jit(self) -> bool:
        """Such a function follows the shape of a tensor only through names and its own statements."""
        return ".jit" in self.decorators

    @property
    def is_host(self) -> bool:
        return "host" in self.decorators.lower()

    @cached_property
    def parameters(self) -> dict[str, ast.arg]:
        return {each.arg: each for each in self.node.args.args if each.arg != "self"}

    @property
    def callers_names(self) -> set[str]:
        """Once it is inlined, these stand for variables that its caller may still need."""
        return set(self.parameters if self.is_inline else ())

    @cached_property
    def locals(self) -> set[str]:
        return flow.binds(*self.node.body) | self.parameters.keys()

    @cached_property
    def types(self) -> dict[str, str]:
        return types_in(self.node, self.source.lineage.types, self.source.code)

    def mentions_of(self, name: str) -> list[ast.Name]:
        return [each for each in flow.mentions([self.node]) if each.id == name]

    def is_tile(self, name: str) -> bool:
        return self.types.get(name, "").startswith("pl.Tile")

    @cached_property
    def calls(self) -> list[ast.Call]:
        """These are the calls of it that are whole statements. `pl.submit(f, ...)` counts as one."""
        name = f"self.{self.node.name}" if self.is_method else self.node.name
        return [
            each
            for statement in flow.statements(self.source.tree.body)
            if isinstance(each := getattr(statement, "value", None), ast.Call)
            if name in map(self.source.code, (each.func, *each.args[:1]))
        ]

    @cached_property
    def sites(self) -> list[Site]:
        return list(self._sites_in(self.node.body, None))

    def _sites_in(self, block: list[ast.stmt], parent: Site | None) -> Iterator[Site]:
        # Edits work on whole lines, so a block such as `if a: b` or `a; b` is left alone.
        if not all(map(self.source.starts_its_line, block)):
            return
        for index, statement in enumerate(block):
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                yield (site := Site(self, block, index, parent))
                for body in flow.bodies(statement):
                    yield from self._sites_in(body, site)


@dataclass(frozen=True, eq=False)
class Site:
    """A statement at which a rewrite may start."""

    function: Function
    block: list[ast.stmt]
    index: int
    parent: Site | None

    @property
    def source(self) -> Source:
        return self.function.source

    @property
    def statement(self) -> ast.stmt:
        return self.block[self.index]

    @property
    def around(self) -> list[Site]:
        """These are the statements that contain it, the innermost first."""
        return [self.parent, *self.parent.around] if self.parent else []

    @cached_property
    def header(self) -> str:
        """This is the text of what a `for` or a `with` runs over."""
        if isinstance(self.statement, ast.With):
            return ", ".join(self.source.code(item.context_expr) for item in self.statement.items)
        return self.source.code(self.statement.iter) if isinstance(self.statement, ast.For) else ""

    @property
    def opens_kernel(self) -> bool:
        return "CORE_GROUP" in self.header or (isinstance(self.statement, ast.For) and "pl.spmd(" in self.header)

    @property
    def in_kernel(self) -> bool:
        is_kernel = _KERNEL_DECORATOR.search(self.function.decorators)
        return bool(is_kernel) or any(each.opens_kernel for each in self.around)

    @property
    def is_launched(self) -> bool:
        """It stands in a `with` whose body must be just one call."""
        header = self.parent.header if self.parent and isinstance(self.parent.statement, ast.With) else ""
        return header.startswith(("pl.spmd(", "pl.cluster("))

    @cached_property
    def label(self) -> str:
        """It names the statement by what it binds or else reads, which stays the same when others are removed."""
        if assigned := flow.assignment(self.statement):
            return assigned[0]
        parts = flow.head(self.statement)
        names = flow.binds(*parts) or flow.reads(*parts) & self.function.locals
        return min(names, default="") + (" if" if isinstance(self.statement, ast.If) else "")

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """These are the nodes of the statement itself, without those of its blocks and its annotation."""
        annotation = getattr(self.statement, "annotation", None)
        parts = (each for each in ast.iter_child_nodes(self.statement) if not isinstance(each, ast.stmt))
        return [each for part in parts if part is not annotation for each in ast.walk(part)]

    def visible(self) -> set[str]:
        """Returns the names that surely have a value here."""
        earlier = flow.inputs_and_definitions(self.block[: self.index])[1]
        if self.parent is None:
            return earlier | self.function.parameters.keys()
        return earlier | self.parent.visible() | flow.binds(*flow.head(self.parent.statement))

    def read_after(self, length: int) -> set[str]:
        """Returns the names whose values may be read after `length` statements from here."""
        inputs, defined = flow.inputs_and_definitions(self.block[self.index + length :])
        if self.parent is None:
            return inputs
        later = self.parent.read_after(1)
        if isinstance(self.parent.statement, flow.LOOPS):
            # A jump may skip the rest of the body, so nothing counts as bound again.
            return inputs | later | flow.inputs_and_definitions([self.parent.statement])[0]
        return inputs | (later if any(map(flow.leaves, self.block)) else later - defined)


Rewriter = Callable[[Site, Random], Source | None]
"""It returns None if it does not apply at the site."""
