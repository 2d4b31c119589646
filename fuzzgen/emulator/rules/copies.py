"""Rules for loads, stores and copies between tiles."""

import math

from fuzzgen.emulator.errors import FaultKind
from fuzzgen.emulator.numeric import name_of
from fuzzgen.emulator.rules.table import Use, agree, one_shape, rule
from fuzzgen.emulator.tiles import TileType

_BURST_LIMIT = 4095
_ACC_ROW_LIMIT = 8192
_BIAS_BYTES = 64

# The layout of the tensor, and the memory and format of the tile.
_COMMON_LOADS = {"nd vec ND", "dn vec DN", "nd mat ND", "dn mat DN", "nd mat NZ", "dn mat ZN"}
_LOADS = {
    "a2a3": _COMMON_LOADS,
    "a5": _COMMON_LOADS | {"dn mat NZ", "nd mat ZZ", "mx_a_zz mat ZZ", "mx_b_nn mat NN"},
}
_MAT_TO_CUBE = {("mat", "left"), ("mat", "right")}
_A2A3_MOVES = {*_MAT_TO_CUBE, ("mat", "bias"), ("mat", "scaling"), ("vec", "vec"), ("acc", "mat")}
_A5_ROUTES = {("vec", "vec"), ("vec", "mat"), ("acc", "mat"), ("acc", "vec")}
# The pairs of memories that each instruction copies between.
_ROUTES = {
    ("a2a3", "tmov"): _A2A3_MOVES,
    ("a5", "tmov"): _A2A3_MOVES | _A5_ROUTES,
    ("a2a3", "textract"): {*_MAT_TO_CUBE, ("vec", "vec"), ("acc", "mat")},
    ("a5", "textract"): {*_MAT_TO_CUBE, ("mat", "scaling"), *_A5_ROUTES},
    ("a2a3", "tinsert"): {("vec", "vec"), ("acc", "mat")},
    ("a5", "tinsert"): _A5_ROUTES,
}


def _can_load(use: Use) -> bool:
    layouts = {use.parts[0].layout, use.attributes.get("layout", use.parts[0].layout)}
    return all(f"{layout} {use.dst.space} {use.dst.format}" in _LOADS[use.arch] for layout in layouts)


def _can_store(use: Use) -> bool:
    layout, tile = use.parts[0].layout, use.src
    if tile.space == "acc":
        return layout == "nd"
    return (layout, tile.format) in (("nd", "ND"), ("dn", "DN")) or 1 in tile.shape


def _stores_its_valid_elements(use: Use) -> bool:
    stored, valid = use.parts[0].shape, use.src.valid
    if not all(extent is not None and extent > 0 for extent in (*stored, *valid)):
        return True
    return math.prod(filter(None, stored)) == math.prod(filter(None, valid))


def _accumulator_converts(use: Use, name: str) -> bool:
    """Into Mat, a2a3 must convert (a2a3/common.hpp:108)."""
    source = name_of(use.src.dtype)
    narrows = source == "f32" and name in ("f16", "bf16")
    may_keep = use.form == "tstore" or use.arch == "a5"
    return narrows or (may_keep and source == name and source in ("f32", "i32"))


rule(
    "tload tstore",
    "PTO.cpp:3312 and 3690",
    "it does not convert, so the tile and the tensor must have elements of one size",
    lambda use: use.src.space == "acc" or use.src.dtype.itemsize == use.parts[0].dtype.itemsize,
    kind=FaultKind.TYPE,
)
rule(
    "tload",
    "common/arch/memory/tload_common.hpp:332, common/arch/register/tload_common.hpp:131 and 344",
    "it cannot load a tensor of this layout into a tile of this layout",
    _can_load,
)
rule(
    "tload",
    "common/arch/memory/tload_common.hpp:252, common/arch/register/tload_common.hpp:158",
    "a load into fractals may have only two dimensions that are not 1",
    lambda use: not use.dst.is_fractal or all(extent == 1 for extent in use.parts[0].shape[:-2]),
)
rule(
    "tload",
    "common/arch/memory/tload_common.hpp:42",
    f"a row-major tile in Vec may have at most {_BURST_LIMIT} rows",
    lambda use: (use.dst.space, use.dst.format) != ("vec", "ND") or use.dst.rows <= _BURST_LIMIT,
    arch="a2a3",
)
rule(
    "tload",
    "a5/TLoad.hpp:152",
    "the last two dimensions of a tensor of MX scales must be 16 and 2",
    lambda use: not use.parts[0].layout.startswith("mx_") or all(map(agree, use.parts[0].shape[-2:], (16, 2))),
    arch="a5",
    is_late=True,
)
rule(
    "tstore",
    "PTO.cpp:3690",
    "it stores from Vec or Acc, and on a2a3 from Mat",
    lambda use: use.src.space in ("vec", "acc") or (use.arch, use.src.space) == ("a2a3", "mat"),
)
rule(
    "tstore",
    "common/arch/memory/tstore_common.hpp:326, a2a3/TStore.hpp:192, a5/TStore.hpp:169",
    "it cannot store a tile of this layout into a tensor of this layout",
    _can_store,
)
rule(
    "tstore",
    "PTO.cpp:3690",
    "it must store as many elements as the type of its tile has valid",
    _stores_its_valid_elements,
)
rule(
    "tstore",
    "a2a3/TStore.hpp:192, a5/TStore.hpp:127",
    f"an accumulator may have at most {_ACC_ROW_LIMIT} rows and {_BURST_LIMIT} columns",
    lambda use: use.src.space != "acc" or (use.src.rows <= _ACC_ROW_LIMIT and use.src.cols <= _BURST_LIMIT),
)
rule(
    "tstore",
    "a2a3/common.hpp:19",
    "a store from Acc converts only f32 to f16 or bf16",
    lambda use: use.src.space != "acc" or _accumulator_converts(use, name_of(use.parts[0].dtype)),
    kind=FaultKind.TYPE,
)
rule(
    "tstore",
    "common/arch/memory/tstore_common.hpp:149, a5/TStore.hpp:95",
    "an atomic add takes only floats, i8, i16 and i32",
    lambda use: (
        use.attributes.get("atomicType") != "atomic_add"
        or name_of(use.parts[0].dtype) in ("f16", "bf16", "f32", "i8", "i16", "i32")
    ),
)

rule(
    "tmov textract tinsert",
    "PTO.cpp:7953, 6580 and 6828, a2a3/TMov.hpp:137",
    "it cannot copy between these memories",
    lambda use: (use.src.space, use.dst.space) in _ROUTES[use.arch, use.form],
)
rule(
    "tmov",
    "PTO.cpp:7929",
    "the source and the destination must have one physical shape",
    lambda use: one_shape(use.src, use.dst) or (use.arch == "a5" and use.src.space != "mat"),
)
rule(
    "tmov textract tinsert",
    "PTO.cpp:6580 and 6828, a2a3/common.hpp:108",
    "a copy from Acc converts f32 to f16 or bf16, and only a5 can also keep the type",
    lambda use: use.src.space != "acc" or _accumulator_converts(use, name_of(use.dst.dtype)),
)
rule(
    "textract tinsert",
    "PTO.cpp:6580 and 6828",
    "its tiles must have one element type",
    lambda use: use.src.space == "acc" or use.src.dtype == use.dst.dtype,
    kind=FaultKind.TYPE,
)
rule(
    "tmov textract tinsert",
    "PTO.cpp:6580 and 6828, a2a3/common.hpp:98",
    "a copy from Acc to Mat must be from NZ to NZ",
    lambda use: (use.src.space, use.dst.space) != ("acc", "mat") or use.src.format == use.dst.format == "NZ",
)
rule(
    "textract",
    "PTO.cpp:6580, a2a3/TExtract.hpp:465",
    "a copy between Vec tiles must be between row-major ones, or on a2a3 between two of one layout",
    lambda use: (
        (use.src.space, use.dst.space) != ("vec", "vec")
        or use.src.format == use.dst.format == "ND"
        or (use.arch == "a2a3" and use.src.format == use.dst.format)
    ),
)


def _feeds_the_cube(use: Use) -> bool:
    src, dst = use.src, use.dst
    if (src.space, dst.space) not in _MAT_TO_CUBE:
        return True
    is_vector = dst.space == "left" and src.rows == 1 and src.row_major
    wanted = "ZN" if dst.space == "right" else "ZZ" if use.arch == "a2a3" else "NZ"
    return (is_vector or src.format in ("NZ", "ZN")) and dst.format == wanted


def _transposes_whole_squares(use: Use) -> bool:
    src, dst = use.src, use.dst
    if (src.space, dst.space) not in _MAT_TO_CUBE or src.rows == 1 or src.inner_layout == dst.inner_layout:
        return True
    side = 32 if src.dtype.itemsize == 1 else 16
    return not (src.rows % side or src.cols % side)


def _fits_inside(inner: tuple[int | None, int | None], outer: TileType, use: Use) -> bool:
    offsets = [scalar.constant for scalar in use.scalars]
    return all(
        offset is None or (offset >= 0 and offset + (extent or 0) <= limit)
        for offset, extent, limit in zip(offsets, inner, outer.shape, strict=True)
    )


rule(
    "tmov textract",
    "PTO.cpp:6580, common/arch/memory/textract_common.hpp:450 and 479, a5/TMov.hpp:675 and 702",
    "it goes from NZ or ZN in Mat to the layout that the cube reads",
    _feeds_the_cube,
)
rule(
    "tmov textract",
    "common/arch/memory/textract_common.hpp:64 and 183",
    "a copy that transposes the fractals needs a source of whole squares (16x16, or 32x32 of bytes)",
    _transposes_whole_squares,
    arch="a2a3",
)
rule(
    "tmov",
    "a2a3/TMov.hpp:19, a5/TMov.hpp:37",
    f"a bias must be one row of a multiple of {_BIAS_BYTES} bytes",
    lambda use: use.dst.space != "bias" or (use.dst.rows == 1 and use.dst.size % _BIAS_BYTES == 0),
)
rule(
    "textract",
    "PTO.cpp:1698",
    "at a constant offset, the whole destination must fit inside the source",
    lambda use: use.subviews_resolved or _fits_inside(use.dst.shape, use.src, use),
    kind=FaultKind.OUT_OF_BOUNDS,
)
rule(
    "tinsert",
    "PTO.cpp:1720",
    "at a constant offset, the source must fit inside the destination",
    lambda use: _fits_inside(use.src.valid, use.dst, use),
    kind=FaultKind.OUT_OF_BOUNDS,
)

rule(
    "tfillpad tfillpad_expand",
    "PTO.cpp:7404",
    "it does not convert, so its tiles must have elements of one size",
    lambda use: use.src.dtype.itemsize == use.dst.dtype.itemsize,
    kind=FaultKind.TYPE,
)
rule(
    "tfillpad tfillpad_expand",
    "PTO.cpp:7454",
    "the type of the destination must name a pad value",
    lambda use: use.dst.pad > 0,
)
rule(
    "tfillpad",
    "PTO.cpp:7461",
    "the source and the destination must have one physical shape",
    lambda use: one_shape(use.src, use.dst),
)
rule(
    "tfillpad_expand",
    "PTO.cpp:7467",
    "the destination may not be smaller than the source",
    lambda use: use.src.rows <= use.dst.rows and use.src.cols <= use.dst.cols,
)
