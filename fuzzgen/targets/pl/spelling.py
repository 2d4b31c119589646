"""How pl writes each op, on tiles and on tensors. The dtypes are those that both the assembler and a2a3 take."""

from dataclasses import replace

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, INTEGERS, NUMBERS, STORABLE, DType
from fuzzgen.ops.casts import MODES
from fuzzgen.targets.pl.cube_spelling import CUBE_ON_TENSORS, CUBE_ON_TILES

FP32 = frozenset({DType.FP32})
INT = frozenset({DType.INT32})
REAL = FP32 | {DType.FP16}
WORDS = INT | {DType.INT16}
VECTOR = REAL | WORDS
MOVABLE = STORABLE - {DType.INT64}
"""Those that the vector unit copies."""
ANY = frozenset(DType)

_ARITHMETIC = {"add": VECTOR, "sub": VECTOR, "mul": VECTOR, "div": REAL, "max": VECTOR, "min": VECTOR}
_LONG = {"max": "maximum", "min": "minimum"}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SCRATCH = "{tmp} = pl.create_tile({x_shape}, dtype={dtype})\n"


def _flat(text: str, dtypes: frozenset[DType], tails: bool = True) -> Row:
    return Row(text, dtypes, ranks=(2,), tails=tails)


_SHARED = {
    **{_LONG.get(op, op): Row(f"pl.{_LONG.get(op, op)}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"{op}s": Row(f"pl.{_LONG.get(op, op)}({{x}}, {{s}})", on, runtime=True) for op, on in _ARITHMETIC.items()},
    **{f"row_{op}_by": _flat(f"pl.row_expand_{op}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"col_{op}_by": _flat(f"pl.col_expand_{op}({{x}}, {{y}})", on) for op, on in _ARITHMETIC.items()},
    **{f"part_{op}": _flat(f"pl.part_{op}({{x}}, {{y}})", VECTOR) for op in ("add", "mul", "max", "min")},
    **{op: Row(f"pl.{op}({{x}})", REAL) for op in ("abs", "exp", "log", "sqrt", "rsqrt", "recip")},
    **{op: Row(f"pl.{op}({{x}})", FP32) for op in ("sin", "cos")},
    **{f"col_{op}": _flat(f"pl.col_{op}({{x}})", VECTOR) for op in ("sum", "max", "min")},
    **{op: Row(f"pl.{op}({{x}}, {{y}})", WORDS) for op in ("shl", "shr")},
    **{op: Row(f"pl.{op}({{x}}, {{s}})", WORDS) for op in ("shls", "shrs")},
    **{f"narrow_{mode}": Row(f'pl.cast({{x}}, {{dtype}}, mode="{mode}")', FLOATS) for mode in MODES},
    **{f"to_int_{mode}": Row(f'pl.cast({{x}}, {{dtype}}, mode="{mode}")', FLOATS) for mode in MODES},
    "widen": Row("pl.cast({x}, {dtype})", STORABLE - FP32 - {DType.INT8}),
    "from_int": Row("pl.cast({x}, {dtype})", INTEGERS),
    "neg": Row("pl.neg({x})", VECTOR),
    "row_expand": _flat("pl.row_expand({x}, {y})", MOVABLE),
    "col_expand": _flat("pl.col_expand({x}, {y})", MOVABLE),
    "alias": Row("{x}", ANY),
    "slice": _flat("pl.slice({x}, {shape}, {offsets})", MOVABLE),
    "reshape": Row("pl.reshape({x}, {shape})", STORABLE),
    "transpose": _flat("pl.transpose({x}, {last_axes})", MOVABLE),
    "concat": _flat("pl.concat({x}, {y})", MOVABLE),
    "fillpad": _flat("pl.fillpad({x}, pad_value=pl.PadValue.zero)", MOVABLE),
    "maximum_padded": _flat("{tmp} = pl.fillpad({y}, pad_value=pl.PadValue.min)\npl.maximum({x}, {tmp})", REAL),
    "minimum_padded": _flat("{tmp} = pl.fillpad({y}, pad_value=pl.PadValue.max)\npl.minimum({x}, {tmp})", REAL),
    "trim": _flat("pl.set_validshape({x}, {valid_extents})", NUMBERS),
}


TILE = {
    **_SHARED,
    **{f"row_{op}": _flat(f"{_SCRATCH}pl.row_{op}({{x}}, {{tmp}})", VECTOR) for op in ("sum", "max", "min")},
    **{op: _flat(f"pl.tile.cmp({{x}}, {{y}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **{f"{op}s": _flat(f"pl.tile.cmps({{x}}, {{s}}, cmp_type={n})", REAL) for n, op in enumerate(_RELATIONS)},
    **CUBE_ON_TILES,
    "relu": Row("pl.relu({x})", REAL | INT),
    "lrelu": Row("pl.lrelu({x}, 0.25)", REAL),
    "select": _flat("{tmp} = pl.create_tile([1, 32], dtype=pl.UINT8)\npl.tile.sel({z}, {x}, {y}, {tmp})", NUMBERS),
    "assemble": _flat("pl.tile.assemble({x}, {y}, {offsets})", NUMBERS),
    "stack": _flat(
        "{tmp} = pl.create_tile({shape}, dtype={dtype})\n"
        "{tmp}_top = pl.tile.assemble({tmp}, {x}, [0, 0])\n"
        "pl.tile.assemble({tmp}_top, {y}, [{x_shape[0]}, 0])",
        NUMBERS,
    ),
    "full": _flat("pl.tile.full({shape}, dtype={dtype}, value={s})", NUMBERS),
    "gather_flat": _flat(
        "{tmp} = pl.create_tile({shape}, dtype=pl.INT32)\npl.tile.gather({x}, {y}, {tmp})", FP32 | INT
    ),
    "scatter_flat": _flat("pl.tile.scatter({x}, {y}, {z})", FP32 | INT),
}


TENSOR = {
    **_SHARED,
    # On tensors, their type rule gives a wholly valid result.
    **{op: replace(row, tails=False) for op, row in _SHARED.items() if op.startswith("part_")},
    **{f"row_{op}": _flat(f"pl.row_{op}({{x}})", VECTOR) for op in ("sum", "max", "min")},
    **CUBE_ON_TENSORS,
    "assemble": _flat("pl.assemble({x}, {y}, {offsets})", NUMBERS),
    "full": _flat("pl.full({shape}, dtype={dtype}, value={s})", NUMBERS),
    "gather": _flat("pl.gather({x}, dim=-1, index={y})", FP32 | INT),
    "scatter": _flat("pl.tensor.scatter({x}, dim=-1, index={z}, src={y})", FP32 | INT),
}

_BF16_ON_A5 = ("add", "minimum", "adds", "subs", "muls", "maxs", "mins", "neg")
_ONCE_WRITTEN_IN_BF16 = ("sub", "mul", "maximum")
"""The assembler refuses these, but stored cases have them."""


def on_a5(rows: dict[str, Row]) -> dict[str, Row]:
    """a5 also computes in BF16, and its logic instructions take 32-bit integers."""
    return {
        **rows,
        **{op: replace(rows[op], dtypes=VECTOR | FLOATS) for op in _BF16_ON_A5},
        **{op: replace(rows[op], stored_dtypes=FLOATS) for op in _ONCE_WRITTEN_IN_BF16},
        **{op: Row(f"pl.{op}_({{x}}, {{y}})", INT) for op in ("and", "or")},
        **{op: Row(f"pl.{op}({{x}}, {{s}})", INT) for op in ("ands", "ors")},
    }
