"""Rewrites that change which name a value has."""

import ast
from collections.abc import Sequence
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import Edit, Function, Site, Source

_EVERYDAY = ("a", "acc", "Z", "_t", "tile", "x_1", "x_10", "x_2", "zz", "result", "i", "n", "tmp", "out")
_OF_CPP = (
    *("auto", "bool", "case", "char", "const", "default", "delete", "do", "double", "float", "half", "int", "long"),
    *("new", "operator", "register", "short", "signed", "static", "switch", "template", "this", "union", "void"),
)


def odd_name(site: Site, random: Random) -> Source | None:
    """Renames a value to an everyday word, which also changes the alphabetical order."""
    return _renamed(site, random, _EVERYDAY)


def keyword_name(site: Site, random: Random) -> Source | None:
    return _renamed(site, random, _OF_CPP)


def compiler_name(site: Site, random: Random) -> Source | None:
    """Renames a value to a name like those that the compiler makes up."""
    other = random.choice(sorted(site.function.locals) or ["x"])
    return _renamed(site, random, [each.format(name=other) for each in site.source.forms.temporaries])


def _renamed(site: Site, random: Random, new_names: Sequence[str]) -> Source | None:
    function, source = site.function, site.source
    names = {each.id for each in site.nodes if isinstance(each, ast.Name)} & function.locals
    if not function.calls or any(call.keywords for call in function.calls):
        # Callers may pass the parameters by name.
        names -= function.parameters.keys()
    if not names:
        return None
    old, new = random.choice(sorted(names)), random.choice(new_names)
    if new in function.locals or new in flow.reads(function.node) or source.lineage.is_taken(new):
        return None
    edits = source.renaming([function.node], old, new)
    if parameter := function.parameters.get(old):
        start = source.replacing(parameter, "").start
        edits.append(Edit(start, start + len(old.encode()), new))
    return source.edited(*edits, lineage=source.lineage.renamed({old: new}))


def shared_name(site: Site, random: Random) -> Source | None:
    """Gives a new value the name of one that is no longer needed. A copy from that one is then left out."""
    # `assigning_helper` does this for the parameters of an inline function, so that a trigger can tell the two apart.
    free = [name for name in free_names(site) if name not in site.function.callers_names]
    if not free:
        return None
    operands = [name for name in free if name in flow.reads(site.statement)]
    return with_name(site, random.choice(operands if operands and random.random() < 0.8 else free))


def with_name(site: Site, name: str) -> Source:
    """Renames the value that the statement defines."""
    source, assigned = site.source, flow.assignment(site.statement)
    assert assigned
    old, value = assigned
    edits = source.renaming([site.function.node], old, name)
    if source.code(value) == name and len(site.block) > 1:
        copy = source.replacing_lines([site.statement], "")
        edits = [copy, *(each for each in edits if not copy.start <= each.start < copy.stop)]
    return source.edited(*edits, lineage=source.lineage.renamed({old: name}))


def free_names(site: Site) -> list[str]:
    """Returns the names that the value which is first defined here could take."""
    function, statement = site.function, site.statement
    name, _ = flow.assignment(statement) or ("", None)
    if not _is_value(name, function) or name in function.parameters:
        return []
    mentions, lines = flow.mentions(function.node.body), range(statement.lineno, (site.block[-1].end_lineno or 0) + 1)
    if any(each.id == name and each.lineno not in lines for each in mentions):
        return []
    if name in site.read_after(0) or name in _bound_by_control_flow(function):
        return []
    later = {each.id for each in mentions if each.lineno > (statement.end_lineno or 0)}
    same_type = (each for each in spare_names(site) - later if function.types.get(each) == function.types[name])
    return sorted(each for each in same_type if each != name and _is_value(each, function))


def spare_names(site: Site) -> set[str]:
    """Returns the names whose values are not needed after the statement, and that it may assign to."""
    scope = next((each.statement for each in site.around if _names_its_results(each)), None)
    own = flow.binds(scope) - flow.inputs_and_definitions([scope])[0] if scope else site.function.locals
    return (site.visible() & own) - site.read_after(1) - _bound_by_control_flow(site.function)


def _names_its_results(site: Site) -> bool:
    """A name from outside that is bound again in such a statement would be one more result."""
    yields = any(flow.is_yield(body[-1]) for body in flow.bodies(site.statement))
    return yields or site.opens_kernel or "split_aiv" in site.header


def _is_value(name: str, function: Function) -> bool:
    """A tensor may be memory, which a call writes to under its name."""
    found = function.types.get(name, "")
    return found.startswith(("pl.Tile[", "pl.Scalar[")) or (bool(found) and name in function.source.lineage.types)


def _bound_by_control_flow(function: Function) -> set[str]:
    statements = flow.statements(function.node.body)
    binding = (each for each in statements if flow.is_yield(each) or isinstance(each, ast.For | ast.With))
    return flow.binds(*(part for each in binding for part in flow.head(each)))
