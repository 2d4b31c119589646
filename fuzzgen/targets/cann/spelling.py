"""How cann writes each op. The dtypes are those that its API pages list."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS, HALVES, NUMBERS, DType
from fuzzgen.ops.casts import MODES
from fuzzgen.ops.matrices import TRANSPOSES

FP32 = frozenset({DType.FP32})
INT = frozenset({DType.INT32})

_ARITHMETIC = {"add": NUMBERS, "sub": NUMBERS, "mul": NUMBERS, "div": FLOATS, "max": NUMBERS, "min": NUMBERS}
_LONG = {"max": "maximum", "min": "minimum"}
_UNARY = ("abs", "relu", "exp", "log", "sqrt", "rsqrt", "exp2", "expm1", "log2", "log10", "log1p")
_ROUNDING = ("floor", "ceil", "trunc", "round", "sign")
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def _row(text: str, dtypes: frozenset[DType], *, tails: bool = True, whole_rows: bool = False) -> Row:
    """The API pages give most ops two to four dimensions."""
    return Row(text, dtypes, ranks=(2, 3), tails=tails, whole_rows=whole_rows)


def _call(op: str, *operands: str) -> str:
    return f"pypto.{_LONG.get(op, op)}({', '.join(operands)})"


def _matmul(left: str, right: str, transposes: tuple[bool, bool]) -> str:
    flags = "".join(f", {side}_trans=True" for side, on in zip("ab", transposes, strict=True) if on)
    return f"pypto.matmul({left}, {right}, pypto.DT_FP32{flags})"


_PRODUCTS = {f"matmul{end}": _row(_matmul("{x}", "{y}", sides), FLOATS) for end, sides in TRANSPOSES.items()} | {
    f"matmul_acc{end}": _row(f"pypto.add({{x}}, {_matmul('{y}', '{z}', sides)})", FP32)
    for end, sides in TRANSPOSES.items()
}

ROWS = {
    **{_LONG.get(op, op): _row(_call(op, "{x}", "{y}"), on) for op, on in _ARITHMETIC.items()},
    **{f"{op}s": _row(_call(op, "{x}", "{s}"), on) for op, on in _ARITHMETIC.items()},
    **{
        f"{axis}_{op}_by": _row(_call(op, "{x}", "{y}"), on)
        for op, on in _ARITHMETIC.items()
        for axis in ("row", "col")
    },
    **{op: _row(_call(op, "{x}"), FLOATS) for op in _UNARY + _ROUNDING},
    **{op: _row(_call(op, "{x}"), FP32) for op in ("sin", "cos", "sigmoid")},
    **{op: _row(_call(op, "{x}", "{y}"), FLOATS) for op in _RELATIONS},
    **{f"{op}s": _row(_call(op, "{x}", "{s}"), FLOATS) for op in _RELATIONS},
    **{
        f"{axis}_{op}": _row(f"pypto.{name}({{x}}, {dim}, keepdim=True)", on)
        for axis, dim in (("row", -1), ("col", -2))
        for op, name, on in (("sum", "sum", FP32), ("max", "amax", FLOATS), ("min", "amin", FLOATS))
    },
    **{
        f"{axis}_expand": _row("pypto.expand_clone({y}, {shape}, valid_shape={valid})", NUMBERS)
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
    **_PRODUCTS,
    "batch_matmul": _PRODUCTS["matmul"],
    "batch_matmul_acc": _PRODUCTS["matmul_acc"],
    "to_vector": _row("{x}", FP32),
    "to_matrix": _row("{x}", FLOATS),
    "widen": Row("pypto.cast({x}, {dtype})", HALVES | INT),
    "neg": _row("pypto.neg({x})", NUMBERS),
    "recip": _row("pypto.reciprocal({x})", FLOATS),
    "clip": _row("pypto.clip({x}, -1.0, 2.0)", FLOATS),
    "lrelu": _row("pypto.lrelu({x}, 0.25)", FLOATS),
    "cube": _row("pypto.pow({x}, 3)", FP32),
    "hypot": _row("pypto.hypot({x}, {y})", FLOATS),
    "clone": Row("pypto.clone({x})", NUMBERS),
    "softmax": _row("pypto.softmax({x}, -1)", FP32),
    "cumsum": _row("pypto.cumsum({x}, -1)", FLOATS, tails=False),
    "select": _row("pypto.where({z}, {x}, {y})", FLOATS),
    "alias": Row("{x}", frozenset(DType)),
    "slice": Row("pypto.view({x}, {shape}, {offsets})", NUMBERS),
    "reshape": Row("pypto.reshape({x}, {shape})", NUMBERS),
    "transpose": _row("pypto.transpose({x}, {last_axes})", NUMBERS),
    "concat": _row("pypto.concat([{x}, {y}], 1)", NUMBERS),
    "stack": _row(
        "{out} = pypto.tensor({shape}, {dtype})\n"
        "pypto.assemble({x}, [0, 0], {out})\n"
        "pypto.assemble({y}, [{x_shape[0]}, 0], {out})",
        NUMBERS,
    ),
    "fillpad": Row('pypto.fillpad({x}, "constant", 0.0)', FLOATS, ranks=(2,)),
    "trim": Row("pypto.view({x}, {shape}, {origin}, valid_shape={valid})", NUMBERS),
    # It also takes a runtime scalar, but the interpreter fills in zeros for one.
    "full": Row("pypto.full({shape}, {s}, {dtype})", NUMBERS),
    "gather": _row("pypto.gather({x}, -1, {y})", NUMBERS, whole_rows=True),
    "scatter": _row("pypto.scatter({x}, -1, {z}, {y})", FLOATS, whole_rows=True),
}
