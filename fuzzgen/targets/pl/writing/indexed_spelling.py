"""How pl writes the ops that sort, count, gather and scatter, and those that take or make a whole tensor."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, DType
from fuzzgen.ops.patterns import PATTERNS, Pattern
from fuzzgen.targets.pl.writing.dtypes import FP32, INT, MOVABLE, PAIRS, VECTOR, WORDS

_SIXTEEN_BITS_AND_UP = VECTOR | {DType.BF16}
_BEYOND = {"": "undefined", "_clamped": "clamp", "_wrapped": "wrap", "_or_zero": "zero"}


def _flat(text: str, dtypes: frozenset[DType]) -> Row:
    return Row(text, dtypes, ranks=(2,), tails=False)


def _mask(pattern: Pattern) -> str:
    """It is four bits, with the first column last."""
    bits = "".join("1" if column % pattern.step == pattern.first else "0" for column in reversed(range(4)))
    return f"mask_pattern=pl.tile.MaskPattern.P{bits}"


_VALUES, _POSITIONS = _mask(Pattern(0, 2)), _mask(Pattern(1, 2))
_SPARSE = [pattern for pattern in PATTERNS if pattern.step > 1]
_LISTS = {2: "{x}, {y}", 3: "{x}, {y}, {z}", 4: "{x}, {y}, {z}, {w}"}
_MERGE_SCRATCH = "{tmp} = pl.create_tile({shape}, dtype=pl.FP32)\n"


def _in_either_style(arange: str, take_columns: str) -> dict[str, Row]:
    numbered = (
        f"{{tmp}} = {arange}(0, [1, {{x_size}}], dtype=pl.UINT32)\n{{tmp}}_at = pl.reshape({{tmp}}, {{x_shape}})\n"
    )
    return {
        "arange": Row(f"{arange}({{s}}, {{shape}}, dtype={{dtype}})", WORDS, ranks=(2,), runtime=True),
        "arange_down": _flat(f"{arange}({{s}}, {{shape}}, dtype={{dtype}}, descending=True)", WORDS),
        "sort_runs": _flat(numbered + "pl.sort32({x}, {tmp}_at)", FP32),
        "merge_runs": _flat("pl.mrgsort({x}, block_len={offset[0]})", PAIRS),
        "top_pairs": _flat("pl.slice({x}, {shape}, [0, 0])", PAIRS),
        "sorted_values": _flat(f"{take_columns}({{x}}, {_VALUES})", PAIRS),
        "sorted_positions": _flat(f"{take_columns}({{x}}, {_POSITIONS}, output_dtype=pl.INT32)", PAIRS),
        **{each.op("take"): _flat(f"{take_columns}({{x}}, {_mask(each)})", VECTOR) for each in PATTERNS},
        "update_rows": _flat("pl.scatter_update({x}, -2, {z}, {y})", _SIXTEEN_BITS_AND_UP),
        "add_element": _flat("{tmp} = pl.read({y}, {offsets})\npl.add({x}, {tmp})", FP32 | INT),
        "add_listed": _flat(
            "{tmp} = pl.array.create({y_shape[1]}, pl.INT32)\n"
            "for {tmp}_at in pl.range({y_shape[1]}): {tmp}[{tmp}_at] = pl.read({y}, [0, {tmp}_at])\n"
            "{tmp}_number = {tmp}[{offset[0]}]\n"
            "pl.add({x}, {tmp}_number)",
            INT,
        ),
        "copy_element": _flat("{tmp} = pl.read({y}, {offsets})\npl.write({x}, {offsets}, {tmp})\n{x}", VECTOR),
    }


def _searches(set_up: str, call: str) -> dict[str, Row]:
    """`call` gives each row's matches, of which only the first ones are written, and their number."""
    whole_call = call + ', cmp_mode="gt", out_cols={x_shape[1]})'
    first_ones = "pl.slice({tmp}, {shape}, [0, 0])"
    return {
        "count_above": _flat(f"{set_up}{{tmp}}, {{out}} = {whole_call}", FP32),
        "first_above": _flat(f"{set_up}{{tmp}}, {{tmp}}_count = {whole_call}\n{first_ones}", FP32),
    }


def _row_by_row(create: str, place: str, flags: str) -> Row:
    lines = (
        f"{{out}} = {create}",
        f"for {{tmp}} in pl.range({{y_shape[1]}}): {{tmp}}_row = pl.cast(pl.read({{y}}, [0, {{tmp}}]), pl.INDEX); "
        f"{{out}} = pl.gather_row({{out}}, {{x}}, {place}, [{{tmp}}_row, 0], [1, {{x_shape[1]}}]{flags})",
    )
    return _flat("\n".join(lines), FLOATS)


def _paged(flags: str, dtypes: frozenset[DType]) -> Row:
    sizes = "block_size={offset[0]}, size={given_shape[1]}, max_indices={given_shape[0]}, col_off={offset[1]}"
    return _flat(f"pl.paged_gather({{x}}, {{y}}, {{z}}, {sizes}{flags})", dtypes)


TILE = {
    **_in_either_style("pl.tile.ci", "pl.tile.gather_mask"),
    **_searches(
        "{tmp}_work = pl.create_tile({x_shape}, dtype=pl.UINT8)\n", "pl.tile.gather_compare({x}, {s}, {tmp}_work"
    ),
    **{
        f"merge_{count}_lists": _flat(_MERGE_SCRATCH + f"pl.mrgsort({operands}, tmp={{tmp}})", PAIRS)
        for count, operands in _LISTS.items()
    },
    **{
        each.op("spread"): _flat(
            f"{{tmp}} = pl.tile.full({{shape}}, dtype={{dtype}}, value={{zero}})\n"
            f"pl.tile.scatter_mask({{tmp}}, {{x}}, {_mask(each)})",
            _SIXTEEN_BITS_AND_UP,
        )
        for each in _SPARSE
    },
    **{
        f"look_up_{entries}{suffix}": Row(
            f'pl.mgather({{x}}, {{y}}, coalesce="{mode}", gather_oob="{beyond}")', MOVABLE, tails=False
        )
        for entries, mode in (("rows", "row"), ("elements", "elem"))
        for suffix, beyond in _BEYOND.items()
    },
    "look_up_matrix": _flat("pl.mgather({x}, {y}, target_memory=pl.Mem.Mat)", FLOATS),
    "lower_triangle": _flat("pl.tri({diagonal}, {shape}, dtype={dtype})", VECTOR),
    "upper_triangle": _flat("pl.tri({diagonal}, {shape}, dtype={dtype}, upper=True)", VECTOR),
    "gather_flat": _flat("{tmp} = pl.create_tile({shape}, dtype=pl.INT32)\npl.tile.gather({x}, {y}, {tmp})", VECTOR),
    "scatter_flat": _flat("pl.tile.scatter({x}, {y}, {z})", _SIXTEEN_BITS_AND_UP),
    "gather_blocks": _flat(
        "{tmp} = pl.mul({y}, 32)\n{tmp}_bytes = pl.reinterpret_view({tmp}, pl.UINT32)\npl.gatherb({x}, {tmp}_bytes)",
        FP32 | INT,
    ),
    "extract": _flat("pl.tile.extract({x}, {offset[0]}, {offset[1]}, {shape}, target_memory=pl.Mem.Vec)", FLOATS),
    "fetch_row": _flat(
        "pl.gather_row({x}, {y}, [{offset[0]}, 0], [{offset[1]}, {offset[2]}], [1, {shape[1]}])", MOVABLE
    ),
    "read_clamped": _flat("pl.load({x}, {offsets}, {shape}, clamp=True)", MOVABLE),
    "read_uncached": _flat(
        "pl.system.cacheinvalid({x}, {shape}, {offsets})\npl.system.fence()\npl.load({x}, {offsets}, {shape})", MOVABLE
    ),
    "read_view": Row("{tmp} = pl.tensor.view({x}, {x_as_matrix})\npl.load({tmp}, {offsets}, {shape})", MOVABLE),
    "scatter_to_tensor": _flat("{out} = pl.mscatter({x}, {y}, {out})", VECTOR),
}

TENSOR = {
    **_in_either_style("pl.arange", "pl.gather"),
    **_searches("", "pl.gather({x}, kvalue={s}"),
    **{f"merge_{count}_lists": _flat(f"pl.mrgsort({operands})", PAIRS) for count, operands in _LISTS.items()},
    **{each.op("put"): _flat(f"pl.scatter({{y}}, {_mask(each)}, dst={{x}})", _SIXTEEN_BITS_AND_UP) for each in _SPARSE},
    **{
        f"gather_on_axis_{axis}": Row(f"pl.gather({{x}}, dim={axis}, index={{y}})", FP32 | INT, ranks=(3,))
        for axis in range(3)
    },
    "gather": _flat("pl.gather({x}, dim=-1, index={y})", VECTOR),
    "scatter": _flat("pl.tensor.scatter({x}, dim=-1, index={z}, src={y})", _SIXTEEN_BITS_AND_UP),
    "paged_gather": _paged(", space=pl.Mem.Vec", FLOATS | {DType.INT8}),
    "paged_gather_matrix": _paged("", FLOATS),
    "paged_gather_transposed": _paged(", is_trans=True, is_b_matrix=True", FLOATS),
    "fetch_matrix_by_rows": _row_by_row("pl.create_l1({shape}, {dtype})", "[{tmp}, 0]", ""),
    "fetch_matrix_by_columns": _row_by_row(
        "pl.create_l1({shape}, {dtype}, transpose=True)", "[0, {tmp}]", ", transpose=True"
    ),
    "read_page": Row("pl.slice({x}, {page_shape}, {offsets}, drop_dims={leading_axes})", MOVABLE, ranks=(3, 4)),
    "read_clamped": _flat("pl.slice({x}, {shape}, {offsets}, clamp=True)", MOVABLE),
    "read_padded": _flat("pl.fillpad_expand({x}, {shape}, pad_value=pl.PadValue.zero)", MOVABLE),
    "mark_in_tensor": Row(
        "{tmp} = pl.full({given_shape}, dtype=pl.FP32, value=-1.0)\n"
        "{out} = pl.assemble({out}, {tmp}, [0, 0])\n"
        "for {tmp}_row in pl.range({given_shape[0]}): "
        "pl.write({out}, [{tmp}_row, pl.cast(pl.read({x}, [{tmp}_row]), pl.INDEX)], 2.0)",
        INT,
        ranks=(1,),
    ),
    "broadcast_to_tensor": Row("{out} = pl.expand_clone({x}, {out})", MOVABLE, ranks=(3,)),
}


def _random(function: str) -> dict[str, Row]:
    text = f"{{tmp}} = {function}({{s}}, 0, 0, 0, 0, 0, {{shape}}, dtype=pl.INT32)\npl.shrs({{tmp}}, 24)"
    return {"random_bytes": _flat(text, INT)}


RANDOM_ON_TILES = _random("pl.tile.random")
RANDOM_ON_TENSORS = _random("pl.random")
"""Only a5 has the instruction."""
