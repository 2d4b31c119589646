"""What each tile instruction does on a device, one file a family.

Paths that end in `.hpp` are headers of hw-native-sys/pto-isa at cd4a3d3f, under `include/pto/` or its `npu/`.
"""

# Importing each of these defines its instructions.
from fuzzgen.emulator.instructions import (
    broadcasts,
    casts,
    elementwise,
    indexed,
    lookups,
    matmul,
    moves,
    reductions,
    selection,
    sequences,
    sorting,
    transfers,
)
from fuzzgen.emulator.instructions.table import INSTRUCTIONS

__all__ = [
    "INSTRUCTIONS",
    "broadcasts",
    "casts",
    "elementwise",
    "indexed",
    "lookups",
    "matmul",
    "moves",
    "reductions",
    "selection",
    "sequences",
    "sorting",
    "transfers",
]
