"""What the cann wheel allows. It cuts values into tiles itself, so no size of on-chip memory limits a program."""

from collections.abc import Mapping

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.limits import KernelLimits, Limits
from fuzzgen.ir.nodes import Apply, Block, Call, If, Load, Loop, Read, Retile, Rows, Statement, Store, View
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.types import HALVES, DType, Tile, Type, require
from fuzzgen.ir.walk import find, tensors_read, tensors_written
from fuzzgen.ops import OPS
from fuzzgen.ops.record import Trait
from fuzzgen.targets.cann.writing.spelling import ROWS, UNROLL_LIST
from fuzzgen.targets.cann.writing.tilings import TILE_ELEMENTS

_CASTS = {
    DType.FP32: HALVES | {DType.INT16, DType.INT32, DType.INT64},
    DType.FP16: {DType.FP32, DType.INT8, DType.INT16, DType.INT32},
    DType.BF16: {DType.FP32, DType.INT32},
    DType.INT8: {DType.FP16},
    DType.INT16: {DType.FP32, DType.FP16},
    DType.INT32: {DType.FP32, DType.INT16, DType.INT64},
    DType.INT64: {DType.FP32, DType.INT32},
}
"""The pairs that the API page of `cast` lists."""
_MOST_ROWS_ADDED = TILE_ELEMENTS // 16
_MOST_GRAPHS = 128


def _tiling_is_usable(statement: Statement, _: Scope) -> None:
    if isinstance(statement, Retile):
        require(0 < statement.rows <= 128 and statement.columns in range(8, 513, 8), "an unusable tiling")


def _op_takes_these_operands(node: Statement, scope: Scope) -> None:
    if not isinstance(node, Apply):
        return
    # The op may have overwritten its first operand, which is then out of scope.
    tiles = [tile for name in node.args if isinstance(tile := scope.types[name], Tile)]
    if scope.forms[node.op].family == "cast":
        require(node.dtype in _CASTS[tiles[0].dtype], "this target has no such cast")
    if scope.forms[node.op].family in ("matmul", "matmul_acc"):
        require(len({len(tile.shape) for tile in tiles}) == 1, "the operands of a matmul have one rank")
    if node.op in ("gather", "scatter"):
        require(tiles[-1].dtype is DType.INT32, "these indices are INT32")
    if node.op == "has_finite_log":
        require(tiles[0].shape[-1] % 32 == 0, "isfinite takes rows of a multiple of 32 elements")
    if node.op == "update_rows":
        require(tiles[0].shape[-1] * tiles[0].dtype.size % 32 == 0, "scatter_update takes rows of whole 32-byte blocks")
    if node.op == "add_to_rows":
        require(max(tile.shape[0] for tile in tiles) <= _MOST_ROWS_ADDED, "the rows of index_add do not fit on chip")
    if ROWS[node.op].whole_rows or scope.forms[node.op].family == "sort" or OPS[node.op].trait is Trait.COUNTS:
        widest = max(*(tile.shape[-1] for tile in tiles), *node.shape[-1:], 0)
        require(widest <= TILE_ELEMENTS, "a whole row does not fit on chip")


def _view_is_a_window(statement: Statement, _: Scope) -> None:
    if isinstance(statement, View):
        is_plain = statement.kind in ("slice", "staged") and statement.valid_columns is None
        require(is_plain, "this target's entry takes only windows of tensors")


def _updates_only_whole_tensors(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """One graph may not both view and assemble a tensor."""
    updated = tensors_read(kernel.body) & tensors_written(kernel.body)
    for tensor in (tensor for tensor in kernel.tensors if tensor.name in updated):
        values = [load.name for load in find(kernel.body, Load) if load.tensor == tensor.name]
        values += [store.value for store in find(kernel.body, Store) if store.tensor == tensor.name]
        for tile in (types[name] for name in values):
            whole = isinstance(tile, Tile) and tile.extent == tensor.shape and tensor.is_static
            require(whole, "this target updates a tensor only as a whole")


def _graphs(block: Block) -> tuple[int, int]:
    """Returns the paths through the block, and the graphs that its loops become on one of them."""
    paths, graphs = 1, 0
    for statement in block:
        inner = [_graphs(each) for each in statement.blocks]
        if isinstance(statement, Loop):
            ((body_paths, body_graphs),) = inner
            copies = UNROLL_LIST if statement.kind == "unroll" else (1,)
            graphs += sum(body_paths**count * (1 + count * body_graphs) for count in copies)
        elif inner:
            paths *= sum(each for each, _ in inner)
            graphs += max(each for _, each in inner)
    return paths, graphs


def _compiles_in_time(kernel: Kernel, _: Mapping[str, Type]) -> None:
    """Each path through a loop's body is compiled apart, so a few branches can look like a hang."""
    paths, graphs = _graphs(kernel.body)
    require(paths * (1 + graphs) <= _MOST_GRAPHS, f"its branches and loops make over {_MOST_GRAPHS} graphs")


def _has_no_task_options(case: Case) -> None:
    for call in find(case.main, Call):
        require(call == Call(call.kernel, call.tensors, call.scalars), "this target only calls kernels")
    require(not any(kernel.windowize for kernel in case.kernels), "this target has no windows")
    require(
        all(not each.untracked and each.initial_value is None for each in case.tensors),
        "this target only creates tensors",
    )


def _no_write_after_read(case: Case) -> None:
    """Its documents do not say that a task waits for earlier readers, not even through a third task."""
    only_read: set[str] = set()
    for call in find(case.main, Call):
        read, written = tensor_traffic(case, (call,))
        require(only_read.isdisjoint(written), "a tensor is written after a task only read it")
        only_read |= read


_KERNEL = KernelLimits(ROWS, capacity={})

LIMITS = Limits(
    kernels={"function": _KERNEL, "inline": _KERNEL},
    # It can write single elements too, but the interpreter writes a zero for each.
    statements=frozenset({Load, Store, Apply, Read, Rows, Retile, Loop, If, Call, View}),
    loops=frozenset({"range", "unroll"}),
    jumps={},
    row_bytes=1,
    fractal=1,
    float_scalars=False,
    floor_division=False,
    writable_views=False,
    statement_rules=(_tiling_is_usable, _op_takes_these_operands, _view_is_a_window),
    kernel_rules=(_updates_only_whole_tensors, _compiles_in_time),
    case_rules=(_has_no_task_options, _no_write_after_read),
)
