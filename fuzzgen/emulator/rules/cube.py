"""Rules for matrix products."""

from fuzzgen.emulator.instructions.matmul import SCALE_GROUP
from fuzzgen.emulator.numeric import name_of
from fuzzgen.emulator.rules.table import Use, rule
from fuzzgen.emulator.tiles import TileType

_MATRIX = "tmatmul tmatmul.acc tmatmul.bias"
_VECTOR = "tgemv tgemv.acc tgemv.bias"
_MX = "tmatmul.mx tmatmul.mx.acc tmatmul.mx.bias"
_ALL = f"{_MATRIX} {_VECTOR} {_MX}"
_FP8 = ("f8E4M3FN", "f8E5M2")
_MX_DEPTH = 64


def _operands(use: Use) -> tuple[TileType, TileType, TileType]:
    """Returns the left operand, the right one and the result."""
    first = 1 if use.form.endswith(".acc") else 0
    return use.tiles[first], use.tiles[first + 1], use.dst


def _has_its_types(use: Use) -> bool:
    left, right, result = (name_of(tile.dtype) for tile in _operands(use))
    if use.arch == "a5" and left in _FP8 and right in _FP8:
        return result == "f32"
    if ".mx" in use.form:
        return left == right == "!pto.f4E2M1x2" and result == "f32"
    return left == right and (left, result) in (("i8", "i32"), ("f16", "f32"), ("bf16", "f32"), ("f32", "f32"))


def _stated_shape(tile: TileType) -> tuple[int, int]:
    rows, cols = tile.valid
    return tile.rows if rows is None else rows, tile.cols if cols is None else cols


def _shapes_fit(use: Use) -> bool:
    (m, k), (depth, n), result = (_stated_shape(tile) for tile in _operands(use))
    return k == depth and result == (m, n)


def _has_its_bias(use: Use) -> bool:
    bias = use.tiles[2]
    return bias.space == "bias" and bias.rows == 1 and bias.dtype == use.dst.dtype


def _has_its_scales(use: Use) -> bool:
    (left, right, _), (left_scales, right_scales) = _operands(use), use.indices
    groups = -(-left.cols // SCALE_GROUP)
    wanted = [("scaling", "ZZ", (left.rows, groups)), ("scaling", "NN", (groups, right.cols))]
    return [(tile.space, tile.format, tile.shape) for tile in (left_scales, right_scales)] == wanted


rule(
    f"{_MX} tget_scale_addr",
    "PTO.cpp:8890 and 9110",
    "this architecture does not have it",
    lambda use: False,
    arch="a2a3",
)
rule(
    _ALL,
    "PTO.cpp:4914",
    "it multiplies a tile in Left by one in Right, into Acc",
    lambda use: [tile.space for tile in _operands(use)] == ["left", "right", "acc"],
)
rule(_ALL, "PTO.cpp:5330 and 7146, a2a3/TMatmul.hpp:78", "it does not multiply these element types", _has_its_types)
rule(f"{_MATRIX} {_MX}", "PTO.cpp:4914", "its shapes must be M x K, K x N and M x N", _shapes_fit)
rule(_VECTOR, "PTO.cpp:5033", "its shapes must be M x K, K x N and M x N", _shapes_fit, arch="a5")
rule(
    _ALL,
    "PTO.cpp:4950",
    "its layouts must be NZ, ZN and NZ",
    lambda use: [tile.format for tile in _operands(use)] == ["NZ", "ZN", "NZ"],
    arch="a5",
)
rule(
    "tmatmul.acc tgemv.acc tmatmul.mx.acc",
    "PTO.cpp:13038",
    "the tile that it adds to must be in Acc",
    lambda use: use.src.space == "acc",
)
rule(
    "tmatmul.bias tgemv.bias tmatmul.mx.bias",
    "PTO.cpp:5289",
    "its bias must be one row in Bias, with the element type of the result",
    _has_its_bias,
)
rule(
    _MX,
    "PTO.cpp:5047",
    f"K must be a multiple of {_MX_DEPTH}",
    lambda use: _operands(use)[0].cols % _MX_DEPTH == 0,
    arch="a5",
)
rule(_MX, "PTO.cpp:5090", f"each operand needs one scale for each {SCALE_GROUP} along K", _has_its_scales, arch="a5")
