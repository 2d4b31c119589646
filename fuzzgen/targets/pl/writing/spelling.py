"""How pl writes each op, on tiles and on tensors. The dtypes are those that both the assembler and a2a3 take."""

from dataclasses import replace

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, INTEGERS, NUMBERS, STORABLE, DType
from fuzzgen.ops import OPS
from fuzzgen.ops.casts import MODES
from fuzzgen.ops.record import Trait
from fuzzgen.targets.pl.writing import indexed_spelling
from fuzzgen.targets.pl.writing.cube_spelling import CUBE_ON_TENSORS, CUBE_ON_TILES
from fuzzgen.targets.pl.writing.dtypes import ANY, FP32, INT, INT16, MOVABLE, REAL, VECTOR, WORDS

_ARITHMETIC = {"add": VECTOR, "sub": VECTOR, "mul": VECTOR, "div": REAL, "max": VECTOR, "min": VECTOR}
_LONG = {"max": "maximum", "min": "minimum"}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SCRATCH = "{tmp} = pl.create_tile({x_shape}, dtype={x_dtype})\n"
_SELECT_SCRATCH = "{tmp} = pl.create_tile([1, 32], dtype=pl.UINT8)\n"
_REDUCTIONS = {"sum": VECTOR, "max": VECTOR, "min": VECTOR, "prod": REAL}
_POSITIONS = ("row_argmax", "row_argmin", "col_argmax", "col_argmin")


def _flat(text: str, dtypes: frozenset[DType], tails: bool = True) -> Row:
    return Row(text, dtypes, ranks=(2,), tails=tails)


def _on_rows(text: str, dtypes: frozenset[DType]) -> Row:
    """The compiler merges all axes but the last, which leaves each row as it is."""
    return Row(text, dtypes, ranks=(2, 3, 4))


_SHARED = {
    **{_LONG.get(op, op): Row(f"pl.{_LONG.get(op, op)}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"{op}s": Row(f"pl.{_LONG.get(op, op)}({{x}}, {{s}})", on, runtime=True) for op, on in _ARITHMETIC.items()},
    **{f"row_{op}_by": _on_rows(f"pl.row_expand_{op}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"col_{op}_by": _flat(f"pl.col_expand_{op}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"part_{op}": _flat(f"pl.part_{op}({{x}}, {{y}})", VECTOR) for op in ("add", "mul", "max", "min")},
    **{op: Row(f"pl.{op}({{x}})", REAL) for op in ("abs", "exp", "log", "sqrt", "rsqrt", "recip")},
    **{op: Row(f"pl.{op}({{x}})", FP32) for op in ("sin", "cos")},
    **{f"col_{op}": _flat(f"pl.col_{op}({{x}})", on) for op, on in _REDUCTIONS.items()},
    **{f"{axis}_expdif_by": _flat(f"pl.{axis}_expand_expdif({{x}}, {{y}})", REAL) for axis in ("row", "col")},
    **{f"precise_{op}": Row(f"pl.{op}({{x}}, high_precision=True)", REAL) for op in ("log", "recip")},
    **{op: Row(f"pl.{op}_({{x}}, {{y}})", WORDS) for op in ("and", "or")},
    **{op: Row(f"pl.{op}({{x}}, {{s}})", INT16) for op in ("ands", "ors")},
    **{op: Row(f"pl.{op}({{x}}, {{y}})", WORDS) for op in ("shl", "shr")},
    **{op: Row(f"pl.{op}({{x}}, {{s}})", WORDS) for op in ("shls", "shrs")},
    **{f"narrow_{mode}": Row(f'pl.cast({{x}}, {{dtype}}, mode="{mode}")', FLOATS) for mode in MODES},
    **{f"to_int_{mode}": Row(f'pl.cast({{x}}, {{dtype}}, mode="{mode}")', FLOATS) for mode in MODES},
    "widen": Row("pl.cast({x}, {dtype})", STORABLE - FP32 - {DType.INT8}),
    "from_int": Row("pl.cast({x}, {dtype})", INTEGERS),
    "precise_div": Row("pl.div({x}, {y}, high_precision=True)", REAL),
    "fmod": Row("pl.fmod({x}, {y})", FP32),
    "fmods": Row("pl.fmods({x}, {s})", FP32),
    "not": Row("pl.not_({x})", INT16),
    "split_words": _flat("pl.reinterpret_view({x}, {dtype})", INT),
    "split_halfwords": _flat("pl.reinterpret_view({x}, {dtype}, shape={shape})", INT16),
    "join_bytes": _flat("pl.reinterpret_view({x}, {dtype})", frozenset({DType.INT8})),
    "clear_low_bits": _flat(
        "{tmp} = pl.reinterpret_view({x}, pl.INT32)\n"
        "{tmp}_high = pl.shrs({tmp}, 16)\n"
        "{tmp}_cleared = pl.shls({tmp}_high, 16)\n"
        "pl.reinterpret_view({tmp}_cleared, pl.FP32)",
        FP32,
        tails=False,
    ),
    "fillpad_larger": _flat("pl.fillpad_expand({x}, {shape}, pad_value=pl.PadValue.zero)", MOVABLE),
    "neg": Row("pl.neg({x})", VECTOR),
    "row_expand": _on_rows("pl.row_expand({x}, {y})", MOVABLE),
    "col_expand": _flat("pl.col_expand({x}, {y})", MOVABLE),
    "alias": Row("{x}", ANY),
    "slice": _flat("pl.slice({x}, {shape}, {offsets})", MOVABLE),
    "slice_of_tail": _flat("pl.slice({x}, {shape}, {offsets})", MOVABLE),
    "reshape": Row("pl.reshape({x}, {shape})", STORABLE),
    "transpose": _on_rows("pl.transpose({x}, {last_axes})", MOVABLE),
    "concat": _flat("pl.concat({x}, {y})", MOVABLE),
    "fillpad": _flat("pl.fillpad({x}, pad_value=pl.PadValue.zero)", MOVABLE),
    "maximum_padded": _flat("{tmp} = pl.fillpad({y}, pad_value=pl.PadValue.min)\npl.maximum({x}, {tmp})", REAL),
    "minimum_padded": _flat("{tmp} = pl.fillpad({y}, pad_value=pl.PadValue.max)\npl.minimum({x}, {tmp})", REAL),
    "trim": _flat("pl.set_validshape({x}, {valid_extents})", NUMBERS),
}


TILE = {
    **_SHARED,
    **indexed_spelling.TILE,
    **{f"row_{op}": _on_rows(f"{_SCRATCH}pl.row_{op}({{x}}, {{tmp}})", on) for op, on in _REDUCTIONS.items()},
    **{op: _flat(f"{_SCRATCH}pl.{op}({{x}}, {{tmp}})", REAL) for op in _POSITIONS},
    **{op: _flat(f"pl.tile.cmp({{x}}, {{y}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **{f"{op}s": _flat(f"pl.tile.cmps({{x}}, {{s}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **CUBE_ON_TILES,
    "relu": Row("pl.relu({x})", REAL | INT),
    "lrelu": Row("pl.lrelu({x}, 0.25)", REAL),
    "prelu": _flat(
        "{tmp} = pl.create_tile([{shape[0]} + 1, 32], dtype=pl.UINT8)\npl.prelu({x}, {y}, {tmp})", REAL, tails=False
    ),
    "precise_rsqrt": _flat(_SCRATCH + "pl.tile.rsqrt({x}, tmp={tmp})", REAL),
    "rem": _flat(_SCRATCH + "pl.rem({x}, {y}, {tmp})", FP32 | INT),
    "rems": _flat(_SCRATCH + "pl.rems({x}, {s}, {tmp})", FP32 | INT),
    "xor": _flat(_SCRATCH + "pl.xor({x}, {y}, {tmp})", WORDS),
    "xors": _flat(_SCRATCH + "pl.xors({x}, {s}, {tmp})", INT16),
    "col_sum_by_halves": _flat(_SCRATCH + "pl.col_sum({x}, {tmp})", VECTOR),
    "row_add_with_scratch": _flat(_SCRATCH + "pl.row_expand_add({x}, {y}, tmp={tmp})", VECTOR),
    "fillpad_in_place": _flat("pl.tile.fillpad_inplace({x}, pad_value=pl.PadValue.zero)", MOVABLE),
    "select": _flat(_SELECT_SCRATCH + "pl.tile.sel({z}, {x}, {y}, {tmp})", NUMBERS),
    "selects": _flat(_SELECT_SCRATCH + "pl.sels({y}, {x}, {tmp}, {s})", REAL),
    "assemble": _on_rows("pl.tile.assemble({x}, {y}, {offsets})", MOVABLE),
    "stack": _flat(
        "{tmp} = pl.create_tile({shape}, dtype={dtype})\n"
        "{tmp}_top = pl.tile.assemble({tmp}, {x}, [0, 0])\n"
        "pl.tile.assemble({tmp}_top, {y}, [{x_shape[0]}, 0])",
        NUMBERS,
    ),
    "full": _on_rows("pl.tile.full({shape}, dtype={dtype}, value={s})", NUMBERS | INT16),
}


TENSOR = {
    **_SHARED,
    # On tensors, their type rule gives a wholly valid result.
    **{op: replace(row, tails=False) for op, row in _SHARED.items() if OPS[op].trait is Trait.PARTIAL},
    **indexed_spelling.TENSOR,
    **{f"row_{op}": _on_rows(f"pl.row_{op}({{x}})", on) for op, on in _REDUCTIONS.items()},
    **{op: _flat(f"pl.{op}({{x}})", REAL) for op in _POSITIONS},
    **{f"is_{op}": _flat(f"pl.cmp({{x}}, {{y}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **{f"is_{op}s": _flat(f"pl.cmp({{x}}, {{s}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **{
        f"{axis}_{op}_implied": _flat(f"pl.{op}({{x}}, {{y}})", REAL)
        for op in ("add", "sub", "mul", "div")
        for axis in ("row", "col")
    },
    "row_sub_from_implied": _flat("pl.sub({y}, {x})", REAL),
    "div_by_fp16": _flat("pl.div({x}, {y})", FP32),
    "precise_rsqrt": Row("pl.rsqrt({x}, high_precision=True)", REAL),
    "xor": Row("pl.xor({x}, {y})", WORDS),
    "xors": Row("pl.xors({x}, {s})", INT16),
    **CUBE_ON_TENSORS,
    "assemble": _on_rows("pl.assemble({x}, {y}, {offsets})", MOVABLE),
    "full": _on_rows("pl.full({shape}, dtype={dtype}, value={s})", NUMBERS | INT16),
}

_BF16_ON_A5 = ("add", "minimum", "adds", "subs", "muls", "maxs", "mins", "neg")


def on_a5(rows: dict[str, Row]) -> dict[str, Row]:
    """a5 also computes in BF16, and its logic instructions with a scalar take 32-bit integers."""
    return {
        **rows,
        **{op: replace(rows[op], dtypes=VECTOR | FLOATS) for op in _BF16_ON_A5},
        **{op: replace(rows[op], dtypes=WORDS) for op in ("ands", "ors", "xors")},
    }
