"""Rules on the memories, layouts and shapes of vector arithmetic, broadcasts and reductions."""

from fuzzgen.emulator.numeric import FP4_PAIR, is_integer_of
from fuzzgen.emulator.rules.table import Use, agree, family, one_shape, one_valid_shape, rule
from fuzzgen.emulator.tiles import TileType

_ARITHMETIC = "add sub mul div max min"
_ROW_MAJOR = family("t", f"{_ARITHMETIC} and or xor shl shr rem fmod prelu ands ors xors rems fmods shrs")
_ROW_MAJOR += " " + family("t", "abs not relu exp log sqrt rsqrt recip sels")
_ANY_LAYOUT = family("t", "adds subs muls divs maxs mins neg lrelu")
_BY_ROW = family("trowexpand", f"{_ARITHMETIC} expdif")
_BY_COLUMN = family("tcolexpand", f"{_ARITHMETIC} expdif")
_ROW_REDUCTIONS = family("trow", "sum max min prod argmax argmin")
_COLUMN_REDUCTIONS = family("tcol", "sum max min prod argmax argmin")
_INDEX_REDUCTIONS = "trowargmax trowargmin tcolargmax tcolargmin"
_PARTIAL = family("tpart", "add mul max min")


def _result(use: Use) -> TileType:
    """Returns the result of a reduction, which may be a tile of indices."""
    return [*use.tiles, *use.indices][-1]


rule(
    f"{_ROW_MAJOR} {_ANY_LAYOUT} {_BY_ROW} {_BY_COLUMN} {_ROW_REDUCTIONS} {_COLUMN_REDUCTIONS} {_PARTIAL} "
    "tshls tsel tcmp tcmps trowexpand tcolexpand tconcat ttri",
    "PTO.cpp:4594 and 4846",
    "its tiles must be in Vec",
    lambda use: all(tile.space == "vec" for tile in use.all_tiles),
)
rule(
    f"{_ROW_MAJOR} {_BY_COLUMN} {_PARTIAL} tsel ttri trandom",
    "PTO.cpp:4634, 4846 and 6039, a2a3/TPartAdd.hpp:68",
    "its tiles must be row-major",
    lambda use: all(tile.row_major for tile in use.tiles),
)
rule(
    "tcmp tconcat",
    "a5/TCmp.hpp:145, a5/TConcat.hpp:87",
    "its tiles must be row-major",
    lambda use: all(tile.row_major for tile in use.all_tiles),
    arch="a5",
)
rule(
    f"{_ROW_MAJOR} {_ANY_LAYOUT} tcmp",
    "PTO.cpp:4490",
    "the valid shapes that its types state must be equal",
    lambda use: one_valid_shape(*use.tiles),
)
rule(
    "taddc taddsc tprelu tpartmax tpartmin",
    "PTO.cpp:5386, 5470, 10241 and 9972",
    "its tiles must have one physical shape",
    lambda use: one_shape(*use.tiles),
)
rule(
    "taddc tsubc taddsc tsubsc tsel",
    "common/pto_instr.hpp:554 and 1714",
    "its sources and its result must have one type, with one pad value",
    lambda use: all(tile == use.dst for tile in use.tiles),
)
rule(
    "tshls",
    "PTO.cpp:9754",
    "a constant shift may not be negative",
    lambda use: (use.scalars[0].constant or 0) >= 0,
)
rule(
    "trem trems txor txors ttrans trowargmax trowargmin tcolargmax tcolargmin tcolsum",
    "PTO.cpp:10825, 12748, 12667, 2187 and 6286",
    "its scratch tile must have the element type of its source",
    lambda use: all(tile.dtype == use.src.dtype for tile in use.scratch),
    arch="a2a3",
)
rule(
    "tprelu",
    "a2a3/TPrelu.hpp:28",
    "its scratch tile must be of ui8",
    lambda use: use.scratch[0].dtype == "uint8",
    arch="a2a3",
)
rule(
    "trsqrt trowexpanddiv",
    "PTO.cpp:12133 and 11726",
    "high precision needs a scratch tile",
    lambda use: use.attributes.get("precisionType") != "high_precision" or bool(use.scratch),
)


def _in_numbers(tile: TileType, extents: tuple[int | None, int | None]) -> tuple[int | None, int | None]:
    rows, cols = extents
    return (rows, 2 * cols) if tile.dtype == FP4_PAIR and cols is not None else extents


rule(
    "tcvt",
    "PTO.cpp:6364",
    "the source and the result must have one shape",
    lambda use: use.subviews_resolved or _in_numbers(use.src, use.src.shape) == _in_numbers(use.dst, use.dst.shape),
)
rule(
    "tcvt",
    "PTO.cpp:6364",
    "the valid shapes that its types state must be equal",
    lambda use: all(map(agree, _in_numbers(use.src, use.src.valid), _in_numbers(use.dst, use.dst.valid))),
)
rule(
    "tcmp",
    "PTO.cpp:5892",
    "its mask must be of 8-bit integers",
    lambda use: is_integer_of(use.indices[0].dtype, 1),
)
rule(
    "tcmp",
    "PTO.cpp:5955, reported in PTOAS issue 1450",
    "its sources and its mask must have one physical shape",
    lambda use: one_shape(*use.all_tiles),
    arch="a5",
)
rule(
    "texpands",
    "PTO.cpp:6532, a5/TExpandS.hpp:46",
    "it fills a row-major tile in Vec, or a tile in Mat",
    lambda use: use.dst.space == "mat" or (use.dst.space == "vec" and use.dst.row_major),
)
rule(
    "tci",
    "PTO.cpp:5829, a2a3/TCI.hpp:24",
    "its result must be one row of more than one column",
    lambda use: use.dst.rows == 1 and use.dst.cols > 1,
)
rule("ttrans", "PTO.cpp:12667, a5/TTrans.hpp:831", "its source must be row-major", lambda use: use.src.row_major)
rule(
    "tconcat",
    "PTO.cpp:5519",
    "the valid rows that its types state must be equal",
    lambda use: agree(*[tile.valid[0] for tile in use.tiles]),
)

rule(_BY_ROW, "PTO.cpp:11704", "its result must be row-major", lambda use: use.dst.row_major)
rule(
    "trowexpandadd",
    "PTO.cpp:11814",
    "its first source must be the full tile",
    lambda use: use.src.row_major and one_valid_shape(use.src, use.dst),
)
rule(
    family("trowexpand", "add max min expdif"),
    "PTO.cpp:11855 and 11956",
    "the type of its column must state one valid column, or leave that open",
    lambda use: use.dst.valid == (0, 0) or use.tiles[1].row_major or agree(use.tiles[1].valid[1], 1),
)
rule(
    _BY_COLUMN,
    "PTO.cpp:6039",
    "its first source must have the physical and valid shape of the result",
    lambda use: one_shape(use.src, use.dst) and one_valid_shape(use.src, use.dst),
)
rule(
    f"{_BY_COLUMN} tcolexpand {_COLUMN_REDUCTIONS}",
    "PTO.cpp:6019, 6039 and 2402",
    "the valid columns that its types state must be equal",
    lambda use: _result(use).valid == (0, 0) or agree(*[tile.valid[1] for tile in (*use.tiles, *use.indices)]),
)
rule(
    f"trowexpand {_ROW_REDUCTIONS}",
    "PTO.cpp:11299 and 2083",
    "the valid rows that its types state must be equal",
    lambda use: _result(use).valid == (0, 0) or agree(use.src.valid[0], _result(use).valid[0]),
)
rule(
    "trowexpand",
    "PTO.cpp:11299",
    "it goes from a plain tile to a plain row-major one",
    lambda use: not use.src.is_fractal and use.dst.format == "ND",
)
rule(
    f"tcolexpand {_COLUMN_REDUCTIONS}",
    "PTO.cpp:2386",
    "its source and result must be plain row-major tiles",
    lambda use: use.src.format == _result(use).format == "ND",
)
rule(_ROW_REDUCTIONS, "PTO.cpp:2018", "its source must be a plain row-major tile", lambda use: use.src.format == "ND")
rule(
    _ROW_REDUCTIONS,
    "PTO.cpp:2043",
    "its result must be a plain row-major tile, or a single column",
    lambda use: _result(use).format == "ND" or (_result(use).format == "DN" and _result(use).cols == 1),
)
rule(
    _INDEX_REDUCTIONS,
    "PTO.cpp:2214 and 2350",
    "its result must be of 32-bit integers",
    lambda use: is_integer_of(_result(use).dtype, 4),
)
rule(
    "tcolsum",
    "PTO.cpp:6286",
    "it must have both a scratch tile and isBinary, or neither",
    lambda use: bool(use.scratch) == ("isBinary" in use.attributes),
)
