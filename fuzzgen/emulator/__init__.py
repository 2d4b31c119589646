"""Runs what the `pl` compiler emits (`.pto` kernels and orchestration C++) on the CPU.

It imports nothing else of fuzzgen, so that one mistake cannot sit in both a golden and its check.
"""

from fuzzgen.emulator.cost import Cost
from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.program import run

__all__ = ["Cost", "Fault", "FaultKind", "Malformed", "Unsupported", "run"]
