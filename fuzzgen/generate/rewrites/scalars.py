"""Rewrites of conditions and offsets, which bring in signed arithmetic and scalars with names."""

import ast
from collections.abc import Sequence
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import STEP, Site, Source
from fuzzgen.generate.rewrites.value_types import INDEX, INT32, is_index, is_runtime_index

_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_EXACT_IN_FLOAT = 1 << 24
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
_CONVERTED = (
    "pl.cast(pl.cast({a}, pl.INT32), pl.INDEX)",
    "pl.cast(pl.cast({a}, pl.INT64) + {k}, pl.INDEX) - {k}",
    "pl.cast(pl.cast(pl.cast({a}, pl.INT32), pl.INT64), pl.INDEX)",
    "pl.cast(pl.cast(pl.cast({a}, pl.INT64), pl.INT32), pl.INDEX)",
    "pl.cast(pl.cast(pl.cast({a}, pl.INT32), pl.UINT32), pl.INDEX)",
    "pl.cast(pl.cast(-pl.cast(pl.cast({a}, pl.INT32), pl.FP32) / -1.0, pl.INT32), pl.INDEX)",
)
_REBINDINGS = (
    "if {n} < {k}:\n{step}{n} = pl.min({n}, {k})\n",
    "if {n} >= {k}:\n{step}{n} = pl.max({n}, {k})\n",
    "{n} = {n} + {k}\n{n} = {n} - {k}\n",
    "if {n} >= {k}:\n{step}{n} = {n} + {k}\nif {n} >= {k}:\n{step}{n} = {n} - {k}\n",
)


def offsets(site: Site) -> list[ast.expr]:
    """Returns the offsets at which the statement reads or writes a tensor that is a parameter.

    Those of a clamped window are left out, since they are part of the result's type.
    """
    found: list[ast.expr] = []
    if any(isinstance(node, ast.keyword) and node.arg == "clamp" for node in site.nodes):
        return found
    for node in site.nodes:
        if isinstance(node, ast.Call) and (places := site.source.forms.accesses.get(flow.called(node))):
            match [node.args[place] for place in places if place < len(node.args)]:
                case [ast.Name(id=name), ast.List(elts=starts)] if _is_memory(name, site):
                    found += starts
    return found


def _is_memory(name: str, site: Site) -> bool:
    function = site.function
    return name in function.parameters and name not in site.source.lineage.types and not function.is_tile(name)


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


def negated_condition(site: Site, random: Random) -> Source | None:
    """Writes `a < b` as `not a >= b`, or tests `a >= b` and swaps the arms."""
    source, branch = site.source, site.statement
    match branch:
        case ast.If(test=ast.Compare(left=left, ops=[op], comparators=[right]) as test) if type(op) in _RELATIONS:
            # With a NaN, neither of two opposite tests holds.
            if not is_runtime_index(left, site.function.types) or not is_index(right, site.function.types):
                return None
            opposite = f"{source.code(left)} {_OPPOSITES[_RELATIONS[type(op)]]} {source.code(right)}"
            arms = branch.body, branch.orelse
            if not (all(arms) and all(source.starts_its_line(arm[0]) for arm in arms)) or random.random() < 0.5:
                return source.edited(source.replacing(test, f"not {opposite}"))
            swapped = (source.replacing_lines(arm, source.lines(other)) for arm, other in (arms, arms[::-1]))
            return source.edited(source.replacing(test, opposite), *swapped)
    return None


def named_condition(site: Site, random: Random) -> Source | None:
    """Gives a branch's test a name, on the line before."""
    source, test = site.source, site.statement.test if isinstance(site.statement, ast.If) else None
    if not isinstance(test, ast.Compare) or not is_runtime_index(test.left, site.function.types):
        return None
    return _with_a_name(site, test, source.fresh_name("flag", random))


def float_condition(site: Site, random: Random) -> Source | None:
    """A branch compares an index with a small constant as two floats."""
    match site.statement:
        case ast.If(test=ast.Compare(left=left, comparators=[ast.Constant(value=int(value)) as right])):
            if is_runtime_index(left, site.function.types) and abs(value) < _EXACT_IN_FLOAT:
                source = site.source
                converted = f"pl.cast(pl.cast({source.code(left)}, pl.INT32), pl.FP32)"
                return source.edited(source.replacing(left, converted), source.replacing(right, f"{value}.0"))
    return None


def local_constant(site: Site, random: Random) -> Source | None:
    """Gives a constant offset a name, on the line before."""
    constants = [each for each in offsets(site) if isinstance(each, ast.Constant)]
    if not constants or site.is_launched:
        return None
    return _with_a_name(site, random.choice(constants), site.source.fresh_name("at", random))


def _with_a_name(site: Site, part: ast.expr, name: str) -> Source:
    source = site.source
    return source.edited(source.before(site.statement, f"{name} = {source.code(part)}\n"), source.replacing(part, name))


def signed_offset(site: Site, random: Random) -> Source | None:
    """Computes an offset by way of values that may be negative."""
    return _other_offset(site, random, _OFFSETS)


def converted_offset(site: Site, random: Random) -> Source | None:
    """Computes an offset by way of other dtypes."""
    return _other_offset(site, random, _CONVERTED)


def _other_offset(site: Site, random: Random, forms: Sequence[str]) -> Source | None:
    found = [each for each in offsets(site) if is_runtime_index(each, site.function.types)]
    if not found:
        return None
    offset = random.choice(found)
    text = random.choice(forms).format(a=_operand(offset, site), k=random.choice((1, 3, 8, 64)))
    return site.source.edited(site.source.replacing(offset, text))


def named_scalar(site: Site, random: Random) -> Source | None:
    """Gives a part of a condition or of an offset a name, on the line before."""
    return _named(site, random, may_be_negative=False)


def negative_scalar(site: Site, random: Random) -> Source | None:
    """It does the same for a part that has a minus sign. If there is none, it first writes one."""
    if named := _named(site, random, may_be_negative=True):
        return named
    signed = signed_condition(site, random) or signed_offset(site, random)
    return signed and _named(signed.site_at(site.statement.lineno), random, may_be_negative=True)


def _named(site: Site, random: Random, may_be_negative: bool) -> Source | None:
    source, types = site.source, site.function.types
    roots = [site.statement.test] if isinstance(site.statement, ast.If) else offsets(site)
    parts = [each for root in roots for each in ast.walk(root) if isinstance(each, ast.BinOp)]
    parts = [each for each in parts if is_runtime_index(each, types) and ("-" in source.code(each)) is may_be_negative]
    if not parts or site.is_launched:
        return None
    return _with_a_name(site, random.choice(parts), source.fresh_name("at", random))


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
