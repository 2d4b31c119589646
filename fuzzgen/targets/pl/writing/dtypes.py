"""The sets of dtypes that pl's spelling tables name. Each is what both the assembler and a2a3 take."""

from fuzzgen.ir.types import STORABLE, DType

FP32 = frozenset({DType.FP32})
INT = frozenset({DType.INT32})
INT16 = frozenset({DType.INT16})
PAIRS = frozenset({DType.PAIRS})
REAL = FP32 | {DType.FP16}
WORDS = INT | INT16
VECTOR = REAL | WORDS
"""Those that the vector unit computes in."""
MOVABLE = STORABLE - {DType.INT64}
"""Those that it copies."""
ANY = frozenset(DType)
