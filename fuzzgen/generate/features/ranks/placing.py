"""Puts an exchange into a finished case: inside one of its kernels, or as new kernels after one of its steps."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.kernels import parameters_of
from fuzzgen.generate.features.ranks.exchange import Exchange
from fuzzgen.generate.features.ranks.steps import Steps
from fuzzgen.generate.features.ranks.ways import Way, in_place
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import NextDispatch
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.edits import Site, rewrite_case, sites, with_kernel
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Apply, Call, Load, Loop, Statement, Store
from fuzzgen.ir.types import FLOATS, DType, Shape, Space, Tile, require
from fuzzgen.ir.walk import rewrite, walk
from fuzzgen.kernel_facts.facts import Statements

_DTYPES = FLOATS | {DType.INT32, DType.INT16, DType.INT8}
_MOST_ROWS, _MOST_COLUMNS = 16, 128


def inside_a_kernel(b: Builder, case: Case, way: Way, by_hand: bool) -> Case:
    """A tile of the kernel becomes the one that the rank receives for it."""
    candidates = [site for site in sites(case) if _can_be_exchanged(b, site)]
    require(candidates, "no kernel has a tile to exchange")
    site = b.rng.choice(candidates)
    (name,), own = site.statement.results, b.name("v")
    tile = b.types[name]
    assert isinstance(tile, Tile) and site.kernel
    x = Exchange(b, case, tile.shape, tile.dtype, lambda *_: own, _round_of(site), by_hand=by_hand)
    received = way(x)
    x.close()
    added = tuple(each.renamed({received.tile: name}) for half in x.halves for each in half)
    kernel = site.replaced(site.statement.renamed({name: own}), *added).kernel(site.kernel.name)
    tensors, returns = parameters_of(b, {each.name: each for each in x.tensors}, added)

    def passing(call: Statement) -> Statement:
        if isinstance(call, Call) and call.kernel == kernel.name:
            return replace(call, tensors=(*call.tensors, *(each.name for each in tensors)))
        return call

    case = with_kernel(case, replace(kernel, tensors=kernel.tensors + tensors, returns=kernel.returns + returns))
    return replace(case, tensors=(*case.tensors, *x.tensors), main=rewrite(case.main, passing))


def _can_be_exchanged(b: Builder, site: Site) -> bool:
    if not site.kernel or not isinstance(site.statement, Apply | Load):
        return False
    tile = b.types.get(site.statement.name)
    is_plain = isinstance(tile, Tile) and tile.is_whole_matrix() and tile.space is Space.VECTOR and not tile.marked
    return is_plain and isinstance(tile, Tile) and tile.dtype in _DTYPES and tile.shape[1] > 1


def _round_of(site: Site) -> Index | None:
    calls = [each for each in Statements(site.case.main).placed(Call) if site.kernel]
    call, *others = (each for each in calls if site.kernel and each.statement.kernel == site.kernel.name)
    if others or any(isinstance(each, Loop) for each in call.around):
        return None
    match site.around:
        case (Loop(index, 0, _, 1) as loop,) if not loop.jumps:
            return index
    return None if any(isinstance(each, Loop) for each in site.around) else 0


def _last_writes(case: Case) -> list[tuple[Tensor, int]]:
    """Returns each tensor that is written, with the position after the last step that does."""
    last = {name: at + 1 for at, step in enumerate(case.main) for name in tensor_traffic(case, (step,)).written}
    written = (each for each in case.tensors if each.name in last and each.dtype in _DTYPES and not each.is_window)
    return [(tensor, last[tensor.name]) for tensor in written]


def after_a_step(
    b: Builder, case: Case, way: Way, by_hand: bool, on_host: bool, dispatches: bool, host_rounds: bool
) -> Case:
    """New kernels exchange a patch of a tensor, in one round or in several."""
    unit = b.limits.row_bytes
    candidates = [
        (tensor, position)
        for tensor, position in _last_writes(case)
        if len(tensor.shape) == 2 and tensor.shape[1] * tensor.dtype.size >= unit
    ]
    require(candidates, "no matrix is large enough to exchange")
    tensor, position = b.rng.choice(candidates)
    (height, width), unit = tensor.shape, unit // tensor.dtype.size
    is_cut = on_host or dispatches or b.chance(0.4)
    wanted_rounds = b.rng.randint(2, 3) if host_rounds else 1 if is_cut else b.rng.randint(1, 3)
    rounds = max(min(wanted_rounds, height // case.ranks), 1)
    shape = (
        b.rng.randint(1, min(height // rounds, _MOST_ROWS)),
        b.rng.randint(1, min(width, _MOST_COLUMNS) // unit) * unit,
    )
    index = b.name("i") if rounds > 1 else None
    offsets = arith("*", index or 0, height // rounds), 0

    def give(x: Exchange, shape: Shape) -> str:
        x.add(load := Load(b.name("v"), tensor.name, offsets, shape))
        return load.name

    x = Exchange(b, case, shape, tensor.dtype, give, index or 0, on_host, by_hand, (tensor.name, offsets))
    x.own_waiter = is_cut and b.chance(0.5)
    x.add(Store(way(x).tile, tensor.name, offsets))
    x.close()
    steps = Steps(b, replace(case, tensors=(*case.tensors, *x.tensors)))
    whole = (*x.halves[0], *x.halves[1])
    if is_cut or x.needs_two_kernels:
        require(host_rounds or not index, "only the host runs two kernels in rounds")
        _add_halves(steps, x, dispatches, index)
    elif host_rounds or not index:
        steps.add(steps.call(whole, index))
    elif b.chance(0.5):
        steps.add(steps.call([Loop(index, 0, rounds, 1, whole)]))
    else:
        steps.add(Loop(index, 0, rounds, 1, (steps.call(whole, index),)))
    if host_rounds and index:
        steps.repeat_on_the_host(index, rounds)
    return steps.inserted(position)


def _add_halves(steps: Steps, x: Exchange, dispatches: bool, index: str | None) -> None:
    if (dispatches or x.between) and x.b.chance(0.7):
        steps.add(NextDispatch())
    steps.add(replace(steps.call(x.halves[0], index), block_count=x.blocks))
    if x.between or dispatches:
        steps.add(x.between or NextDispatch())
    after: tuple[str, ...] = ()
    if x.waiter and dispatches and x.b.chance(0.7):
        steps.add(steps.call(x.waiter, index), NextDispatch())
    elif x.waiter:
        after = (x.b.name("k"),)
        steps.add(replace(steps.call(x.waiter, index), task=after[0]))
    steps.add(replace(steps.call(x.halves[1], index), after=after))


def on_a_whole_tensor(b: Builder, case: Case, on_host: bool) -> Case:
    """A scratch tensor becomes a window, and a collective works on it in place before other kernels read it."""
    candidates = [each for each in _last_writes(case) if _can_be_a_window(case, each[0])]
    require(candidates, "no scratch tensor can be a window")
    tensor, position = b.rng.choice(candidates)
    case = rewrite_case(case, tensor=lambda each: replace(each, is_window=True) if each.name == tensor.name else each)
    x = Exchange(b, case, tensor.shape, tensor.dtype, lambda *_: tensor.name, on_host=on_host)
    x.collective(in_place(x, tensor.name))
    steps = Steps(b, replace(case, tensors=(*case.tensors, *x.tensors)))
    steps.add(x.between or steps.call(x.halves[0]))
    return steps.inserted(position)


def _can_be_a_window(case: Case, tensor: Tensor) -> bool:
    is_only_passed = all(isinstance(each, Call) or tensor.name not in each.uses for each in walk(case.main))
    return tensor.role is Role.SCRATCH and not tensor.initial_value and is_only_passed
