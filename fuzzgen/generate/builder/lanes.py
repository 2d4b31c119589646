"""A region for the vector lanes under construction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from fuzzgen.generate.builder.blocks import spread
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.state import OpenBlock
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import LANES, Axis, Lanes, Rejoin, Shard
from fuzzgen.ir.rules.lanes import enter_lanes
from fuzzgen.ir.types import Tile
from fuzzgen.oracle.lanes import values_of_lane


@dataclass
class OpenLanes:
    _builder: Builder
    index: str
    shards: list[str]
    _rejoins: list[Rejoin] = field(default_factory=list)

    def rejoin(self, value: str) -> str:
        """Returns the name that the joined tile has after the region."""
        self._rejoins.append(Rejoin(self._builder.name("v"), value))
        return self._rejoins[-1].name


@contextmanager
def on_lanes(b: Builder, axis: Axis | None, accumulators: Sequence[str], rejoins: bool = False) -> Iterator[OpenLanes]:
    """`rejoins` says that the body will call `rejoin`."""
    shards = tuple(Shard(b.name("v"), name) for name in accumulators)
    header = Lanes(b.name("i"), (), axis, shards, (Rejoin("", ""),) if rejoins else ())
    scope, context = enter_lanes(header, b.scope), b.context
    lanes = range(1 if header.is_automatic else LANES)
    # Both lanes may give the cube the same tile, but only if nothing in the body depends on the lane.
    if not header.is_automatic and not (axis is None and rejoins):
        iteration = arith("+", arith("*", context.iteration, LANES), header.index)
        context = replace(context, iteration=iteration, iterations=context.iterations * LANES, in_lane=True)
    elif not header.is_automatic:
        context = replace(context, may_output=False)
    samples = [
        sample.with_values(values_of_lane(header, lane, sample.frame, b.types))
        for sample, lane in spread([(sample, lane) for sample in b.block.samples for lane in lanes])
    ]
    opened = OpenLanes(b, header.index, [shard.name for shard in shards])
    scalars = [name for name in b.block.pool if not isinstance(b.types[name], Tile)]
    with b.inside(OpenBlock(scope, samples, context, pool=[*scalars, *opened.shards])):
        yield opened
        body = tuple(b.block.statements)
    b.add(replace(header, body=body, rejoins=tuple(opened._rejoins)))
