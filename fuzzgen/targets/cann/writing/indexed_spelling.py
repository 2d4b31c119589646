"""How cann writes the ops that move elements by indices or by a pattern, and those that sort."""

from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import FLOATS
from fuzzgen.ops.patterns import Pattern
from fuzzgen.targets.cann.writing.spelling_helpers import FP32, INT32, NUMBERS, row

_ENDS = {"largest": True, "smallest": False}
_PATTERN_MODES = {
    Pattern(0, 2): 1,
    Pattern(1, 2): 2,
    Pattern(0, 4): 3,
    Pattern(1, 4): 4,
    Pattern(2, 4): 5,
    Pattern(3, 4): 6,
    Pattern(0, 1): 7,
}

INDEXED_ROWS = {
    "gather": row("pypto.gather({x}, -1, {y})", NUMBERS, whole_rows=True),
    **{f"gather_on_axis_{axis}": row(f"pypto.gather({{x}}, {axis}, {{y}})", NUMBERS) for axis in range(3)},
    "scatter": row("pypto.scatter({x}, -1, {z}, {y})", FLOATS, whole_rows=True),
    # It writes through a view, into the tensor.
    "update_rows": row("pypto.scatter_update(pypto.clone({x}), -2, {z}, {y})", NUMBERS, whole_rows=True),
    "look_up_rows": row("pypto.index_select({x}, 0, pypto.reshape({y}, [{shape[0]}]))", NUMBERS),
    "take_rows": row("pypto.index_select({x}, 0, {y})", NUMBERS),
    "take_columns": row("pypto.index_select({x}, 1, {y})", NUMBERS),
    "add_to_rows": row("pypto.index_add({x}, 0, {z}, {y})", NUMBERS),
    "add_to_columns": row("pypto.index_add({x}, 1, {z}, {y})", NUMBERS, whole_rows=True),
    "one_hot": Row("pypto.cast(pypto.one_hot({x}, {columns}), pypto.DT_FP32)", INT32, ranks=(1,), whole_rows=True),
    **{each.op("take"): row(f"pypto.gathermask({{x}}, {mode})", NUMBERS) for each, mode in _PATTERN_MODES.items()},
    **{
        f"{end}_{part}": row(f"pypto.topk({{x}}, {{columns}}, -1, {largest})[{position}]", FP32)
        for end, largest in _ENDS.items()
        for position, part in enumerate(("values", "positions"))
    },
    **{f"argsort_{end}": row(f"pypto.argsort({{x}}, -1, {largest})", FP32) for end, largest in _ENDS.items()},
}
