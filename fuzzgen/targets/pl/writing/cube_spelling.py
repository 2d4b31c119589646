"""How pl writes the ops of the cube unit, on tiles and on tensors."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, DType
from fuzzgen.ops.cube_forms import Transposes
from fuzzgen.ops.matrices import TRANSPOSES
from fuzzgen.targets.pl.writing.dtypes import FP32

_OPERANDS = FLOATS | {DType.INT8}
_SUMS = frozenset({DType.FP32, DType.INT32})
_RESTARTS = "init_cond=({offset_arguments} == 0)"


def _flat(text: str, dtypes: frozenset[DType]) -> Row:
    return Row(text, dtypes, ranks=(2,))


def _after_moves(call: str, left: str, right: str, transposes: Transposes) -> str:
    lines = []
    for operand, memory, transposed in zip((left, right), ("Left", "Right"), transposes, strict=True):
        source = f"pl.tile.transpose_view({operand})" if transposed else operand
        lines.append(f"{{tmp}}_{memory.lower()} = pl.move({source}, target_memory=pl.Mem.{memory})\n")
    return "".join(lines) + call + "{tmp}_left, {tmp}_right)"


def _flags(transposes: Transposes) -> str:
    return "".join(f", {side}_trans=True" for side, on in zip("ab", transposes, strict=True) if on)


_SHARED = {
    "as_vector": _flat("", _SUMS),
    "narrow_to_vector": _flat('pl.cast({x}, {dtype}, mode="rint")', FP32),
    "narrow_to_matrix": _flat('pl.cast({x}, {dtype}, mode="rint")', FP32),
    "matrix_slice": _flat("pl.slice({x}, {shape}, {offsets})", _OPERANDS),
    "accumulator_slice": _flat("pl.slice({x}, {shape}, {offsets})", _SUMS),
}

MOVING_OPERANDS = {
    **{
        f"matmul{end}": _flat(_after_moves("pl.matmul(", "{x}", "{y}", on), _OPERANDS) for end, on in TRANSPOSES.items()
    },
    **{
        f"matmul_acc{end}": _flat(_after_moves("pl.matmul_acc({x}, ", "{y}", "{z}", on), _SUMS)
        for end, on in TRANSPOSES.items()
    },
}
"""They move whole operands into the cube's own buffers, so the compiler cannot cut them to fit."""

CUBE_ON_TILES = {
    **_SHARED,
    **MOVING_OPERANDS,
    "matmul_direct": _flat("pl.matmul({x}, {y})", _OPERANDS),
    "matmul_acc_direct": _flat("pl.matmul_acc({x}, {y}, {z})", _SUMS),
    "matmul_init": _flat(f"pl.tile.matmul_acc({{x}}, {{y}}, {{z}}, {_RESTARTS})", _SUMS),
    "matmul_bias": _flat("pl.tile.matmul_bias({x}, {y}, {z})", _OPERANDS),
    "batch_matmul": Row("pl.batch_matmul({x}, {y})", _OPERANDS, ranks=(3,), tails=False),
    "batch_matmul_acc": Row("pl.tile.batch_matmul_acc({x}, {y}, {z})", _SUMS, ranks=(3,), tails=False),
    "gemv": _flat("pl.tile.gemv({x}, {y})", _OPERANDS),
    "gemv_acc": _flat("pl.tile.gemv_acc({x}, {y}, {z})", _SUMS),
    "gemv_bias": _flat("pl.tile.gemv_bias({x}, {y}, {z})", _OPERANDS),
    "to_vector": _flat(
        "pl.move({x}, target_memory=pl.Mem.Vec, blayout=pl.TileLayout.row_major, slayout=pl.TileLayout.none_box)", _SUMS
    ),
    "to_matrix": _flat("pl.move({x}, target_memory=pl.Mem.Mat)", _OPERANDS),
    "as_matrix": _flat("", _OPERANDS),
    **{
        name: _flat(text + f"target_memory=pl.Mem.{side.title()})", _OPERANDS)
        for side in ("left", "right")
        for name, text in (
            (f"to_{side}", "pl.move({x}, "),
            (f"extract_{side}", "pl.tile.extract({x}, {offset_arguments}, {shape}, "),
        )
    },
    "transpose_view": Row("pl.tile.transpose_view({x})", _OPERANDS, ranks=(2, 3)),
    "narrow_in_store": _flat("", FP32),
    "empty_accumulator": _flat("pl.create_tile({shape}, dtype={dtype}, target_memory=pl.Mem.Acc)", _SUMS),
}

_SCALED = "{x}, {x}_scales, {y}, {y}_scales"
_FP8 = frozenset({DType.FP8})
MICROSCALED_ON_TILES = {
    **{
        f"scale_{side.lower()}": _flat(
            f"{{out}} = pl.move({{x}}, target_memory=pl.Mem.{side})\n"
            f"{{out}}_scales = pl.move({{y}}, target_memory=pl.Mem.{side}Scale)",
            _FP8,
        )
        for side in ("Left", "Right")
    },
    "matmul_mx": _flat(f"pl.matmul_mx({_SCALED})", _FP8),
    "matmul_mx_bias": _flat(f"pl.matmul_mx_bias({_SCALED}, {{z}})", _FP8),
    "matmul_mx_acc": _flat("pl.matmul_mx_acc({x}, {y}, {y}_scales, {z}, {z}_scales)", FP32),
}
"""Only a5 has them."""

_PRODUCT = "pl.matmul({{x}}, {{y}}, out_dtype={{dtype}}{})"
_ACCUMULATION = "pl.matmul_acc({{x}}, {{y}}, {{z}}{})"

CUBE_ON_TENSORS = {
    **_SHARED,
    **{
        name + end: Row(text.format(_flags(sides) + more), dtypes, ranks, tails=ranks == (2,))
        for end, sides in TRANSPOSES.items()
        for name, text, more, dtypes, ranks in (
            ("matmul", _PRODUCT, "", _OPERANDS, (2,)),
            ("matmul_acc", _ACCUMULATION, "", _SUMS, (2,)),
            ("matmul_init", _ACCUMULATION, f", {_RESTARTS}", _SUMS, (2,)),
            ("batch_matmul", _PRODUCT, "", _OPERANDS, (3,)),
            ("batch_matmul_acc", _ACCUMULATION, "", _SUMS, (3,)),
        )
    },
    **{f"matvec{end}": _flat(_PRODUCT.format(_flags(TRANSPOSES[end])), _OPERANDS) for end in ("", "_at")},
    **{f"vecmat{end}": Row(_PRODUCT.format(_flags(TRANSPOSES[end])), _OPERANDS, ranks=(1,)) for end in ("", "_bt")},
    "to_vector": _flat("", _SUMS),
    "to_matrix": _flat("", _OPERANDS),
    "zero_accumulator": _flat("pl.full({shape}, dtype={dtype}, value=0.0)", FP32),
    "empty_accumulator": _flat("pl.create_tensor({shape}, dtype={dtype})", _SUMS),
}
