"""Passes that take statements away."""

from collections.abc import Iterator
from dataclasses import replace

from fuzzgen.campaign.reduce.edits import rewrite, sites, unused_name, with_kernel
from fuzzgen.campaign.reduce.tidy import first_values
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Apply, Call, Case, If, Jump, Load, Loop, Retile, Role, Statement, Store, Tensor, Write
from fuzzgen.ir.types import DType, Space, Tile
from fuzzgen.ir.walk import defined, operands, rename, trips, walk
from fuzzgen.program import Program


def keep_one_call(program: Program) -> Iterator[Case]:
    case = program.case
    for call in (each for each in walk(case.main) if isinstance(each, Call)):

        def only(statement: Statement, call: Call = call) -> Statement | None:
            return None if isinstance(statement, Call) and statement is not call else statement

        yield replace(case, main=rewrite(case.main, only))


def drop_effects(program: Program) -> Iterator[Case]:
    """Calls, stores, jumps and tilings, and with them whatever only they needed."""
    for site in sites(program.case):
        if isinstance(site.statement, Call | Store | Write | Jump | Retile):
            yield site.replaced()


def store_early(program: Program) -> Iterator[Case]:
    """Makes one value a kernel's only output, the earliest first. In a loop, each trip's goes below the last."""
    for site in reversed(list(sites(program.case))):
        loops = [each for each in site.around if isinstance(each, Loop)]
        if not site.kernel or isinstance(site.statement, Load) or len(loops) > 1:
            continue
        row, count = (loops[0].index, loops[0].stop) if loops else (0, 1)
        for name in defined(site.statement):
            tile = program.types[name]
            if isinstance(tile, Tile) and tile.dtype is not DType.MASK and isinstance(count, int):
                height, *rest = tile.shape
                output = Tensor(unused_name(program, "out"), (height * count, *rest), tile.dtype, Role.OUTPUT)
                store = Store(name, output.name, (arith("*", row, height), *(0 for _ in rest)))
                case = site.replaced(site.statement, store, tensor=output)
                yield _storing_only(case, site.kernel.name, output.name)


def _storing_only(case: Case, name: str, tensor: str) -> Case:
    kernel = case.kernel(name)
    body = rewrite(kernel.body, lambda s: None if isinstance(s, Store | Write) and s.tensor != tensor else s)
    return with_kernel(case, replace(kernel, body=body))


def flatten(program: Program) -> Iterator[Case]:
    """A loop becomes its first or last trip, and a branch one of its arms."""
    for site in reversed(list(sites(program.case))):
        match site.statement:
            case Loop(index, start, _, step, body, carries) as loop:
                last = arith("+", start, ((trips(loop) or 1) - 1) * step)
                inits: dict[str, Index] = {carry.name: carry.init for carry in carries}
                results = {carry.result: inits.get(carry.next, carry.next) for carry in carries}
                trip = tuple(each for each in body if not isinstance(each, Jump))
                for value in dict.fromkeys((start, last)):
                    yield site.replaced(*rename(trip, inits | {index: value}), names=results)
            case If(_, then, orelse, merges):
                yield site.replaced(*then, names={merge.name: merge.then for merge in merges})
                yield site.replaced(*orelse, names={merge.name: merge.orelse for merge in merges})


def bypass(program: Program) -> Iterator[Case]:
    """Replaces a value by one of its operands, or by the nearest earlier value of its type."""
    for site in sites(program.case):
        statement = site.statement
        if isinstance(statement, Apply | Load):
            earlier = [name for each in reversed(site.before) for name in defined(each)]
            for choices in (*((name,) for name in operands(statement)), earlier):
                if found := next((name for name in choices if _alike(program, name, statement.name)), None):
                    yield site.replaced(names={statement.name: found})
        elif isinstance(statement, Loop):
            yield site.replaced(names={carry.result: carry.init for carry in statement.carries})


def _alike(program: Program, *names: str) -> bool:
    first, second = (program.types[name] for name in names)
    return isinstance(first, Tile) and isinstance(second, Tile) and first.fits(second)


def drop_carries(program: Program) -> Iterator[Case]:
    for site in sites(program.case):
        if not isinstance(loop := site.statement, Loop):
            continue
        for n, carry in enumerate(loop.carries):
            body = (
                replace(s, values=s.values[:n] + s.values[n + 1 :]) if isinstance(s, Jump) else s for s in loop.body
            )
            rest = replace(loop, body=tuple(body), carries=loop.carries[:n] + loop.carries[n + 1 :])
            yield site.replaced(rest, names={carry.name: carry.init, carry.result: carry.init})


def load_instead(program: Program) -> Iterator[Case]:
    """Replaces a computed value by a new input."""
    for site in sites(program.case):
        names = defined(site.statement)
        tile = program.types[names[0]] if len(names) == 1 else None
        if isinstance(tile, Tile) and tile.dtype is not DType.MASK and tile.space is not Space.ACCUMULATOR:
            name = unused_name(program, "x")
            tensor = Tensor(name, tile.shape, tile.dtype, Role.INPUT, first_values(names[0]))
            load = Load(names[0], name, (0,) * len(tile.shape), tile.shape, tile.valid, tile.space)
            yield site.replaced(load, tensor=tensor)
