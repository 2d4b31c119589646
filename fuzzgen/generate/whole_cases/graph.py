"""Which kernel feeds which, in each mode."""

from random import Random
from typing import NamedTuple

_MERGE_WIDTH = 3


class GraphNode(NamedTuple):
    fed_by: tuple[int, ...]
    """The numbers of earlier nodes."""
    own_inputs: int = 0
    is_merge: bool = False
    """It only joins results that nothing else reads."""


def draw_graph(rng: Random, mode: str, count: int) -> list[GraphNode]:
    """Returns `count` nodes, and then merges until one is left that nothing reads. That one gives the output."""
    nodes: list[GraphNode] = []
    for number in range(count):
        extra = 1 if rng.random() < 0.4 else 0
        if number == 0 or mode == "branching":
            nodes.append(GraphNode((), 1 + extra))
        elif mode == "sequential" or number == 1:
            nodes.append(GraphNode((number - 1,), extra))
        elif number == 2:
            # With the chain from 0 to 1, this gives every mixed graph a fork too.
            nodes.append(GraphNode((0,), extra))
        else:
            nodes.append(GraphNode(tuple(rng.sample(range(number), rng.randint(1, 2)))))
    while len(unread := _unread(nodes)) > 1:
        nodes.append(GraphNode(tuple(unread[:_MERGE_WIDTH]), is_merge=True))
    return nodes


def _unread(nodes: list[GraphNode]) -> list[int]:
    return [number for number in range(len(nodes)) if all(number not in node.fed_by for node in nodes)]
