"""The moves, a file for each group of language features."""

from fuzzgen.generate.moves import arithmetic, branches, loops, tails, types, views

MOVES = [move for group in (arithmetic, views, tails, types, loops, branches) for move in group.MOVES]
