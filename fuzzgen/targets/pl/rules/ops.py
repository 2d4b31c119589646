"""What pl or its assembler asks of an op's operands, beyond the op's type rule and its row."""

from collections.abc import Mapping
from itertools import dropwhile

from fuzzgen.ir.case import Kernel
from fuzzgen.ir.limits import StatementRule
from fuzzgen.ir.nodes import Apply, Statement
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import DType, Tile, Type, require
from fuzzgen.ir.walk import find
from fuzzgen.ops import FORMS
from fuzzgen.targets.pl.writing.spelling import TENSOR

# The pairs that the page on LegalizeTileCast lists neither as native nor as a chain.
_NO_CHAIN = {
    (DType.BF16, DType.INT64),
    (DType.FP16, DType.INT64),
    (DType.INT16, DType.INT64),
    (DType.INT8, DType.BF16),
    (DType.INT8, DType.INT64),
}
_NO_CHAIN_ON_A2A3 = {(DType.INT16, DType.INT32), (DType.INT8, DType.INT16), (DType.INT8, DType.INT32)}
_REINTERPRETING = frozenset(op for op, row in TENSOR.items() if "pl.reinterpret_view({x}" in row.text)


def _operands(node: Apply, scope: Scope) -> list[Tile]:
    """Returns also those that the op has just overwritten."""
    return [tile for name in node.args if isinstance(tile := scope.types[name], Tile)]


def _no_cast_between(pairs: set[tuple[DType, DType]]) -> StatementRule:
    def rule(statement: Statement, scope: Scope) -> None:
        if isinstance(statement, Apply) and FORMS[statement.op].family == "cast":
            (source,) = _operands(statement, scope)
            require((source.dtype, statement.dtype) not in pairs, "this back end has no chain of casts for the pair")

    return rule


def _assembles_whole_rows(statement: Statement, scope: Scope) -> None:
    """A copy into part of each row, or of the only column, is a `tmov` that PTO.cpp:7929 refuses."""
    if isinstance(statement, Apply) and statement.op in ("assemble", "stack"):
        first, second = _operands(statement, scope)
        require(first.shape[-1] == second.shape[-1] > 1, "this back end assembles only whole rows")


def _has_rows_to_move(statement: Statement, scope: Scope) -> None:
    """These rows name an instruction that takes only row-major tiles (PTO.cpp:6580 and 12163)."""
    if isinstance(statement, Apply) and statement.op in ("extract", "scatter_flat"):
        require(scope.tile(statement.name).shape[-1] > 1, "this op takes no single column")


def _counts_fill_whole_blocks(statement: Statement, scope: Scope) -> None:
    """A search always gives one count for each row, in a tile of one row. Its scratch has a byte per element."""
    if isinstance(statement, Apply) and FORMS[statement.op].family == "search":
        (source,) = _operands(statement, scope)
        require(source.shape[0] * DType.INT32.size % scope.limits.row_bytes == 0, "the counts are not aligned")
        has_own_scratch = scope.style == "function"
        require(not has_own_scratch or source.shape[1] % scope.limits.row_bytes == 0, "the scratch is not aligned")


def _assembles_one_band_of_rows(statement: Statement, scope: Scope) -> None:
    """FlattenTileNdTo2D merges the leading axes, and the part must then lie in one piece."""
    if isinstance(statement, Apply) and statement.op == "assemble":
        whole, part = _operands(statement, scope)
        leading = list(zip(part.shape[:-1], whole.shape[:-1], strict=True))
        after_the_first_span = list(dropwhile(lambda sides: sides[0] == 1, leading))[1:]
        require(all(side == full for side, full in after_the_first_span), "the part is not one band of rows")


def _indices_suit_the_data(statement: Statement, scope: Scope) -> None:
    """The docstrings of `pl.gather` and `pl.scatter` say which."""
    if isinstance(statement, Apply) and FORMS[statement.op].family in ("gather", "scatter"):
        data, *_, index = _operands(statement, scope)
        takes_any_width = FORMS[statement.op].family == "gather" and index.dtype is DType.INT32
        require(takes_any_width or index.dtype.size == data.dtype.size, "the indices are not as wide as the data")


def _gathers_by_32_bits(statement: Statement, scope: Scope) -> None:
    """Follows PTO.cpp:7505"""
    if isinstance(statement, Apply) and FORMS[statement.op].family == "gather":
        require(_operands(statement, scope)[-1].dtype is DType.INT32, "this back end gathers by INT32 indices")


def _reinterprets_only_packed_tensors(kernel: Kernel, _: Mapping[str, Type]) -> None:
    """A tensor-level transpose gives the DN layout, which `tensor.reinterpret_view` says that it does not take."""
    if kernel.style == "function":
        return
    transposed: set[str] = set()
    for node in find(kernel.body, Apply):
        reads_one = not transposed.isdisjoint(node.args)
        require(not reads_one or node.op not in _REINTERPRETING, "a transposed tensor is not reinterpreted")
        if node.op == "transpose" or (reads_one and FORMS[node.op].family in ("alias", "slice")):
            transposed.add(node.name)


def _marks_tensors_outside_blocks(kernel: Kernel, _: Mapping[str, Type]) -> None:
    """Elsewhere ConvertTensorToTileOps cannot join the fill and the scalar writes, and refuses to mix the two."""
    inner = (node for statement in kernel.body for block in statement.blocks for node in find(block, Apply))
    require(all(node.op != "mark_in_tensor" for node in inner), "a tensor is marked outside loops and branches")


def _gathers_blocks_of_whole_rows(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """The offsets of `pl.gatherb` count bytes of memory, where a slice of columns has gaps between its rows."""
    with_gaps: set[str] = set()
    for node in find(kernel.body, Apply):
        reads_one = not with_gaps.isdisjoint(node.args[:1])
        require(not reads_one or node.op != "gather_blocks", "blocks are gathered from whole rows")
        if _cuts_columns(node, types) or (reads_one and FORMS[node.op].family in ("alias", "slice")):
            with_gaps.add(node.name)


def _cuts_columns(node: Apply, types: Mapping[str, Type]) -> bool:
    return node.op == "slice" and isinstance(source := types[node.args[0]], Tile) and node.shape[-1] < source.shape[-1]


def slopes_have_their_own_memory(kernel: Kernel, _: Mapping[str, Type]) -> None:
    """On a2a3, the emitter of `tile.prelu` says that no two of its operands may overlap."""
    owners: dict[str, str] = {}
    for node in find(kernel.body, Apply):
        memories = [owners.get(name, name) for name in node.args]
        require(node.op != "prelu" or memories[0] != memories[1], "the slopes lie in the memory of the values")
        if FORMS[node.op].family in ("alias", "slice", "reshape"):
            owners[node.name] = memories[0]


OF_A_KERNEL = (_reinterprets_only_packed_tensors, _marks_tensors_outside_blocks, _gathers_blocks_of_whole_rows)
EVERYWHERE = (
    _no_cast_between(_NO_CHAIN),
    _assembles_one_band_of_rows,
    _indices_suit_the_data,
    _has_rows_to_move,
    _counts_fill_whole_blocks,
)
ON_A2A3 = (_assembles_whole_rows, _gathers_by_32_bits, _no_cast_between(_NO_CHAIN_ON_A2A3))
