"""Stages: the ways to turn some tensors into one more, a file for each group. A case is a graph of them."""

from fuzzgen.generate.stages import calls, cube, moe, rows

STAGES = [stage for group in (calls, cube, rows, moe) for stage in group.STAGES]
