"""Rewrites of conditions and offsets, which bring in signed arithmetic and scalars with names."""

import ast
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import STEP, Site, Source
from fuzzgen.generate.rewrites.value_types import INDEX, INT32, is_index, is_runtime_index

_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = str.maketrans("<>", "><")
_CONDITIONS = (
    "{a} - {b} {relation} 0",
    "{b} - {a} {mirrored} 0",
    "{a} - {b} - {k} {relation} -{k}",
    "0 {mirrored} {a} - {b}",
    "{a} * -{k} {mirrored} {b} * -{k}",
)
_OFFSETS = (
    "{a} - {k} + {k}",
    "{k} - ({k} - {a})",
    "({a} + {k}) + -{k}",
    "{a} * -1 * -1",
    "({a} - {k}) * 2 + 2 * {k} - {a}",
)
_REBINDINGS = (
    "if {n} < {k}:\n{step}{n} = pl.min({n}, {k})\n",
    "if {n} >= {k}:\n{step}{n} = pl.max({n}, {k})\n",
    "{n} = {n} + {k}\n{n} = {n} - {k}\n",
    "if {n} >= {k}:\n{step}{n} = {n} + {k}\nif {n} >= {k}:\n{step}{n} = {n} - {k}\n",
)


def offsets(site: Site) -> list[ast.expr]:
    """Returns the offsets at which the statement reads or writes a tensor that is a parameter."""
    found: list[ast.expr] = []
    for node in site.nodes:
        if isinstance(node, ast.Call) and (places := site.source.forms.accesses.get(flow.called(node))):
            match [node.args[place] for place in places if place < len(node.args)]:
                case [ast.Name(id=name), ast.List(elts=starts)] if _is_memory(name, site):
                    found += starts
    return found


def _is_memory(name: str, site: Site) -> bool:
    is_tile = site.function.types.get(name, "").startswith("pl.Tile")
    return name in site.function.parameters and name not in site.source.lineage.types and not is_tile


def _operand(node: ast.expr, site: Site) -> str:
    text = site.source.code(node)
    return f"({text})" if isinstance(node, ast.BinOp | ast.UnaryOp) else text


def signed_condition(site: Site, random: Random) -> Source | None:
    """Writes `a < b` as a test of a difference, or with negative constants."""
    types = site.function.types
    tests = [
        each
        for each in site.nodes
        if isinstance(each, ast.Compare) and len(each.ops) == 1 and type(each.ops[0]) in _RELATIONS
        if is_runtime_index(each.left, types) or types.get(site.source.code(each.left)) == INT32
        if is_index(each.comparators[0], types)
    ]
    if not tests:
        return None
    test = random.choice(tests)
    a, b, relation = _operand(test.left, site), _operand(test.comparators[0], site), _RELATIONS[type(test.ops[0])]
    words = {"a": a, "b": b, "relation": relation, "mirrored": relation.translate(_MIRRORED)}
    return site.source.edited(
        site.source.replacing(test, random.choice(_CONDITIONS).format(k=random.randint(1, 4), **words))
    )


def signed_offset(site: Site, random: Random) -> Source | None:
    """Computes an offset by way of values that may be negative."""
    found = [each for each in offsets(site) if is_runtime_index(each, site.function.types)]
    if not found:
        return None
    offset = random.choice(found)
    text = random.choice(_OFFSETS).format(a=_operand(offset, site), k=random.choice((1, 3, 8, 64)))
    return site.source.edited(site.source.replacing(offset, text))


def named_scalar(site: Site, random: Random) -> Source | None:
    """Gives a part of a condition or of an offset a name, on the line before."""
    return _named(site, random, may_be_negative=False)


def negative_scalar(site: Site, random: Random) -> Source | None:
    """It does the same for a part that has a minus sign."""
    return _named(site, random, may_be_negative=True)


def _named(site: Site, random: Random, may_be_negative: bool) -> Source | None:
    source, types = site.source, site.function.types
    roots = [site.statement.test] if isinstance(site.statement, ast.If) else offsets(site)
    parts = [each for root in roots for each in ast.walk(root) if isinstance(each, ast.BinOp)]
    parts = [each for each in parts if is_runtime_index(each, types) and ("-" in source.code(each)) is may_be_negative]
    if not parts or site.is_launched:
        return None
    part, name = random.choice(parts), source.fresh_name("at", random)
    return source.edited(source.before(site.statement, f"{name} = {source.code(part)}\n"), source.replacing(part, name))


def rebound_scalar(site: Site, random: Random) -> Source | None:
    """Assigns to a scalar before the statement reads it, mostly in a branch, and leaves its value as it was."""
    function, source = site.function, site.source
    scope = next((each.statement for each in site.around if each.opens_kernel), function.node)
    assigned = {found[0] for each in flow.statements([scope]) if (found := flow.assignment(each))}
    own = assigned | (function.parameters.keys() if scope is function.node else set())
    own -= function.parameters.keys() if function.is_inline else set()
    names = sorted(name for name in flow.reads(*offsets(site)) & own if function.types.get(name) == INDEX)
    # A loop that yields names all that it carries, and the compiler takes few kinds of scalar in a valid shape.
    if not names or site.is_launched or any(word in source.code(scope) for word in ("yield_", "valid_shape")):
        return None
    lines = random.choice(_REBINDINGS).format(n=random.choice(names), k=random.choice((1, 2, 16)), step=STEP)
    return source.edited(source.before(site.statement, lines))
