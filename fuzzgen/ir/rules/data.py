"""The rules for statements that load, store or compute a value."""

from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.index import Index
from fuzzgen.ir.limits import Row
from fuzzgen.ir.nodes import Apply, Let, Load, Read, Rows, Store, Write
from fuzzgen.ir.scope import Scope
from fuzzgen.ir.shapes import check_window, origin
from fuzzgen.ir.types import INTEGERS, DType, Invalid, Number, Space, Tile, require


def check_load(load: Load, scope: Scope) -> None:
    scope.check_integers(*load.expressions)
    tensor = scope.tensor(load.tensor) if load.peer is None else scope.window(load.tensor)
    require(tensor.role is not Role.OUTPUT, f"{load.tensor} is an output and cannot be read")
    is_loadable = load.space in (Space.VECTOR, Space.MATRIX, Space.GLOBAL)
    require(is_loadable, "nothing loads into an accumulator, Left or Right")
    check_window(load.offsets, load.shape, tensor.shape)
    if load.valid is not None:
        require(load.valid != load.shape, "a valid shape must differ from the shape")
        check_window(origin(load.shape), load.valid, load.shape)
    if load.space is Space.GLOBAL:
        require(tensor.role is Role.INPUT, "only an input is an op's operand")
        _check_whole_tensor(load.offsets, load.valid or load.shape, tensor)
    # A tensor-level load is a view of the tensor, so overwriting it would write the tensor.
    is_copy = scope.style == "function" and load.space is not Space.GLOBAL
    scope.define(load.name, Tile(load.shape, tensor.dtype, load.valid, load.space), owned=is_copy)


def check_store(store: Store, scope: Scope) -> None:
    scope.check_integers(*store.expressions)
    tile, tensor = scope.tile(store.value), scope.writable(store.tensor)
    require(store.peer is None or tensor.is_window, f"{store.tensor} is not a window")
    require(tile.dtype is tensor.dtype, "a stored tile must have the dtype of its tensor")
    require(not tile.space.holds_operands, "a cube operand cannot be stored")
    check_window(store.offsets, tile.extent, tensor.shape)
    if tile.space is Space.GLOBAL:
        require(tile.marked and not store.atomic, "a tensor is stored only by the op that makes it")
        _check_whole_tensor(store.offsets, tile.shape, tensor)
    if store.atomic:
        require(tile.dtype in scope.limits.atomic_dtypes, "this target has no such atomic add")
    if store.read_back:
        is_plain = tile.space is Space.ACCUMULATOR and tile.is_whole_matrix() and not store.atomic
        require(is_plain and tensor.role is Role.INOUT, "only an accumulator is read back, from an in-out tensor")
        scope.define(store.read_back, Tile(tile.shape, tile.dtype), owned=scope.style == "function")


def _check_whole_tensor(offsets: tuple[Index, ...], extent: tuple[Index, ...], tensor: Tensor) -> None:
    is_whole = offsets == origin(tensor.shape) and extent == tensor.shape
    require(is_whole and tensor.is_static, "an op takes or gives a whole static tensor")


def check_read(read: Read, scope: Scope) -> None:
    tensor = scope.tensor(read.tensor)
    number = _element(read, tensor, scope)
    is_read_back = tensor.role is Role.INOUT and scope.limits.reads_scalars_back and not scope.in_entry
    is_readable = tensor.role is Role.INPUT or tensor.is_window or is_read_back
    require(is_readable, "a scalar must be read from an input, a window, or on some targets an in-out tensor")
    scope.define(read.name, number)


def check_write(write: Write, scope: Scope) -> None:
    tensor = scope.writable(write.tensor)
    number = _element(write, tensor, scope)
    require(
        scope.number(write.scalar) is number and tensor.dtype.size == 4,
        "a written scalar must have the dtype of its tensor",
    )


def _element(access: Read | Write, tensor: Tensor, scope: Scope) -> Number:
    """Returns the type of the scalar that holds the element."""
    scope.check_integers(*access.offsets)
    check_window(access.offsets, (1,) * len(tensor.shape), tensor.shape)
    if tensor.dtype is DType.FP32 and scope.limits.float_scalars:
        return Number.FLOAT
    require(tensor.dtype in scope.limits.index_dtypes, f"no scalar holds an element of {tensor.name}")
    return Number.INDEX


def check_rows(rows: Rows, scope: Scope) -> None:
    require(scope.tensor(rows.tensor).is_dynamic(rows.axis), "only a dynamic extent is asked for")
    scope.define(rows.name, Number.INDEX)


def check_let(let: Let, scope: Scope) -> None:
    scope.check_integers(let.value)
    scope.define(let.name, Number.INDEX)


def check_apply(node: Apply, scope: Scope) -> None:
    row = scope.ops.get(node.op)
    if row is None:
        hint = "" if node.op in scope.forms else ". If a file of yours defines it, list that in FUZZGEN_OPS."
        raise Invalid(f"this target has no op {node.op!r:.40} here{hint}")
    form = scope.forms[node.op]
    given = (node.scalar is not None, bool(node.shape), bool(node.offsets), node.dtype is not None)
    require(len(node.args) == form.arity and given == form.takes, f"{node.op} has the wrong operands")
    scope.check_integers(*node.offsets)
    tiles = [scope.tile(name) for name in node.args]
    result = form.rule(node, tiles)

    first = tiles[0] if tiles else result
    require(first.dtype in row.dtypes and len(first.shape) in row.ranks, f"{node.op} does not take this dtype or rank")
    require(row.tails or all(tile.valid is None for tile in tiles), f"{node.op} does not take a tail")
    _check_scalar_operand(node, row, first.dtype, scope)

    if form.consumes:
        require(node.args[0] not in node.args[1:], f"{node.op} would overwrite its own operand")
        scope.consume(node.args[0])
    if form.view:
        scope.owned.discard(node.args[0])
    scope.define(node.name, result, owned=not form.view)


def _check_scalar_operand(node: Apply, row: Row, dtype: DType, scope: Scope) -> None:
    if isinstance(node.scalar, int | float):
        require(isinstance(node.scalar, int) == (dtype in INTEGERS), "a constant has the wrong type")
    elif node.scalar is not None:
        is_float = scope.number(node.scalar) is Number.FLOAT
        allowed = (DType.FP32,) if is_float else (DType.FP32, DType.INT32)
        require(row.runtime and dtype in allowed, f"{node.op} does not take this runtime scalar")
