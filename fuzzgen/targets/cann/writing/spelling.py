"""How cann writes each op. The dtypes are those that its API pages list."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, INTEGERS, STORABLE, DType
from fuzzgen.ops.casts import MODES
from fuzzgen.targets.cann.writing.cube_spelling import CUBE_ROWS
from fuzzgen.targets.cann.writing.indexed_spelling import INDEXED_ROWS
from fuzzgen.targets.cann.writing.spelling_helpers import FP32, INT16, INT32, MASK, NUMBERS, row

UNROLL_LIST = (2, 1)
"""An unrolled loop is compiled once with each of these numbers of copies of its body."""
_ARITHMETIC = {"add": NUMBERS, "sub": NUMBERS, "mul": NUMBERS, "div": FLOATS, "max": NUMBERS, "min": NUMBERS}
_LONG = {"max": "maximum", "min": "minimum"}
_UNARY = ("abs", "relu", "exp", "log", "sqrt", "rsqrt", "exp2", "expm1", "log2", "log10", "log1p")
_ROUNDING = ("floor", "ceil", "trunc", "round", "sign")
_BITWISE = {"and": "and", "or": "or", "xor": "xor", "shl": "left_shift", "shr": "right_shift"}
_REMAINDERS = {"fmod": ("fmod", FLOATS), "rem": ("remainder", NUMBERS)}
_OTHER_OPERANDS = {"": "{y}", "s": "{s}"}
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def _call(op: str, *operands: str) -> str:
    return f"pypto.{_LONG.get(op, op)}({', '.join(operands)})"


ROWS = {
    **{_LONG.get(op, op): row(_call(op, "{x}", "{y}"), on) for op, on in _ARITHMETIC.items()},
    **{f"{op}s": row(_call(op, "{x}", "{s}"), on) for op, on in _ARITHMETIC.items()},
    **{
        f"{axis}_{op}_by": row(_call(op, "{x}", "{y}"), on) for op, on in _ARITHMETIC.items() for axis in ("row", "col")
    },
    **{op: row(_call(op, "{x}"), FLOATS) for op in _UNARY + _ROUNDING},
    **{op: row(_call(op, "{x}"), FP32) for op in ("sin", "cos", "sigmoid")},
    **{op: row(_call(op, "{x}", "{y}"), FLOATS) for op in _RELATIONS},
    **{f"{op}s": row(_call(op, "{x}", "{s}"), FLOATS) for op in _RELATIONS},
    **{
        f"{axis}_{op}": row(f"pypto.{name}({{x}}, {dim}, keepdim=True)", on)
        for axis, dim in (("row", -1), ("col", -2))
        for op, name, on in (
            ("sum", "sum", FP32),
            ("prod", "prod", FP32),
            ("max", "amax", FLOATS),
            ("min", "amin", FLOATS),
        )
    },
    **{
        f"{axis}_expand": row("pypto.expand_clone({y}, {shape}, valid_shape={valid})", NUMBERS)
        for axis in ("row", "col")
    },
    **{
        f"narrow_{mode}": Row(f"pypto.cast({{x}}, {{dtype}}, pypto.CastMode.CAST_{mode.upper()})", FP32)
        for mode in MODES
    },
    **{
        f"to_int_{mode}": Row(f"pypto.cast({{x}}, {{dtype}}, pypto.CastMode.CAST_{mode.upper()})", FLOATS)
        for mode in MODES
    },
    **{
        op + ending: row(_call(f"bitwise_{name}", "{x}", other), INT16)
        for op, name in _BITWISE.items()
        for ending, other in _OTHER_OPERANDS.items()
    },
    **{
        op + ending: row(_call(name, "{x}", other), on)
        for op, (name, on) in _REMAINDERS.items()
        for ending, other in _OTHER_OPERANDS.items()
    },
    **{f"{axis}_expdif_by": row("pypto.expand_exp_dif({x}, {y})", FLOATS - {DType.BF16}) for axis in ("row", "col")},
    **CUBE_ROWS,
    **INDEXED_ROWS,
    "not": row("pypto.bitwise_not({x})", INT16),
    "col_prelu_by": Row("pypto.prelu({x}, pypto.reshape({y}, [{columns}]))", FLOATS, ranks=(2,), tails=False),
    "arange": row("pypto.reshape(pypto.arange({s}, {s} + {columns}), {shape})", INT32),
    "arange_down": row("pypto.reshape(pypto.arange({s}, {s} - {columns}, -1), {shape})", INT32),
    "lower_triangle": row("pypto.tril(pypto.ones({shape}, dtype={dtype}), {offset[0]})", NUMBERS),
    "upper_triangle": row("pypto.triu(pypto.ones({shape}, dtype={dtype}), {offset[0]})", NUMBERS),
    "selects": row("pypto.where({y}, {x}, pypto.Element({dtype}, {s}))", FLOATS),
    "fillpad_larger": row("pypto.pad({x}, {padding})", FLOATS, tails=False),
    "read_page": Row("pypto.reshape(pypto.view({x}, {page_shape}, {offsets}), {shape})", STORABLE),
    "read_clamped": Row("pypto.view({x}, {shape}, {offsets}, valid_shape={valid})", STORABLE),
    "widen": Row("pypto.cast({x}, {dtype})", STORABLE),
    "from_int": Row("pypto.cast({x}, {dtype})", INTEGERS),
    "neg": row("pypto.neg({x})", NUMBERS),
    "recip": row("pypto.reciprocal({x})", FLOATS),
    "clip": row("pypto.clip({x}, -1.0, 2.0)", FLOATS),
    "lrelu": row("pypto.lrelu({x}, 0.25)", FLOATS),
    "cube": row("pypto.pow({x}, 3)", FP32),
    "hypot": row("pypto.hypot({x}, {y})", FLOATS),
    "cbrt": row("pypto.cbrt({x})", FLOATS),
    "pow": row("pypto.pow({x}, {y})", FLOATS),
    "copysign": row("pypto.copysign({x}, {y})", FLOATS),
    "gcd": row("pypto.gcd({x}, {y})", INT16 | INT32),
    "ceil_div": row("pypto.ceil_div({x}, {y})", INT32),
    "rms_norm": row("pypto.rms_norm({x})", FLOATS, tails=False),
    "row_var": row("pypto.var({x}, -1, keepdim=True)", FLOATS, tails=False),
    "col_var": row("pypto.var({x}, -2, correction=0, keepdim=True)", FLOATS, tails=False),
    "signbit": row("pypto.signbit({x})", FLOATS),
    "has_finite_log": row("pypto.isfinite(pypto.log({x}))", FLOATS),
    "mask_and": row("pypto.logical_and({x}, {y})", MASK),
    "mask_not": row("pypto.logical_not({x})", MASK),
    **{op: row(_call(op, "{x}", "{offset_arguments}"), NUMBERS) for op in ("tril", "triu")},
    "clone": Row("pypto.clone({x})", STORABLE),
    "softmax": row("pypto.softmax({x}, -1)", FP32),
    "cumsum": row("pypto.cumsum({x}, -1)", FLOATS, tails=False),
    "select": row("pypto.where({z}, {x}, {y})", FLOATS),
    "alias": Row("{x}", frozenset(DType)),
    "slice": Row("pypto.view({x}, {shape}, {offsets})", STORABLE),
    "reshape": Row("pypto.reshape({x}, {shape})", STORABLE),
    "transpose": row("pypto.transpose({x}, {last_axes})", NUMBERS),
    "concat": row("pypto.concat([{x}, {y}], 1)", NUMBERS),
    "stack": row(
        "{out} = pypto.tensor({shape}, {dtype})\n"
        "pypto.assemble({x}, [0, 0], {out})\n"
        "pypto.assemble({y}, [{x_shape[0]}, 0], {out})",
        NUMBERS,
    ),
    "side_by_side": row(
        "{out} = pypto.tensor({shape}, {dtype})\n"
        "pypto.assemble({x}, [0, 0], {out})\n"
        "pypto.assemble({y}, [0, {x_shape[1]}], {out})",
        NUMBERS,
    ),
    "fillpad": Row('pypto.fillpad({x}, "constant", 0.0)', FLOATS, ranks=(2,)),
    "trim": Row("pypto.view({x}, {shape}, {origin}, valid_shape={valid})", STORABLE),
    # It also takes a runtime scalar, but the interpreter fills in zeros for one.
    "full": Row("pypto.full({shape}, {s}, {dtype})", NUMBERS),
}
