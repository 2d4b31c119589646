"""What pl's back ends allow, including what only the assembler or the device would enforce."""

from fuzzgen.ir.rules import Limits, Row
from fuzzgen.ir.types import Space
from fuzzgen.targets.pl.spelling import TENSOR, TILE, on_a5

_KIB = 1024


def _limits(tile: dict[str, Row], tensor: dict[str, Row], vector: int, accumulator: int) -> Limits:
    return Limits(
        rows={"function": tile, "scope": tensor, "inline": tensor},
        loops=frozenset({"range", "while", "unroll", "pipeline", "parallel"}),
        row_bytes=32,
        # Half of each buffer is left for the compiler's scratch and for gaps, so running out is its fault.
        # Cube operands count against Left and Right, the smallest memories that they pass through.
        capacity={
            Space.VECTOR: vector * _KIB // 2,
            Space.MATRIX: 64 * _KIB,
            Space.ACCUMULATOR: accumulator * _KIB // 2,
        },
        jumps=True,
        float_scalars=True,
        scalar_writes=True,
        floors=True,
        tiled_updates=True,
        retiles=False,
    )


PLANNERS = ("PYPTO", "DSA_RP")
LIMITS = {"a2a3": _limits(TILE, TENSOR, 184, 128), "a5": _limits(on_a5(TILE), on_a5(TENSOR), 240, 256)}
BACKENDS = tuple(LIMITS)
PLATFORMS = tuple(backend + suffix for suffix in ("sim", "") for backend in BACKENDS)
