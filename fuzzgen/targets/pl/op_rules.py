"""What pl or its assembler asks of an op's operands, beyond the op's type rule and its row."""

from fuzzgen.ir.limits import StatementRule
from fuzzgen.ir.nodes import Apply, Statement
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Tile, require
from fuzzgen.ops import FORMS

# The pairs that the page on LegalizeTileCast lists neither as native nor as a chain.
_NO_CHAIN = {
    (DType.BF16, DType.INT64),
    (DType.FP16, DType.INT64),
    (DType.INT16, DType.INT64),
    (DType.INT8, DType.BF16),
    (DType.INT8, DType.INT64),
}
_NO_CHAIN_ON_A2A3 = {(DType.INT16, DType.INT32), (DType.INT8, DType.INT16), (DType.INT8, DType.INT32)}


def _operands(node: Apply, scope: Scope) -> list[Tile]:
    """Also those that the op has just overwritten."""
    return [tile for name in node.args if isinstance(tile := scope.types[name], Tile)]


def _no_cast_between(pairs: set[tuple[DType, DType]]) -> StatementRule:
    def rule(statement: Statement, scope: Scope) -> None:
        if isinstance(statement, Apply) and FORMS[statement.op].family == "cast":
            (source,) = _operands(statement, scope)
            require((source.dtype, statement.dtype) not in pairs, "this back end has no chain of casts for the pair")

    return rule


def _assembles_whole_rows(statement: Statement, scope: Scope) -> None:
    """The copy into some of the columns is a `tmov` between two shapes, which PTO.cpp:7929 refuses."""
    if isinstance(statement, Apply) and statement.op == "assemble" and not scope.stored:
        whole, part = _operands(statement, scope)
        require(whole.shape[-1] == part.shape[-1], "this back end assembles only whole rows")


EVERYWHERE = (_no_cast_between(_NO_CHAIN),)
ON_A2A3 = (_assembles_whole_rows, _no_cast_between(_NO_CHAIN_ON_A2A3))
