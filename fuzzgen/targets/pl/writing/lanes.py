"""Writes how a kernel shares its vector work between the two lanes."""

from fuzzgen.ir.case import Kernel
from fuzzgen.ir.nodes import LANES, Lanes
from fuzzgen.targets.writing.code import Code, Suite, assign, call, suite

SPLIT_MODES = {None: "pl.SplitMode.NONE", 0: "pl.SplitMode.UP_DOWN", 1: "pl.SplitMode.LEFT_RIGHT"}


def optimizations(kernel: Kernel) -> str | None:
    """Returns the argument of `pl.at` and `pl.spmd`."""
    entries = []
    if kernel.split is not None:
        entries.append(call("pl.split", SPLIT_MODES[kernel.split]))
    if kernel.slots:
        entries.append(call("pl.cross_core_slot", slot_num=kernel.slots))
    return f"[{', '.join(entries)}]" if entries else None


def lanes_region(lanes: Lanes, body: Code) -> Suite:
    shards = [assign(each.name, call("pl.aiv_shard", each.value)) for each in lanes.shards]
    rejoins = [assign(each.name, call("pl.aic_gather", each.value)) for each in lanes.rejoins]
    header = f"for {lanes.index} in {call('pl.split_aiv', LANES, mode=SPLIT_MODES[lanes.axis])}"
    return suite(header, [*shards, *body, *rejoins])
