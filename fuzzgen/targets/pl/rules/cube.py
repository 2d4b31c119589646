"""What pl asks of a kernel's cube work as a whole, by docs/en/dev/passes/15-auto_tile_matmul_l0.md."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from fuzzgen.ir.capacity import peak_bytes
from fuzzgen.ir.case import Kernel
from fuzzgen.ir.index import Condition
from fuzzgen.ir.nodes import Apply, Block, Carry, If, Jump, Lanes, Load, Loop, Read, Statement, Store
from fuzzgen.ir.types import DType, Space, Tile, Type, require
from fuzzgen.ir.walk import defined_names, find, tensors_written, use_counts, walk
from fuzzgen.kernel_facts.facts import Placed, Statements
from fuzzgen.ops import FORMS, OPS
from fuzzgen.ops.record import Trait
from fuzzgen.targets.pl.writing.cube_spelling import MOVING_OPERANDS
from fuzzgen.targets.pl.writing.spelling import TILE

_KIB = 1024
OPERAND_BUFFER = 64 * _KIB
"""Left, and Right."""
_MATRIX_BUFFER = 512 * _KIB
_ROOM_FOR_A_QUEUE = 64 * _KIB
"""Of the half of Vec that tiles may not use, and of Mat."""
_MOST_SLOTS = 8
_UNMOVED = ("as_vector", "narrow_to_vector")
"""With these ops, a tile leaves an accumulator without a move of the program's own."""
_ONLY_ROW_MAJOR = frozenset(
    op
    for op, row in TILE.items()
    if any(call in row.text for call in ("row_min", "row_expand_add", "reinterpret_view"))
)
"""Their type rules in src/ir/op/tile_ops refuse the layout of an accumulator."""


def slots_of(kernel: Kernel) -> int:
    """Returns their number in each queue between its units."""
    return kernel.slots or 2


def tiles_in(block: Block, types: Mapping[str, Type], space: Space) -> dict[str, Tile]:
    values = ((name, types[name]) for name in defined_names(block))
    return {name: tile for name, tile in values if isinstance(tile, Tile) and tile.space is space}


@dataclass(frozen=True)
class CubeMemory:
    accumulator_bytes: int
    integer_rows: int
    """An accumulator of integers takes up a multiple of so many rows."""

    def holds(self, kernel: Kernel, types: Mapping[str, Type]) -> None:
        accumulators = tiles_in(kernel.body, types, Space.ACCUMULATOR)
        if not accumulators:
            return
        body = Statements(kernel.body)
        cut_to_fit = all(_can_be_cut(kernel, node, types) for node in body.of(Apply))
        room = _MATRIX_BUFFER - _ROOM_FOR_A_QUEUE if cut_to_fit else OPERAND_BUFFER
        require(peak_bytes(kernel.body, types, FORMS, Space.MATRIX) <= room, "too many live matrix tiles")
        for placed in body.placed(Apply):
            if placed.statement.op == "narrow_to_matrix":
                require(_stays_on_the_cube(kernel, placed), "only a cast between two matmuls stays on the cube")
        if peak_bytes(kernel.body, types, FORMS, Space.ACCUMULATOR) > self.accumulator_bytes // 2:
            require(_has_one_accumulator_at_a_time(body, accumulators), "too many live accumulator tiles")
            oversized = {name for name, tile in accumulators.items() if self._size(tile) > self.accumulator_bytes}
            require(oversized <= _cut_by_rows_and_columns(kernel, body, types), "an accumulator is too large")

    def _size(self, tile: Tile) -> int:
        rows = tile.shape[-2]
        padding = -rows % self.integer_rows if tile.dtype is DType.INT32 else 0
        return tile.bytes // rows * (rows + padding)


def _can_be_cut(kernel: Kernel, node: Apply, types: Mapping[str, Type]) -> bool:
    """Says whether the compiler may cut the op's operands to fit the cube's own buffers, if it has any."""
    if FORMS[node.op].family not in ("matmul", "matmul_acc"):
        return True
    moved_whole = kernel.style == "function" and node.op in MOVING_OPERANDS
    is_other_op = OPS[node.op].trait not in (None, Trait.STAGED)
    operands = [tile for name in node.args if isinstance(tile := types[name], Tile) and tile.space.holds_operands]
    if moved_whole or is_other_op or any(tile.valid for tile in operands):
        return False
    staged = any(tile.space is not Space.MATRIX for tile in operands)
    return not staged or all(tile.bytes <= OPERAND_BUFFER // 2 for tile in operands)


def _is_fresh_matmul(kernel: Kernel, node: Statement | None) -> bool:
    """Says whether it is of the kind whose result the compiler can place by itself."""
    plain = ("matmul_direct", "matmul_bias") if kernel.style == "function" else tuple(MOVING_OPERANDS)
    return isinstance(node, Apply) and node.op in plain and not FORMS[node.op].consumes


def _stays_on_the_cube(kernel: Kernel, cast: Placed[Apply]) -> bool:
    maker, uses = cast.before[-1] if cast.before else None, use_counts(kernel.body)
    if not (maker and _is_fresh_matmul(kernel, maker) and maker.results == cast.statement.args):
        return False
    readers = [each for each in walk(cast.after) if cast.statement.name in each.operands]
    direct = ("matmul_direct", "matmul_acc_direct") if kernel.style == "function" else ("matmul", "matmul_acc")
    return uses[maker.results[0]] == 1 and all(isinstance(each, Apply) and each.op in direct for each in readers)


def _has_one_accumulator_at_a_time(body: Statements, accumulators: Mapping[str, Tile]) -> bool:
    """No accumulator is read after the next one was started. A restart in a branch goes on with the same one."""
    restarts = {name for branch in body.of(If) for merge in branch.merges for name in merge.operands}
    live: set[str] = set()
    for placed in body.all:
        statement = placed.statement
        own = {name for name in (*statement.locals, *statement.results) if name in accumulators}
        inner = set(defined_names((statement,)))
        if any(name in accumulators and name not in live and name not in inner for name in statement.operands):
            return False
        if isinstance(statement, Apply) and FORMS[statement.op].family in ("matmul", "empty") and own - restarts:
            live.clear()
        live |= own
    return True


def _cut_by_rows_and_columns(kernel: Kernel, body: Statements, types: Mapping[str, Type]) -> set[str]:
    """Returns the accumulators that never exist whole, because the compiler computes and places them part by part."""
    loaded = {load.name for load in body.of(Load) if load.valid is None}
    loaded |= {node.name for node in body.of(Apply) if node.op == "transpose_view" and node.args[0] in loaded}
    loaded |= {node.name for node in body.of(Apply) if node.op == "narrow_to_matrix"}
    uses, cut = use_counts(kernel.body), set[str]()
    for placed in body.placed(Apply):
        node = placed.statement
        if uses[node.name] != 1 or not placed.after or node.name not in placed.after[0].operands:
            continue
        match placed.after:
            case (Store() | Apply(op="narrow_to_matrix"), *_):
                has_own_bias = node.op != "matmul_bias" or [each.results for each in placed.before[-1:]] == [
                    node.args[2:]
                ]
                if _is_fresh_matmul(kernel, node) and loaded.issuperset(node.args) and has_own_bias:
                    cut.add(node.name)
            case (Loop() as loop, Store(value=stored), *_) if node.op == "empty_accumulator":
                if _is_split_over_depth(kernel, loop) and loop.results == (stored,) and uses[stored] == 1:
                    cut |= {node.name, *defined_names((loop,))}
    return cut


def _is_split_over_depth(kernel: Kernel, loop: Loop) -> bool:
    """The one form of loop that the compiler repeats for each part of the result."""
    adding = "matmul_acc_direct" if kernel.style == "function" else "matmul_acc"
    match loop:
        case Loop(kind="pipeline", carries=(_,), body=(Load(valid=None) as x, Load(valid=None) as y, If() as branch)):
            arms = [*branch.then, *branch.orelse]
            is_plain = all(isinstance(each, Apply) and each.args[-2:] == (x.name, y.name) for each in arms)
            ops = {each.op for each in arms if isinstance(each, Apply)}
            return len(arms) == 2 and is_plain and ops == {adding, adding.replace("_acc", "")}
    return False


def empty_accumulators_are_started(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """Each is carried by a loop whose first iteration gives it a value without reading it."""
    for empty in (node for node in find(kernel.body, Apply) if node.op == "empty_accumulator"):
        loops = find(kernel.body, Loop)
        started = any(_starts(loop, carry) for loop in loops for carry in loop.carries if carry.init == empty.name)
        require(started and use_counts(kernel.body)[empty.name] == 1, "an empty accumulator is read")


def _starts(loop: Loop, carry: Carry) -> bool:
    readers = [each for each in loop.body if use_counts((each,))[carry.name]]
    if loop.start != 0 or not loop.iterations or loop.jumps or len(readers) != 1 or carry.next == carry.name:
        return False
    match readers[0]:
        case Apply(op=op, args=(total, *_), offsets=offsets):
            return OPS[op].trait is Trait.RESTARTS and total == carry.name and offsets == (loop.index,)
        case If(condition=Condition("==" | ">" as relation, index, 0)) as branch if index == loop.index:
            first_arm = branch.then if relation == "==" else branch.orelse
            given = [merge.then if relation == "==" else merge.orelse for merge in branch.merges]
            return not use_counts(first_arm)[carry.name] and carry.name not in given
    return False


def crossings_are_plain(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """It holds for the tiles that reach a unit without a move of the program's own."""
    nodes = find(kernel.body, Apply)
    unmoved = {node.name for node in nodes if node.op in ("as_vector", "as_matrix")}
    keeps_its_memory = (node for node in nodes if FORMS[node.op].view or FORMS[node.op].consumes)
    require(not any(node.args[0] in unmoved for node in keeps_its_memory), "a view of a tile does not move it")
    if kernel.style == "function":
        yielded = {name for each in walk(kernel.body) for link in each.links for name in link.operands}
        yielded.update(name for jump in find(kernel.body, Jump) for name in jump.values)
        require(unmoved.isdisjoint(yielded), "a tile that is yielded keeps its memory")
    stores = find(kernel.body, Store)
    unrolled = [store for loop in find(kernel.body, Loop) if loop.kind == "unroll" for store in find(loop.body, Store)]
    for store in (each for each in stores if each.read_back):
        is_the_only_one = sum(each.tensor == store.tensor for each in (*stores, *unrolled)) == 1
        require(is_the_only_one, "the compiler orders a load only after the one store of its tensor")


def scalars_are_not_read_back(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """Each core of a mixed kernel reads a scalar for itself, and nothing orders that after another core's store."""
    if tiles_in(kernel.body, types, Space.ACCUMULATOR):
        written = tensors_written(kernel.body)
        require(all(read.tensor not in written for read in find(kernel.body, Read)), "the cube would read it too early")


def tiles_in_fractals(kernel: Kernel, types: Mapping[str, Type], crossings: Collection[str] = _UNMOVED) -> set[str]:
    """Returns those that reach Vec by one of these ops, and what ops made from them as their first operand."""
    nodes = find(kernel.body, Apply)
    if not any(node.op in crossings for node in nodes):
        return set()
    in_vec = tiles_in(kernel.body, types, Space.VECTOR)
    names: set[str] = set()
    for node in nodes:
        inherits_them = node.name in in_vec and not names.isdisjoint(node.args[:1])
        if node.op in crossings or inherits_them:
            names.add(node.name)
    return names


def read_as_row_major(kernel: Kernel) -> set[str]:
    return {node.args[0] for node in find(kernel.body, Apply) if node.op in _ONLY_ROW_MAJOR}


def fractals_keep_to_their_type(kernel: Kernel, types: Mapping[str, Type]) -> None:
    if kernel.style == "function" and (in_fractals := tiles_in_fractals(kernel, types)):
        require(in_fractals.isdisjoint(read_as_row_major(kernel)), "an op needs a row-major tile")
        carries = (carry for loop in find(kernel.body, Loop) for carry in loop.carries if carry.next in in_fractals)
        require(all(carry.init in in_fractals for carry in carries), "a carry keeps the layout that it starts with")


def scales_are_loaded_whole(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """Their order in memory follows the shape of the tensor."""
    for tensor in (each for each in kernel.tensors if each.dtype is DType.SCALE):
        loads = (each for each in find(kernel.body, Load) if each.tensor == tensor.name)
        is_whole = tensor.is_static and not tensor.narrowed and all(each.shape == tensor.shape for each in loads)
        require(is_whole and len(tensor.shape) == 2 and min(tensor.shape) < 16, "scales are few, and loaded whole")


def queues_fit(kernel: Kernel, types: Mapping[str, Type]) -> None:
    """A queue between the units has slots of the size of the largest tile that crosses, in either direction."""
    require(kernel.slots is None or 1 <= kernel.slots <= _MOST_SLOTS, "a queue has a few slots")
    moves = ("to_vector", "as_vector", "to_matrix", "as_matrix", "narrow_to_vector")
    crossing = [node.args[0] for node in find(kernel.body, Apply) if node.op in moves]
    crossing += [store.value for store in find(kernel.body, Store) if store.read_back]
    for lanes in find(kernel.body, Lanes):
        crossing += [*(shard.value for shard in lanes.shards), *lanes.results]
    slot = max((tile.bytes for name in crossing if isinstance(tile := types[name], Tile)), default=0)
    require(slot * slots_of(kernel) <= _ROOM_FOR_A_QUEUE, "a tile that crosses between the units is too large")


RULES = (
    empty_accumulators_are_started,
    crossings_are_plain,
    scalars_are_not_read_back,
    fractals_keep_to_their_type,
    scales_are_loaded_whole,
    queues_fit,
)
