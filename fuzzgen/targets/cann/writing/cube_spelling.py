"""How cann writes matmuls. It has no memories in its language, so a move between them is only a name."""

from collections.abc import Iterator

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, DType
from fuzzgen.ops.cube_forms import Transposes
from fuzzgen.ops.matrices import TRANSPOSES

_OPERANDS = FLOATS | {DType.INT8}
_SUMS = frozenset({DType.FP32, DType.INT32})
_RANKS = (2, 3, 4)
_VIEW = "pypto.view({x}, {shape}, {offsets})"
_NARROW = Row("pypto.cast({x}, {dtype}, pypto.CastMode.CAST_RINT)", frozenset({DType.FP32}), _RANKS)


def _matmul(left: str, right: str, transposes: Transposes) -> str:
    flags = "".join(f", {side}_trans=True" for side, on in zip("ab", transposes, strict=True) if on)
    return f"pypto.matmul({left}, {right}, {{dtype}}{flags})"


def _products() -> Iterator[tuple[str, Row]]:
    for ending, sides in TRANSPOSES.items():
        for stem in ("matmul", "batch_matmul"):
            yield stem + ending, Row(_matmul("{x}", "{y}", sides), _OPERANDS, _RANKS)
            yield f"{stem}_acc{ending}", Row(f"pypto.add({{x}}, {_matmul('{y}', '{z}', sides)})", _SUMS, _RANKS)


CUBE_ROWS = {
    **dict(_products()),
    "matmul_bias": Row(
        'pypto.matmul({x}, {y}, {dtype}, extend_params={{"bias_tensor": {z}}})', _OPERANDS - {DType.BF16}, (2,)
    ),
    "to_vector": Row("{x}", _SUMS, _RANKS),
    "to_matrix": Row("{x}", _OPERANDS, _RANKS),
    "narrow_to_vector": _NARROW,
    "narrow_to_matrix": _NARROW,
    "matrix_slice": Row(_VIEW, _OPERANDS, (2,)),
    "accumulator_slice": Row(_VIEW, _SUMS, (2,)),
}
