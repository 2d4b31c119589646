"""Copies from tile to tile."""

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.instructions.operands import pad_value, read_as, remembered, use_scratch, valid_part
from fuzzgen.emulator.instructions.overlap import apart, in_order
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.numeric import convert
from fuzzgen.emulator.tiles import BLOCK_BYTES, FRACTAL_LINES, Tile, round_up, smaller

# The only changes of layout that a5 makes between Vec tiles (a5/TMov.hpp:766, PTOA5NormalizeTMovPass.cpp:43).
_A5_VECTOR_MOVES = {("ND", "NZ"), ("ND", "ZN"), ("DN", "DN")}


_Ends = tuple[Window, Window]
"""What a copy reads, and what it writes."""


def _ends(source: Window, result: Window) -> _Ends:
    in_order(result, source)
    return source, result


def _copy(core: Core, src: Tile, ends: _Ends) -> None:
    source, result = ends
    core.write(result, *read_as(core, src, source, result.dtype))


@remembered
def _between_vectors(arch: str, src: Tile, dst: Tile) -> _Ends:
    """The device copies raw rows, whatever the layouts (a2a3/TMov.hpp:79, a5/TMov.hpp:660)."""
    rows, cols = smaller(src.valid, dst.valid)
    formats = (src.type.format, dst.type.format)
    unit = dst.type.block if arch == "a2a3" else 1
    if formats == ("ND", "ND") or (arch == "a5" and formats in _A5_VECTOR_MOVES):
        shape = (rows, round_up(cols, unit))
        return _ends(src.window(shape), dst.window(shape))
    is_one_piece = cols == src.layout.cols == dst.layout.cols and (arch == "a2a3" or src.type.row_major)
    if rows > 1 and not is_one_piece:
        raise Fault(FaultKind.BROKEN_RULE, f"it copies rows as they lie in memory, from {formats[0]} to {formats[1]}")
    count = round_up(rows * cols, unit)
    source, result = (tile.storage.window(tile.start, tile.dtype, (1, count), (0, 1)) for tile in (src, dst))
    return _ends(source, result)


@remembered
def _to_the_cube(arch: str, src: Tile, row: int, col: int, compact: bool, dst: Tile) -> _Ends:
    """Whole fractals move, valid or not (common/arch/memory/textract_common.hpp:64 and 268)."""
    fractal_rows, fractal_cols = src.type.fractal if src.type.is_fractal else (1, 1)
    if row % fractal_rows or col % fractal_cols:
        raise Fault(
            FaultKind.BROKEN_RULE, f"[{row}, {col}] is not the corner of a {fractal_rows}x{fractal_cols} fractal"
        )
    src.window(dst.valid, row, col)  # checks the bounds
    if compact and dst.type.rows > 1:
        rows, cols = dst.valid
        if arch == "a2a3" and dst.type.space == "left" and _transposes(src, dst):
            cols = round_up(cols, FRACTAL_LINES)
        dst = dst.packed((rows, cols))
    shape = smaller(dst.shape, (src.shape[0] - row, src.shape[1] - col))
    return _ends(src.window(shape, row, col), dst.window(shape))


def _transposes(src: Tile, dst: Tile) -> bool:
    return src.type.inner_layout != dst.type.inner_layout


def _transposes_bytes(src: Tile, dst: Tile) -> bool:
    """That is done the compact way whatever the type says (common/arch/memory/tmov_common.hpp:35)."""
    return src.dtype.itemsize == 1 and _transposes(src, dst)


@instruction("tmov", "T>T")
def _move(core: Core, src: Tile, dst: Tile) -> None:
    match src.type.space, dst.type.space:
        case "vec", "vec":
            if 0 not in src.valid and 0 not in dst.valid:
                _copy(core, src, _between_vectors(core.arch, src, dst))
        case "mat", "bias":
            values, marks = core.read(src.window(dst.shape))
            core.write(dst.window(dst.shape), convert(values, dst.dtype), marks)
        case "mat", _:
            _copy(core, src, _to_the_cube(core.arch, src, 0, 0, dst.type.compact or _transposes_bytes(src, dst), dst))
        case "acc", _:
            # These read an accumulator at its physical pitch, compact or not (tmov_common.hpp:18, a5/TMov.hpp:160).
            _copy(core, src, _ends(src.region, dst.window(src.valid)))
        case _:
            shape = smaller(src.valid, dst.valid)
            _copy(core, src, _ends(src.window(shape), dst.window(shape)))


def _check_column(core: Core, moved: Tile, other: Tile, col: int) -> None:
    """a2a3 copies between Vec tiles by blocks, except for a single element (a2a3/TExtract.hpp:207)."""
    by_blocks = core.arch == "a2a3" and other.type.space == "vec" and moved.type.valid != (1, 1)
    if by_blocks and 0 not in moved.valid and col % other.type.block:
        raise Fault(FaultKind.BROKEN_RULE, f"column {col} does not start at a multiple of {BLOCK_BYTES} bytes")


@instruction("textract", "Tii>T")
def _extract(core: Core, src: Tile, row: int, col: int, dst: Tile) -> None:
    if src.type.space == "mat":
        always_compact = _transposes_bytes(src, dst) and (core.arch == "a5" or dst.type.space == "right")
        _copy(core, src, _to_the_cube(core.arch, src, row, col, dst.type.compact or always_compact, dst))
        return
    if src.type.space == dst.type.space == "vec" and not (src.type.row_major or src.type.format == "NZ"):
        raise Fault(FaultKind.BROKEN_RULE, "between column-major tiles it copies nothing (a2a3/TExtract.hpp:476)")
    _check_column(core, dst, src, col)
    if (src.type.space, dst.type.space) == ("acc", "vec"):
        src = src.compacted()  # a5/TExtract.hpp:474
    _copy(core, src, _ends(src.window(dst.valid, row, col), dst.region))


@instruction("tinsert", "Tii>T")
def _insert(core: Core, src: Tile, row: int, col: int, dst: Tile) -> None:
    _check_column(core, src, dst, col)
    if (src.type.space, dst.type.space) == ("acc", "vec"):
        src = src.packed(src.valid)  # a5/TInsert.hpp:110
    _copy(core, src, _ends(src.region, dst.window(src.valid, row, col)))


@instruction("ttrans", "TW>T")
def _transpose(core: Core, src: Tile, scratch: Tile, dst: Tile) -> None:
    result = dst.window((src.valid[1], src.valid[0]))
    apart(result, src.region)
    use_scratch(core, scratch, result, src.region)
    values, marks = core.read(src.region)
    core.write(result, values.T, None if marks is None else marks.T)


@instruction("tconcat", "TT>T")
def _concatenate(core: Core, left: Tile, right: Tile, dst: Tile) -> None:
    rows = dst.valid[0]
    whole = dst.window((rows, left.valid[1] + right.valid[1]))
    for src, col in ((left, 0), (right, left.valid[1])):
        source = valid_part(src, (rows, src.valid[1]))
        apart(whole, source)
        _copy(core, src, _ends(source, dst.window((rows, src.valid[1]), 0, col)))


@instruction("tfillpad", "T>T")
@instruction("tfillpad_expand", "T>T")
def _fill_padding(core: Core, src: Tile, dst: Tile) -> None:
    """It pads every column of the destination, but in Vec only its valid rows (a2a3/TFillPad.hpp:155)."""
    rows, cols = src.valid
    all_rows, all_cols = dst.shape
    if dst.type.space == "vec":
        all_rows = dst.valid[0]
        if core.arch == "a2a3" and 0 in dst.valid:
            return
        if core.arch == "a2a3" and src.type.pad == dst.type.pad:
            # It trusts the load to have padded the last block.
            cols = round_up(cols, src.type.block)
    _copy(core, src, _ends(src.window((rows, cols)), dst.window((rows, cols))))
    pad = pad_value(dst.type)
    core.write(dst.window((rows, all_cols - cols), 0, cols), pad)
    core.write(dst.window((all_rows - rows, all_cols), rows, 0), pad)
