"""What the assembler and the ISA's headers refuse to build. Each line is checked once, when it is read.

A source that ends in `.cpp` is a file of PTOAS 0.57 (`PTO.cpp` is in `lib/PTO/IR/`). One that ends in `.hpp`
is a static assertion in hw-native-sys/pto-isa at cd4a3d3f, under `include/pto/` or its `npu/`.
"""

# Importing each of these defines its rules.
from fuzzgen.emulator.rules import control, copies, cube, element_types, handles, indexed, queues, vector
from fuzzgen.emulator.rules.table import Part, Scalar, Use, check

__all__ = [
    "Part",
    "Scalar",
    "Use",
    "check",
    "control",
    "copies",
    "cube",
    "element_types",
    "handles",
    "indexed",
    "queues",
    "vector",
]
