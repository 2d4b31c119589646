"""Branches on a loop index or on runtime data, with one result or several."""

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import grow, plain
from fuzzgen.generate.draft import Move
from fuzzgen.generate.moves.loops import loop
from fuzzgen.generate.scalars import condition, runtime_data
from fuzzgen.ir.nodes import If, Merge


def arm(b: Builder) -> Builder:
    """Its statements must be valid in every trip, whichever take it."""
    lanes = [dict(lane) for lane in b.lanes]
    return b.child(b.scope.child(), lanes, dry=True, skippable=True, depth=b.depth + 1)


def _branch(b: Builder, x: str, on: str) -> str:
    draft, rng = b.draft, b.draft.rng
    values = [plain(b, x)]
    if draft.maybe("if_results", 0.8):
        values.append(plain(b, b.partner(x)))
    test = condition(b, on)
    then, orelse = arm(b), arm(b)
    first = [plain(then, grow(then, value, rng.randint(1, 2))) for value in values]
    second = values if rng.random() < 0.4 else [plain(orelse, grow(orelse, value, 1)) for value in values]
    if rng.random() < 0.3:
        second = second[::-1]
    merges = tuple(Merge(draft.name("m"), *pair) for pair in zip(first, second, strict=True))
    b.add(If(test, tuple(then.statements), tuple(orelse.statements), merges))
    return merges[0].name if len(merges) == 1 else b.apply("sub", merges[0].name, merges[1].name)


def _on_index(b: Builder, x: str) -> str:
    return _branch(b, x, b.draft.rng.choice(b.indices))


def branch(b: Builder, x: str) -> str:
    if b.draft.maybe("if_data", 0.5 if b.draft.has("if_index") else 1) or not b.draft.has("if_index"):
        return _branch(b, x, runtime_data(b))
    return _on_index(b, x) if b.indices else loop(b, x, first=(Move(_on_index),))


MOVES = [Move(branch, ("if_index", "if_data", "if_results"), chance="if_else_probability")]
