"""Which kernel feeds which, in each mode."""

from random import Random

Sources = tuple[int | None, ...]
"""For each input of a stage, the earlier stage that feeds it, or None for an input of the case."""

_MERGE_WIDTH = 3


def plan(rng: Random, mode: str, count: int) -> list[Sources]:
    """`count` stages, and then the merges that join what nothing reads. The last stage gives the output."""
    stages: list[Sources] = []
    for number in range(count):
        extra = (None,) * (rng.random() < 0.4)
        if number == 0 or mode == "branching":
            stages.append((None, *extra))
        elif mode == "sequential" or number == 1:
            stages.append((number - 1, *extra))
        elif number == 2:
            # With the chain from 0 to 1, this gives every mixed graph a fork too.
            stages.append((0, *extra))
        else:
            stages.append(tuple(rng.sample(range(number), rng.randint(1, 2))))
    while len(ends := [number for number in range(len(stages)) if all(number not in each for each in stages)]) > 1:
        stages.append(tuple(ends[:_MERGE_WIDTH]))
    return stages
