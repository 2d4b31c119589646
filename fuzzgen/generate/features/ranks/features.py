"""The features of programs for several ranks, and the editor that draws their exchanges."""

from collections.abc import Callable
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group
from fuzzgen.generate.builder.refusals import Dull
from fuzzgen.generate.features.ranks import placing, ways
from fuzzgen.ir.case import Case
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, Transfer
from fuzzgen.ir.nodes import Load, Store
from fuzzgen.ir.verify import verify
from fuzzgen.kernel_facts.facts import Facts, facts_of
from fuzzgen.ops import FORMS

_RANKS = (2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8)
"""A case costs about as much as one case for each of its ranks."""
_TRIES_FOR_AN_EXCHANGE = 5


def distribute(b: Builder, case: Case) -> Case:
    """Several ranks run the case, and exchange some of its values."""
    case = replace(case, ranks=b.rng.choice(_RANKS), dynamic_ranks=b.maybe(DYNAMIC_RANKS, 0.8))
    # `@pl.jit` takes only some exchanges, so a case that gets none is written as a class.
    for dropped in (("returned_tensors",), ("returned_tensors", "jit")):
        plain = replace(case, variants=tuple(name for name in case.variants if name not in dropped))
        if exchanging := _with_an_exchange(b, plain):
            for _ in range(b.rng.choice((0, 0, 1, 2))):
                exchanging = _with_an_exchange(b, exchanging) or exchanging
            return exchanging
    raise Dull("no exchange fits the case")


def _with_an_exchange(b: Builder, case: Case) -> Case | None:
    def build() -> Case:
        changed = _drawn(b, case)
        b.types.update(verify(changed, FORMS, b.limits))
        if b.guard:
            b.guard.refuse_triggers(facts_of(changed, b.types, changed.kernels))
        return changed

    return next(filter(None, (b.attempt("exchange", build) for _ in range(_TRIES_FOR_AN_EXCHANGE))), None)


def _drawn(b: Builder, case: Case) -> Case:
    offered = [feature for feature in _WAYS if b.has(feature)] or [REMOTE_LOADS, REMOTE_STORES]
    (feature,) = b.rng.choices(offered, [b.policy.weights.get(each, 1.0) for each in offered])
    way, by_hand = b.rng.choice(_WAYS[feature]), b.maybe(SIGNALS, 0.8)
    on_host = feature is HOST_COLLECTIVES or (feature is not KERNEL_COLLECTIVES and b.maybe(HOST_COLLECTIVES, 0.2))
    dispatches = b.maybe(DISPATCHES, 0.7)
    if way is ways.collective_of_a_tile and b.chance(0.5):
        return placing.on_a_whole_tensor(b, case, on_host)
    if not (on_host or dispatches or way in (ways.collective_of_rows, ways.put_in_blocks)) and b.chance(0.5):
        return placing.inside_a_kernel(b, case, way, by_hand)
    return placing.after_a_step(b, case, way, by_hand, on_host, dispatches)


_DISTRIBUTE = CaseEditor(distribute, turn=-1)


def _feature(name: str, description: str, recognise: Callable[[Facts], object]) -> Feature:
    return Feature(name, Group.RANKS, description, recognise, (_DISTRIBUTE,))


REMOTE_LOADS = _feature(
    "remote_loads",
    "A load from another rank's window",
    lambda facts: any(load.peer is not None for load in facts.body.of(Load)),
)
REMOTE_STORES = _feature(
    "remote_stores",
    "A store or an atomic add into another rank's window",
    lambda facts: any(store.peer is not None for store in facts.body.of(Store)),
)
TRANSFERS = _feature("transfers", "`put` or `get` between ranks", lambda facts: facts.body.of(Transfer))
SIGNALS = _feature("signals", "Ranks that meet through `notify` and `wait`", lambda facts: facts.body.of(Notify))
KERNEL_COLLECTIVES = _feature(
    "kernel_collectives",
    "A collective in a kernel, other than a barrier",
    lambda facts: any(each.target for each in facts.body.of(Collective)),
)
HOST_COLLECTIVES = _feature(
    "host_collectives", "A collective in the host function", lambda facts: facts.entry.of(Collective)
)
DISPATCHES = _feature(
    "dispatches",
    "An exchange whose halves the host starts one after the other",
    lambda facts: facts.entry.of(NextDispatch),
)
DYNAMIC_RANKS = _feature(
    "dynamic_ranks", "A number of ranks that the compiler is not told", lambda facts: facts.case.dynamic_ranks
)

_COLLECTIVES = (ways.collective_of_a_tile, ways.collective_of_a_tile, ways.collective_of_rows)
_WAYS: dict[Feature, tuple[ways.Way, ...]] = {
    REMOTE_LOADS: (ways.load_from_a_neighbour, ways.load_from_all),
    REMOTE_STORES: (ways.store_to_a_neighbour, ways.add_to_all),
    TRANSFERS: (ways.put, ways.put_in_blocks, ways.get),
    KERNEL_COLLECTIVES: _COLLECTIVES,
    HOST_COLLECTIVES: _COLLECTIVES,
}
