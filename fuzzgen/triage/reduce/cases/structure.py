"""Passes that take statements away."""

from collections.abc import Iterator
from dataclasses import replace

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.edits import Site, sites, unused_name, with_kernel
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Apply, Call, Compound, Jump, Load, Loop, Statement, Store
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import STORABLE, Space, Tile
from fuzzgen.ir.walk import find, rewrite
from fuzzgen.triage.reduce.cases.cleanup import first_values


def keep_one_call(program: Program) -> Iterator[Case]:
    case = program.case
    for call in find(case.main, Call):

        def without_the_others(statement: Statement, call: Call = call) -> Statement | None:
            return None if isinstance(statement, Call) and statement is not call else statement

        yield replace(case, main=rewrite(case.main, without_the_others))


def drop_statements(program: Program) -> Iterator[Case]:
    """Drops a store, a call, a jump or the like, and with it whatever only it needed."""
    for site in sites(program.case):
        if not site.statement.results or site.statement.has_effect:
            yield site.replaced()


def store_early(program: Program) -> Iterator[Case]:
    """Makes one value a kernel's only output, the earliest first."""
    for site in reversed(list(sites(program.case))):
        if site.kernel and not isinstance(site.statement, Load):
            for name in site.statement.results:
                yield from _storing_only(program, site, name)


def _storing_only(program: Program, site: Site, name: str) -> Iterator[Case]:
    """In a loop, the tile of each iteration goes below that of the one before."""
    tile, loops = program.types[name], [each for each in site.around if isinstance(each, Loop)]
    iteration, count = (loops[0].index, loops[0].stop) if loops else (0, 1)
    if not (
        site.kernel and isinstance(tile, Tile) and tile.dtype in STORABLE and len(loops) < 2 and isinstance(count, int)
    ):
        return
    rows = tile.shape[0]
    output = Tensor(unused_name(program.case, "out"), resized(tile.shape, 0, rows * count), tile.dtype, Role.OUTPUT)
    store = Store(name, output.name, (arith("*", iteration, rows), *origin(tile.shape[1:])))
    case = site.replaced(site.statement, store, tensor=output)
    kernel = case.kernel(site.kernel.name)
    body = rewrite(kernel.body, lambda each: None if each.destinations and each != store else each)
    yield with_kernel(case, replace(kernel, body=body))


def unwrap(program: Program) -> Iterator[Case]:
    """A loop becomes one of its iterations, a branch one of its arms, and so on. The outermost goes first."""
    for site in reversed(list(sites(program.case))):
        if isinstance(site.statement, Compound):
            for statements, results in site.statement.unwrapped():
                yield site.replaced(*statements, names=results)


def bypass(program: Program) -> Iterator[Case]:
    """Replaces a tile by one of its operands, or by the nearest earlier tile of its type."""
    for site in sites(program.case):
        statement = site.statement
        if statement.blocks or len(statement.results) != 1:
            continue
        (result,) = statement.results
        earlier = (name for each in reversed(site.before) for name in each.results)
        nearest = next((name for name in earlier if _are_alike(program, name, result)), None)
        for name in dict.fromkeys((*statement.operands, nearest)):
            if name and _are_alike(program, name, result):
                yield site.replaced(names={result: name})


def _are_alike(program: Program, first_name: str, second_name: str) -> bool:
    first, second = program.types.get(first_name), program.types.get(second_name)
    return isinstance(first, Tile) and isinstance(second, Tile) and first.fits(second)


def drop_carries(program: Program) -> Iterator[Case]:
    """A carried value stays at its initial value."""
    for site in sites(program.case):
        if isinstance(loop := site.statement, Loop):
            for position, carry in enumerate(loop.carries):
                body = tuple(_without_value(each, position) if isinstance(each, Jump) else each for each in loop.body)
                rest = replace(loop, body=body, carries=loop.carries[:position] + loop.carries[position + 1 :])
                yield site.replaced(rest, names={carry.name: carry.init, carry.result: carry.init})


def _without_value(jump: Jump, position: int) -> Jump:
    return replace(jump, values=jump.values[:position] + jump.values[position + 1 :])


def load_instead(program: Program) -> Iterator[Case]:
    """Replaces a computed value by a new input."""
    for site in sites(program.case):
        results = site.statement.results
        tile = program.types[results[0]] if len(results) == 1 else None
        if isinstance(tile, Tile) and tile.dtype in STORABLE and tile.space is not Space.ACCUMULATOR:
            tensor = Tensor(
                unused_name(program.case, "x"), tile.shape, tile.dtype, Role.INPUT, first_values(results[0])
            )
            load = Load(results[0], tensor.name, origin(tile.shape), tile.shape, tile.valid, tile.space)
            yield site.replaced(load, tensor=tensor)
        if isinstance(store := site.statement, Store) and store.read_back:
            yield site.replaced(replace(store, read_back=None), Apply(store.read_back, "to_vector", (store.value,)))
