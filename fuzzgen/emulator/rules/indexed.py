"""Rules for gathers, scatters and sorting."""

from fuzzgen.emulator.instructions.indexed import PATTERNS
from fuzzgen.emulator.numeric import is_integer, is_integer_of
from fuzzgen.emulator.rules.table import Use, agree, rule
from fuzzgen.emulator.tiles import TileType

_SORTS = "tsort32 tmrgsort/runs tmrgsort/lists"


def _has_full_rows(tile: TileType) -> bool:
    return agree(tile.valid[1], tile.cols)


def _fits_its_pattern(use: Use) -> bool:
    wide, narrow = (use.src, use.dst) if use.form == "tgather/mask" else (use.dst, use.src)
    _, step = PATTERNS.get(use.attributes.get("maskPattern", ""), (0, None))
    cols = None if narrow.valid[1] is None or step is None else narrow.valid[1] * step
    return agree(wide.valid[0], narrow.valid[0]) and agree(wide.valid[1], cols)


rule(
    f"tgather/mask tgather/compare tscatter/index tscatter/mask {_SORTS}",
    "PTO.cpp:7505, 12163 and 12480, a2a3/TMrgSort.hpp:180",
    "its tiles must be row-major and in Vec",
    lambda use: all(tile.row_major and tile.space == "vec" for tile in use.all_tiles),
)
rule(
    "tgather/index",
    "PTO.cpp:7505",
    "its indices must be integers of 32 bits, or on a5 of 16",
    lambda use: is_integer_of(use.indices[0].dtype, *((4,) if use.arch == "a2a3" else (2, 4))),
)
rule(
    "tgather/index",
    "PTO.cpp:7505",
    "it needs a scratch tile with the element type of its indices",
    lambda use: [tile.dtype for tile in use.scratch] == [use.indices[0].dtype],
    arch="a2a3",
)
rule(
    "tgather/index tgather/mask",
    "PTO.cpp:7505",
    "the types of its result and its indices may not leave columns out of the valid shape",
    lambda use: all(map(_has_full_rows, [use.dst, *use.indices])),
)
rule(
    "tgather/mask",
    "PTO.cpp:7505",
    "its tiles must have elements of one size",
    lambda use: use.src.dtype.itemsize == use.dst.dtype.itemsize,
)
rule("tgather/mask tscatter/mask", "PTO.cpp:7505 and 12163", "its valid shapes must fit its pattern", _fits_its_pattern)
rule(
    "tgather/compare",
    "PTO.cpp:7505",
    "it compares only with eq and gt, and a2a3 compares i32 only with eq",
    lambda use: (
        use.attributes.get("cmpMode", "eq") == "eq"
        or (use.attributes["cmpMode"] == "gt" and not (use.arch == "a2a3" and is_integer(use.src.dtype)))
    ),
)
rule(
    "tgather/compare mgather/vec mscatter",
    "PTO.cpp:7505 and 4162",
    "its indices must be integers of 32 bits",
    lambda use: all(is_integer_of(tile.dtype, 4) for tile in use.indices),
)
rule(
    "tscatter/index",
    "PTO.cpp:12163",
    "its indices must be integers as wide as its data, or of 16 bits for bytes",
    lambda use: is_integer_of(use.indices[0].dtype, max(use.src.dtype.itemsize, 2)),
)
rule(
    "tgatherb",
    "a2a3/TGatherB.hpp:130 and 155",
    "it takes offsets of 32 bits, and gives a row-major tile",
    lambda use: is_integer_of(use.indices[0].dtype, 4) and use.dst.row_major,
)
rule(
    "mgather/vec mgather/mat mscatter",
    "PTO.cpp:4194",
    "its table must be an ND tensor with the element type of the tile",
    lambda use: use.parts[0].layout == "nd" and use.parts[0].dtype == use.src.dtype,
)
rule(
    "mgather/vec mscatter",
    "PTO.cpp:9443 and 9216",
    "its data must be in a plain row-major tile in Vec",
    lambda use: (use.src.space, use.src.format) == ("vec", "ND"),
)
rule(
    "mgather/mat",
    "PTO.cpp:9280",
    "with a tensor of indices, it gathers into NZ in Mat by indices of 32 bits",
    lambda use: (use.dst.space, use.dst.format) == ("mat", "NZ") and is_integer_of(use.parts[1].dtype, 4),
)
rule(
    "mgather/mat",
    "PTO.cpp:9280",
    "it needs a scratch tensor for elements, and takes none for rows",
    lambda use: use.attributes.get("coalesce") == ("elem" if len(use.parts) > 2 else "row"),
)
rule("tsort32", "a2a3/TSort32.hpp:148", "its indices must be of ui32", lambda use: use.indices[0].dtype == "uint32")
rule(
    "tmrgsort/runs tmrgsort/lists",
    "PTO.cpp:9659",
    "each of its tiles must be one row",
    lambda use: all(tile.rows == 1 for tile in use.all_tiles),
)
rule(
    "tmrgsort/runs",
    "PTO.cpp:9659",
    "the source and the destination must have one physical shape",
    lambda use: use.src.cols == use.dst.cols,
)
rule(
    "tmrgsort/lists",
    "PTO.cpp:9659",
    "its scratch tile must have the element type of the result, and be no smaller",
    lambda use: use.scratch[0].dtype == use.dst.dtype and use.scratch[0].cols >= use.dst.cols,
)
rule(
    "tgather/compare",
    "common/pto_instr.hpp:1218",
    "the headers take its value in a tile, and the assembler passes a scalar",
    lambda use: False,
    is_late=True,
)
rule(
    "mgather/vec mscatter",
    "a5/MGather.hpp:515, a5/MScatter.hpp:458",
    "by rows, the type of its tile must state as many valid columns as its table has",
    lambda use: use.attributes.get("coalesce") == "elem" or use.src.valid[1] == use.parts[0].shape[-1],
    arch="a5",
    is_late=True,
)
