"""The dtype sets and the `row` helper that cann's spelling tables share."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, DType

FP32 = frozenset({DType.FP32})
INT16 = frozenset({DType.INT16})
INT32 = frozenset({DType.INT32})
MASK = frozenset({DType.MASK})
NUMBERS = FLOATS | INT16 | INT32
"""INT8 and INT64 are only moved and converted."""


def row(text: str, dtypes: frozenset[DType], *, tails: bool = True, whole_rows: bool = False) -> Row:
    """The API pages give most ops two to four dimensions."""
    return Row(text, dtypes, ranks=(2, 3, 4), tails=tails, whole_rows=whole_rows)
