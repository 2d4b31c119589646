"""The features of programs for several ranks, and the editor that draws their exchanges."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group
from fuzzgen.generate.builder.refusals import Dull
from fuzzgen.generate.features.ranks import placing, ways
from fuzzgen.ir.case import Case
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, Transfer
from fuzzgen.ir.dispatches import is_host_loop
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
            return _in_other_words(b, exchanging)
    raise Dull("no exchange fits the case")


def _with_an_exchange(b: Builder, case: Case) -> Case | None:
    def build() -> Case:
        changed = _drawn(b, case)
        b.types.update(verify(changed, FORMS, b.limits))
        return _without_known_bugs(b, changed)

    return next(filter(None, (b.attempt("exchange", build) for _ in range(_TRIES_FOR_AN_EXCHANGE))), None)


def _in_other_words(b: Builder, case: Case) -> Case:
    for feature in HOST_VARIANTS:
        if b.has(feature) and not (feature is SINGLE_DISPATCHES and case.dynamic_ranks):
            other = replace(case, variants=(*case.variants, feature.name))
            case = b.attempt(feature.name, partial(_without_known_bugs, b, other)) or case
    return case


def _without_known_bugs(b: Builder, case: Case) -> Case:
    if b.guard:
        b.guard.refuse_triggers(facts_of(case, b.types, case.kernels))
    return case


def _drawn(b: Builder, case: Case) -> Case:
    offered = [feature for feature in _WAYS if b.has(feature)] or [REMOTE_LOADS, REMOTE_STORES]
    (feature,) = b.rng.choices(offered, [b.policy.weights.get(each, 1.0) for each in offered])
    way, by_hand = b.rng.choice(_WAYS[feature]), b.maybe(SIGNALS, 0.8)
    on_host = feature is HOST_COLLECTIVES or (feature is not KERNEL_COLLECTIVES and b.maybe(HOST_COLLECTIVES, 0.2))
    dispatches, host_rounds = b.maybe(DISPATCHES, 0.7), b.maybe(HOST_ROUNDS)
    if way is ways.collective_of_a_tile and b.chance(0.5):
        return placing.on_a_whole_tensor(b, case, on_host)
    needs_new_kernels = way in (ways.collective_of_rows, ways.counted_rows, ways.put_in_blocks)
    if not (on_host or dispatches or host_rounds or needs_new_kernels) and b.chance(0.5):
        return placing.inside_a_kernel(b, case, way, by_hand)
    return placing.after_a_step(b, case, way, by_hand, on_host, dispatches, host_rounds)


_DISTRIBUTE = CaseEditor(distribute, turn=-1)


def _feature(name: str, description: str, recognise: Callable[[Facts], object], *likes: Feature) -> Feature:
    return Feature(name, Group.RANKS, description, recognise, (_DISTRIBUTE,), likes=likes)


def _variant(name: str, description: str, *likes: Feature) -> Feature:
    """Only a case for several ranks gets it, so the editor draws it."""
    return _feature(name, description, lambda facts: name in facts.case.variants, *likes)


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
    SIGNALS,
)
DYNAMIC_RANKS = _feature(
    "dynamic_ranks", "A number of ranks that the compiler is not told", lambda facts: facts.case.dynamic_ranks
)
HOST_ROUNDS = _feature(
    "host_rounds",
    "An exchange that the host function repeats in a loop",
    lambda facts: any(map(is_host_loop, facts.case.main)),
    HOST_COLLECTIVES,
    DISPATCHES,
)

PLAIN_WINDOWS = _variant(
    "plain_windows", "Window parameters without `pl.Out` or `pl.InOut`, which the compiler infers", SIGNALS, DISPATCHES
)
SHAPED_BUFFERS = _variant("shaped_buffers", "A window buffer has a shape and a dtype instead of a size in bytes")
SINGLE_DISPATCHES = _variant(
    "single_dispatches", "`device=0`, `device=1` and so on instead of a loop over the ranks", HOST_COLLECTIVES
)
DISPATCH_RESULTS = _variant(
    "dispatch_results", "The host function names what a dispatch returns", SINGLE_DISPATCHES, DISPATCHES
)
HOST_ASSEMBLES = _variant(
    "host_assembles", "The host function assembles the inputs into tensors of its own", SINGLE_DISPATCHES
)
HOST_VARIANTS = (PLAIN_WINDOWS, SHAPED_BUFFERS, SINGLE_DISPATCHES, DISPATCH_RESULTS, HOST_ASSEMBLES)

_COLLECTIVES = (*[ways.collective_of_a_tile] * 4, *[ways.collective_of_rows] * 3, ways.counted_rows)
_WAYS: dict[Feature, tuple[ways.Way, ...]] = {
    REMOTE_LOADS: (ways.load_from_one, ways.load_from_all),
    REMOTE_STORES: (ways.store_to_a_neighbour, ways.add_to_all),
    TRANSFERS: (ways.put, ways.put_in_blocks, ways.get),
    KERNEL_COLLECTIVES: _COLLECTIVES,
    HOST_COLLECTIVES: _COLLECTIVES,
}
