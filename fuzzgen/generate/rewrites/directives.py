"""Rewrites that tell pl where to keep a tile, what to wait for or what to dump. None changes a value."""

import ast
import re
from random import Random

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import Site, Source
from fuzzgen.generate.rewrites.value_types import STATIC_TENSOR

_PLAIN_TILE = re.compile(r"(?P<type>pl\.Tile\[\[(?P<rows>\d+), (?P<columns>\d\d+)\], pl\.\w+)(, pl\.Mem\.Vec)?\]")
_MAKES_A_TILE = re.compile(r"pl\.(tile\.)?(load|adds?|subs?|muls?|divs?|neg|abs|exp|sqrt|relu|cast|maximum|minimum)")
_MOST_DECLARED_ELEMENTS = 2048
"""No other tile may use a declared allocation, so a large one could fill the buffer."""
_BARRIERS = ("bar_all", "bar_all", "fence", "cacheinvalid")
_MAY_TAG = re.compile(r"Orchestration|[Ii]nline|pl\.jit(?!\.)")
_STANDS_FIRST = re.compile(r"pl\.(cond|func_attr)\(")


def declared_allocation(site: Site, random: Random) -> Source | None:
    """A tile gets a slot of a `pl.MemRef` of its own, which may change with a loop's index."""
    function, source, (name, value) = site.function, site.source, flow.assignment(site.statement) or ("", None)
    tile = _PLAIN_TILE.fullmatch(function.types.get(name, ""))
    if not (value and tile and _MAKES_A_TILE.fullmatch(flow.called(value))) or function.is_inline:
        return None
    # The copies of a loop's body would share the slot, and one planner lets no slot leave a loop or a branch.
    is_copied = any(each.header.startswith(("pl.pipeline", "pl.unroll")) for each in site.around)
    if is_copied or int(tile["rows"]) * int(tile["columns"]) > _MOST_DECLARED_ELEMENTS or _is_handed_on(site, name):
        return None
    loops = (each.statement for each in site.around if each.in_kernel and each.header.startswith("pl.range("))
    indices = [
        f"{each.target.id} % 2" for each in loops if isinstance(each, ast.For) and isinstance(each.target, ast.Name)
    ]
    slot = f'pl.MemRef("{source.fresh_name("slots", random)}", slots=2)[{random.choice([*indices * 4, "0", "1"])}]'
    line = f"{name}: {tile['type']}, {slot}, pl.Mem.Vec] = {source.code(value)}"
    return source.edited(source.replacing(site.statement, line))


def _is_handed_on(site: Site, name: str) -> bool:
    """Says whether the name is bound twice, or read by more than an op that makes a new tile or stores it."""
    for statement in (each for each in flow.statements(site.function.node.body) if each is not site.statement):
        head, op = flow.head(statement), flow.called(getattr(statement, "value", None))
        is_plain = _MAKES_A_TILE.fullmatch(op) or op.endswith(".store")
        if name in flow.binds(*head) or (name in flow.reads(*head) and not is_plain):
            return True
    return False


def barrier(site: Site, random: Random) -> Source | None:
    """A kernel waits for its own pipes, or refreshes its cache."""
    # A deferred waiter may only register what it waits for.
    if not site.in_kernel or not _has_room_before(site) or "defer_wait" in site.source.words:
        return None
    return site.source.edited(site.source.before(site.statement, f"pl.system.{random.choice(_BARRIERS)}()\n"))


def dump_tag(site: Site, random: Random) -> Source | None:
    """The tasks from here on dump a tensor."""
    source, tensors = site.source, _tensors_of_the_entry(site)
    if not tensors or not _MAY_TAG.search(site.function.decorators):
        return None
    return source.edited(source.before(site.statement, f"pl.dump_tag({random.choice(tensors)})\n"))


def viewed_input(site: Site, random: Random) -> Source | None:
    """A task gets an input through two views that undo each other."""
    function, source = site.function, site.source
    if function.is_jit or function.is_inline or not (tensors := _tensors_of_the_entry(site)):
        return None
    written = flow.binds(*function.node.body)
    inputs = [each for each in tensors if each in function.parameters and each not in written]
    name = random.choice(inputs or [""])
    annotation = function.parameters[name].annotation if name else None
    found = annotation and STATIC_TENSOR.fullmatch(source.code(annotation))
    if not found:
        return None
    sides = list(map(int, found["sides"].split(",")))
    views = [[f"pl.tensor.view({{}}, {shape})" for shape in ([1, *sides], sides)]]
    views += [["pl.transpose({}, 0, 1)", "pl.transpose({}, 1, 0)"]] * (len(sides) == 2)
    (there, back), halfway, new = random.choice(views), *(source.fresh_name(stem, random) for stem in ("view", "input"))
    lines = f"{halfway} = {there.format(name)}\n{new} = {back.format(halfway)}\n"
    return source.edited(source.before(site.statement, lines), *source.renaming([site.statement], name, new))


def _tensors_of_the_entry(site: Site) -> list[str]:
    """Returns those that a task which starts here reads."""
    call, types = flow.called(getattr(site.statement, "value", None)), site.function.types
    starts_a_task = site.opens_kernel or call.startswith("self.") or call.endswith("submit")
    is_on_cores = site.in_kernel or re.search(r"FunctionType\.(Group|Spmd)", site.function.decorators)
    if not starts_a_task or is_on_cores or site.function.is_host or not _has_room_before(site):
        return []
    return sorted(
        name for name in flow.reads(site.statement) & site.visible() if types.get(name, "").startswith("pl.Tensor")
    )


def _has_room_before(site: Site) -> bool:
    return not site.is_launched and not _STANDS_FIRST.match(site.source.code(site.statement))
