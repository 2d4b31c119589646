"""Rewrites of constants, arguments and assignments."""

import ast
import re
from dataclasses import replace
from random import Random

from fuzzgen.generate.rewrites import flow, scalars, spellings
from fuzzgen.generate.rewrites.sites import Site, Source
from fuzzgen.generate.rewrites.value_types import is_runtime_index

_ARITHMETIC = ("add", "sub", "mul", "div", "maximum", "minimum", "adds", "subs", "muls", "divs")
_VIEWS = ("slice", "reshape", "view")


def _float_operands(site: Site) -> list[ast.Constant]:
    calls = (each for each in site.nodes if isinstance(each, ast.Call))
    operands = (each for call in calls if flow.called(call).rpartition(".")[2] in _ARITHMETIC for each in call.args[1:])
    unsigned = (each.operand if isinstance(each, ast.UnaryOp) else each for each in operands)
    return [each for each in unsigned if isinstance(each, ast.Constant) and type(each.value) is float]


def whole_number(site: Site, random: Random) -> Source | None:
    """Writes the operand `2.0` as `2`."""
    texts = [(each, site.source.code(each)) for each in _float_operands(site)]
    edits = [site.source.replacing(each, text[:-2]) for each, text in texts if text.endswith(".0") and text != ".0"]
    return site.source.edited(random.choice(edits)) if edits else None


def closure_constant(site: Site, random: Random) -> Source | None:
    """Moves a number out of the function, into a constant of the module."""
    found = _numbers(site, random)
    return _in_the_module(site, random.choice(found), site.source.fresh_name("K", random)) if found else None


def computed_constant(site: Site, random: Random) -> Source | None:
    """Writes a number as arithmetic on constants, which is exact."""
    if not (found := _numbers(site, random)):
        return None
    constant, k = random.choice(found), random.choice((2, 4, 8))
    value = constant.value
    assert isinstance(value, int | float)
    if isinstance(value, float):
        texts = [f"{value * k} / {k}", f"{value / k} * {k}.0"]
    else:
        texts = [f"{value * k} // {k}", f"{value + k} - {k}", f"{value * k + k - 1} // {k}"]
    return site.source.edited(site.source.replacing(constant, f"({random.choice(texts)})"))


def _numbers(site: Site, random: Random) -> list[ast.Constant]:
    """Returns the statement's integers, or its operands that are floats."""
    lists = (each for each in site.nodes if isinstance(each, ast.List | ast.Compare | ast.BinOp | ast.Slice))
    parts = [part for each in lists for part in ast.iter_child_nodes(each)]
    if isinstance(site.statement, ast.For) and isinstance(site.statement.iter, ast.Call):
        parts += site.statement.iter.args
    integers = [each for each in parts if isinstance(each, ast.Constant) and type(each.value) is int]
    return random.choice([_float_operands(site) or integers, integers])


def changed_constant(site: Site, random: Random) -> Source | None:
    """Moves a number into a constant of the module, which has another value in a first compile."""
    source = site.source
    starts = [each for each in scalars.offsets(site) if isinstance(each, ast.Constant) and each.value]
    found = _float_operands(site) + starts
    if not found or not site.function.is_jit or "EARLIER" in source.words:
        return None
    constant, name = random.choice(found), source.fresh_name("K", random)
    earlier = constant.value + 1 if isinstance(constant.value, float) else 0
    return _in_the_module(site, constant, name, f'EARLIER = {{"{name}": {earlier}}}\n')


def _in_the_module(site: Site, constant: ast.Constant, name: str, more: str = "") -> Source:
    source = site.source
    definition = source.before(source.functions[0].outermost, f"{name} = {source.code(constant)}\n{more}\n")
    return source.edited(definition, source.replacing(constant, name))


def nested_argument(site: Site, random: Random) -> Source | None:
    """Writes a view or an index expression in the call that is its only reader."""
    source, (name, value) = site.source, flow.assignment(site.statement) or ("", None)
    reader = site.block[site.index + 1] if site.index + 1 < len(site.block) else None
    if value is None or reader is None or not isinstance(call := getattr(reader, "value", None), ast.Call):
        return None
    is_view = flow.called(value).rpartition(".")[2] in _VIEWS or isinstance(value, ast.Subscript)
    uses = site.function.mentions_of(name)
    arguments = [each for each in call.args if each in uses]
    if len(uses) != 2 or not arguments or flow.is_yield(reader):
        return None
    if is_view and site.function.is_jit and flow.called(call) in (each.node.name for each in source.functions):
        return None
    if not (is_view or is_runtime_index(value, site.function.types)):
        return None
    return _written_at(arguments[0], value, site)


def _written_at(place: ast.expr, value: ast.expr, site: Site) -> Source:
    """The statement goes, and its value stands where its name was read."""
    source = site.source
    return source.edited(source.replacing_lines([site.statement], ""), source.replacing(place, source.code(value)))


def nested_subscript(site: Site, random: Random) -> Source | None:
    """Writes an element in the list or the sum that is its only reader, or an op in front of its only subscript."""
    source, (name, value) = site.source, flow.assignment(site.statement) or ("", None)
    if value is None or site.index + 1 == len(site.block) or len(uses := site.function.mentions_of(name)) != 2:
        return None
    reader = replace(site, index=site.index + 1)
    is_op = flow.called(value).rpartition(".")[2] in (*_ARITHMETIC, "cast", "load", "abs", "neg", "exp", "concat")
    if is_op and (edits := spellings.subscripts(reader)):
        return nested_subscript(source.edited(*edits).site_at(site.statement.lineno), random)
    is_element = isinstance(value, ast.Subscript)
    for node in () if isinstance(reader.statement, ast.While) else reader.nodes:
        match node:
            case ast.Subscript(value=place, ctx=ast.Load()) if is_op and place in uses:
                return _written_at(place, value, site)
            case ast.List(elts=[place]) | ast.BinOp(left=place) if is_element and place in uses:
                return _written_at(place, value, site)
    return None


def listed_tasks(site: Site, random: Random) -> Source | None:
    """`deps=` names each task of an array, in a list or a comprehension."""
    source = site.source
    for node in site.nodes:
        match node:
            case ast.keyword(arg="deps", value=ast.List(elts=[ast.Name(id=name)]) as tasks):
                sizes = re.findall(rf"\b{name} = pl\.array\.create\((\d+),", source.code(site.function.node))
                if len(sizes) == 1:
                    index, each = source.fresh_name("each", random), (f"{name}[{at}]" for at in range(int(sizes[0])))
                    forms = f"[{', '.join(each)}]", f"[{name}[{index}] for {index} in range({sizes[0]})]"
                    return source.edited(source.replacing(tasks, random.choice(forms)))
    return None


def tuple_assignment(site: Site, random: Random) -> Source | None:
    """Joins copies into one assignment. A name that only keeps a value for a swap is left out."""
    return _joined(site, random, with_ops=False)


def tuple_of_ops(site: Site, random: Random) -> Source | None:
    """Joins independent ops into one assignment."""
    return _joined(site, random, with_ops=True)


def _joined(site: Site, random: Random, with_ops: bool) -> Source | None:
    source, values = site.source, dict[str, str]()
    run: list[ast.stmt] = []
    for statement in site.block[site.index : site.index + random.randint(2, 4)]:
        name, value = flow.assignment(statement) or ("", None)
        if value is None or name in values or not isinstance(statement, ast.Assign):
            break
        if not (_only_computes(value) if with_ops else isinstance(value, ast.Name)):
            break
        text = source.code(value)
        if values.get(text, "").isidentifier():
            text = values[text]
        elif flow.reads(value) & values.keys():
            break
        values[name] = text
        run.append(statement)
    if len(run) < 2:
        return None
    needed = site.read_after(len(run))
    kept = {name: text for name, text in values.items() if name in needed or not text.isidentifier()} or values
    return source.edited(source.replacing_lines(run, f"{', '.join(kept)} = {', '.join(kept.values())}\n"))


def _only_computes(value: ast.expr) -> bool:
    calls = [flow.called(each) for each in ast.walk(value) if isinstance(each, ast.Call)]
    return bool(calls) and all(
        "." in each and each.rpartition(".")[2] in (*_ARITHMETIC, *_VIEWS, "load", "neg", "abs") for each in calls
    )
