"""What each tile instruction does, one file a family."""

from fuzzgen.emulator.instructions import elementwise, indexed, matmul, moves, reductions, selection
from fuzzgen.emulator.instructions.table import INSTRUCTIONS

__all__ = ["INSTRUCTIONS", "elementwise", "indexed", "matmul", "moves", "reductions", "selection"]
