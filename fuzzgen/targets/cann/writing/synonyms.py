"""The other names that cann has for some ops, which the `synonyms` variant writes."""

from fuzzgen.ir.nodes import Apply
from fuzzgen.targets.cann.writing.spelling import ROWS
from fuzzgen.targets.writing.speller import Speller

_RENAMED = {"pypto.gt(": "pypto.greater(", "pypto.scatter(": "pypto.scatter_(", "pypto.index_add(": "pypto.index_add_("}
"""The last two overwrite their first operand, which the IR lets these ops do."""
_INDEX_PUT = "{out} = pypto.clone({x})\npypto.index_put_({out}, (pypto.reshape({z}, [{y_shape[0]}]),), {y})"
_FILLS = {0: "pypto.zeros({shape}, dtype={dtype})", 1: "pypto.ones({shape}, dtype={dtype})"}


def synonym(node: Apply, speller: Speller) -> str:
    """Returns the text for the op's row. It is the usual one if there is no other."""
    text = ROWS[node.op].text
    if node.op == "full" and isinstance(node.scalar, int | float) and node.scalar in _FILLS:
        return _FILLS[int(node.scalar)]
    if node.op == "update_rows":
        return _INDEX_PUT
    if node.op == "reshape":
        for axis, side in enumerate(node.shape):
            if side == 1 and node.shape[:axis] + node.shape[axis + 1 :] == speller.tile(node.args[0]).shape:
                return f"pypto.unsqueeze({{x}}, {axis})"
    for usual, other in _RENAMED.items():
        text = text.replace(usual, other)
    return text
