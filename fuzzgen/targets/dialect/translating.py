"""Writes source that has the words of the reference in those of a dialect. The rest of the text stays as it is."""

import ast
from collections.abc import Iterator
from itertools import accumulate, takewhile

from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.signatures import signature_in
from fuzzgen.targets.dialect.words import Word, dotted, strings_of


def translate(source: str, dialect: Dialect) -> str:
    if not (dialect.renamed or dialect.order):
        return source
    # A node's column counts bytes.
    data = source.encode()
    starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
    for node in sorted(_outermost(ast.parse(source)), key=lambda each: (each.lineno, each.col_offset), reverse=True):
        assert node.end_lineno and node.end_col_offset
        start, end = starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset
        translator = _Translator(dialect)
        translated = translator.visit(node)
        if translator.changed:
            data = data[:start] + ast.unparse(translated).encode() + data[end:]
    return data.decode()


def _outermost(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call | ast.Attribute):
            yield child
        else:
            yield from _outermost(child)


class _Translator(ast.NodeTransformer):
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.changed = False

    def _in_place_of(self, old: str, new: str) -> str:
        self.changed |= old != new
        return new

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if name := dotted(node):
            return ast.Name(self._in_place_of(name, self._dialect.name(name)))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name, renamed = dotted(node.func), self._dialect.renamed
        self.generic_visit(node)
        if name in self._dialect.order:
            self._reorder(node, name)
        for each in node.keywords:
            if keyword := each.arg:
                each.arg = self._in_place_of(keyword, self._dialect.keyword(name, keyword))
                for string in strings_of(each.value):
                    value = str(string.value)
                    string.value = self._in_place_of(value, renamed.get(Word(name, keyword, value), value))
        return node

    def _reorder(self, node: ast.Call, name: str) -> None:
        """An argument that would come after a gap is passed by keyword."""
        ours = signature_in(self._dialect.language.reference.names.get(name, ""))
        if ours is None or len(node.args) > len(ours.positional):
            return
        given = dict(zip(ours.positional, node.args, strict=False))
        node.args = [given.pop(each) for each in list(takewhile(given.__contains__, self._dialect.order[name]))]
        node.keywords[:0] = [ast.keyword(keyword, value) for keyword, value in given.items()]
        self.changed = True
