"""Small edits of a user's own file that keep its meaning, and often take it round a bug of `pl`.

The rewrites of generate/rewrites/ make a program more unusual. These make it plainer.
"""

import ast
import re
from collections.abc import Iterator
from textwrap import indent
from typing import NamedTuple, TypeGuard

from fuzzgen.generate.rewrites import flow


class Cure(NamedTuple):
    words: str
    known_as: str
    """These words are in the workaround of each known bug that it cures."""
    line: int
    text: str


_SUBSTITUTIONS = (
    ("Write the pipeline as a `pl.range` loop.", "pipeline as a", r"pl\.pipeline\((.*?),\s*stage=\w+", r"pl.range(\1"),
    (
        "Do not split the kernel.",
        "`pl.split`",
        r"""(pl\.split\((?:mode=)?|["']split["']: |\bsplit=)pl\.SplitMode\.(?:UP_DOWN|LEFT_RIGHT)""",
        r"\1pl.SplitMode.NONE",
    ),
    ("Turn `windowize` off.", "`windowize`", r"""(windowize=|windowize["']: )True""", r"\1False"),
    (
        "Name the broadcast.",
        "`col_expand` form",
        r"pl\.(add|sub|mul|div)(\(\w+, [A-Za-z_]\w*\))",
        r"pl.col_expand_\1\2",
    ),
    ("Assign the result of the store.", "result of the store", r"(?m)^( +)(pl\.store\(.*, (\w+)\))$", r"\1\3 = \2"),
)
_NO_TILE = re.compile(
    r"\b(read|dim|get_\w+|create\w*|store|assemble|write|\w*submit|cmps?|sort32|mrgsort|tpop\w+|system|array)\b|INDEX"
)


def substitutions(text: str) -> Iterator[Cure]:
    """Yields each at one place, and then at all places, where it applies more than once."""
    for words, known_as, pattern, replacement in _SUBSTITUTIONS:
        matches = list(re.finditer(pattern, text))
        for match in matches:
            edited = text[: match.start()] + match.expand(replacement) + text[match.end() :]
            yield Cure(words, known_as, text.count("\n", 0, match.start()) + 1, edited)
        if len(matches) > 1:
            yield Cure(words, known_as, 0, re.sub(pattern, replacement, text))


def copies(text: str) -> Iterator[Cure]:
    """A copy gives a tile a buffer of its own: either where it is made, or for one statement that reads it."""
    lines = text.splitlines(keepends=True)
    for function in _functions(text):
        tiles = _tiles(function, text)
        for statement in flow.statements(function.body):
            first, last = statement.lineno, statement.end_lineno or 0
            margin = lines[first - 1][: statement.col_offset]
            if margin.strip():
                continue
            for name in (
                sorted(flow.binds(statement) & tiles) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
            ):
                yield _copy(name, first, [*lines[:last], f"{margin}{name} = pl.mul({name}, 1)\n", *lines[last:]])
            for use in flow.mentions(flow.head(statement)):
                if use.id in tiles and isinstance(use.ctx, ast.Load):
                    edited = _replaced(lines, use, f"{use.id}_copy")
                    edited.insert(first - 1, f"{margin}{use.id}_copy = pl.mul({use.id}, 1)\n")
                    yield _copy(use.id, first, edited)


def spelled_out_conditions(text: str) -> Iterator[Cure]:
    """A condition gets the expression that one of its names was just given."""
    lines = text.splitlines(keepends=True)
    for statement, latest in _with_latest_values(text):
        for use in flow.mentions([statement.test]) if isinstance(statement, ast.If) else ():
            if use.id in latest:
                edited = "".join(_replaced(lines, use, f"({ast.unparse(latest[use.id])})"))
                yield Cure(f"Write out `{use.id}` in the condition.", "condition itself", use.lineno, edited)


def without_continue(text: str) -> Iterator[Cure]:
    """The rest of a loop's body goes into the `else` of a branch that ends with `continue`."""
    lines = text.splitlines(keepends=True)
    loops = [
        each for function in _functions(text) for each in flow.statements(function.body) if isinstance(each, flow.LOOPS)
    ]
    for loop in loops:
        for branch in loop.body[:-1]:
            if isinstance(branch, ast.If) and not branch.orelse and isinstance(jump := branch.body[-1], ast.Continue):
                margin = " " * branch.col_offset
                rest = indent("".join(lines[jump.lineno : loop.end_lineno]), " " * (jump.col_offset - len(margin)))
                head = [*lines[: jump.lineno - 1], f"{margin}else:\n"]
                if len(branch.body) == 1:
                    head[branch.lineno - 1 :] = [f"{margin}if not ({ast.unparse(branch.test)}):\n"]
                edited = "".join([*head, rest, *lines[loop.end_lineno :]])
                yield Cure("Write the loop without `continue`.", "without `continue`", jump.lineno, edited)


def single_slices(text: str) -> Iterator[Cure]:
    """A slice of a slice is taken from the first tensor."""
    lines = text.splitlines(keepends=True)
    for statement, latest in _with_latest_values(text):
        outer = getattr(statement, "value", None)
        inner = latest.get(getattr(outer.args[0], "id", "")) if _is_plain_slice(outer) else None
        if _is_plain_slice(outer) and _is_plain_slice(inner) and outer.lineno == outer.end_lineno:
            pairs = zip(*(getattr(each.args[2], "elts", ()) for each in (inner, outer)), strict=False)
            sums = ", ".join(ast.unparse(ast.BinOp(first, ast.Add(), second)) for first, second in pairs)
            new = f"pl.slice({ast.unparse(inner.args[0])}, {ast.unparse(outer.args[1])}, [{sums}])"
            yield Cure(
                "Take the window in one slice.", "in one slice", outer.lineno, "".join(_replaced(lines, outer, new))
            )


def renamings(text: str) -> Iterator[Cure]:
    """A local variable gets a name that nothing else has, in the source or in the emitted code."""
    for function in _functions(text):
        uses = sorted(flow.mentions(function.body), key=lambda use: (use.lineno, use.col_offset), reverse=True)
        for name in sorted(flow.binds(*function.body) - {each.arg for each in function.args.args}):
            lines = text.splitlines(keepends=True)
            for use in (own := [use for use in uses if use.id == name]):
                lines = _replaced(lines, use, f"own_{name}")
            if f"own_{name}" not in text:
                yield Cure(f"Give `{name}` another name.", "no name of", own[-1].lineno, "".join(lines))


def _is_plain_slice(value: ast.AST | None) -> TypeGuard[ast.Call]:
    return (
        isinstance(value, ast.Call) and flow.called(value) == "pl.slice" and len(value.args) == 3 and not value.keywords
    )


def _with_latest_values(text: str) -> Iterator[tuple[ast.stmt, dict[str, ast.expr]]]:
    """Yields each statement, with the expressions of its block that still give the values of some names there."""
    for function in _functions(text):
        blocks = [body for statement in flow.statements(function.body) for body in flow.bodies(statement)]
        for block in (function.body, *blocks):
            latest: dict[str, ast.expr] = {}
            for statement in block:
                yield statement, latest
                changed = flow.binds(statement)
                latest = {name: value for name, value in latest.items() if not changed & {name, *flow.reads(value)}}
                name, value = flow.assignment(statement) or ("", None)
                if value is not None and name not in flow.reads(value):
                    latest[name] = value


def _copy(name: str, line: int, lines: list[str]) -> Cure:
    return Cure(f"Copy `{name}`, by multiplying it by 1.", "multiplying it by 1", line, "".join(lines))


def _replaced(lines: list[str], use: ast.expr, new: str) -> list[str]:
    line = lines[use.lineno - 1].encode()
    edited = (line[: use.col_offset] + new.encode() + line[use.end_col_offset :]).decode()
    return [*lines[: use.lineno - 1], edited, *lines[use.lineno :]]


def _functions(text: str) -> list[ast.FunctionDef]:
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return [each for each in functions if any(ast.unparse(mark).startswith("pl.") for mark in each.decorator_list)]


def _tiles(function: ast.FunctionDef, text: str) -> set[str]:
    """Returns the names of values. A copy of a tensor that is written to would not keep the meaning."""
    tiles: set[str] = set()
    for statement in flow.statements(function.body):
        value = statement.iter if isinstance(statement, ast.For) else getattr(statement, "value", None)
        if value is None or _NO_TILE.search(code := ast.unparse(value)):
            continue
        is_made = isinstance(value, ast.Subscript) or re.match(r"pl\.(?!min\(|max\(|yield_|cast\()", code)
        if isinstance(statement, ast.For):
            tiles |= flow.binds(*getattr(statement.target, "elts", [])[1:])
        elif is_made or flow.reads(value) & tiles:
            tiles |= flow.binds(statement)
    body = ast.get_source_segment(text, function) or ""
    written = r"(?:assemble|write|gather_row|self\.\w+)\(\s*{0}\b|store\(.*\b{0}\)|\b{0}\[.*\] ="
    return {name for name in tiles if not re.search(written.format(name), body)}
