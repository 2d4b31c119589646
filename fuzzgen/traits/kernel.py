"""Recognises the traits of one kernel. docs/known-bugs.md lists the vocabulary."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, pairwise

from fuzzgen.ir.index import Arith, parts, variables
from fuzzgen.ir.nodes import Apply, Block, If, Jump, Kernel, Load, Loop, Read, Retile, Role, Store, Write
from fuzzgen.ir.types import DType, Space, Tile, Type
from fuzzgen.ir.walk import defined, expressions, tensors_read, trips, use_counts
from fuzzgen.ops import OPS

VIEWS = frozenset({"slice", "reshape", "transpose"})
_FEATURE_OF_FORM = {
    **{name: name for name in (*VIEWS, "assemble", "concat", "alias", "fillpad", "gather", "scatter", "select")},
    "stack": "scratch_sources",
    "padded": "fillpad",
    "trim": "valid_shape",
    "cast": "casts",
    "matmul": "matmul",
    "matmul_acc": "matmul",
}
_FEATURE_OF_LOOP = {"while": "while_loop", "unroll": "unroll", "pipeline": "pipeline", "parallel": "parallel"}
_CLOSE = 1e-6
"""Constants nearer than this print alike with six decimals."""


def kernel_traits(kernel: Kernel, types: Mapping[str, Type]) -> set[str]:
    reader = _Reader(kernel, types)
    reader.block(kernel.body, ())
    found = reader.found
    constants = sorted(reader.constants)
    if any(b - a < _CLOSE for a, b in pairwise(constants)):
        found.add("close_constants")
    if {Space.MATRIX, Space.VECTOR} <= reader.spaces:
        found.add("mixed_kernel")
    read = tensors_read(kernel.body)
    for tensor in kernel.tensors:
        if tensor.role is Role.INOUT:
            found.add("inout" if tensor.name in read else "partial_output")
        if tensor.dynamic:
            found.add("dynamic_dims")
    if len(kernel.returns) > 1:
        found.add("several_outputs")
        if list(kernel.returns) != [tensor.name for tensor in kernel.tensors if tensor.role.is_result]:
            found.add("returns_reordered")
    if kernel.scalars:
        found.add("scalar_arguments")
    if kernel.style != "function":
        found.add("tensor_level" if kernel.style == "scope" else "inline")
    if kernel.pattern:
        found |= {kernel.pattern, kernel.pattern.partition(":")[0]}
    return found


class _Reader:
    def __init__(self, kernel: Kernel, types: Mapping[str, Type]) -> None:
        self.types = types
        self.uses = use_counts(kernel.body)
        self.found: set[str] = set()
        self.constants: set[float] = set()
        self.spaces: set[Space] = set()
        self.maker: dict[str, str] = {}
        """What made each tile: `load`, an op's form, `carry`, `result` or `merge`."""
        self.depth: dict[str, int] = {}
        self.loops = 0
        self.loops_before: dict[str, int] = {}
        self.parts_of_computed: set[str] = set()
        self.indices: set[str] = set()
        self.tiling: Retile | None = None

    def block(self, block: Block, inside: tuple[str, ...], leaving: Iterable[str] = ()) -> None:
        """`inside` names what encloses it (`loop`, `grid` or `if`), and `leaving` the values that it hands on."""
        if sum(isinstance(each, Loop) and bool(each.carries) for each in block) > 1:
            self.found.add("loop_sequence")
        for position, statement in enumerate(block):
            for part in (part for each in expressions(statement) for part in parts(each)):
                if isinstance(part, Arith):
                    self._arithmetic(part)
            match statement:
                case Load():
                    self._made(statement.name, "load", inside)
                    if any(map(variables, statement.offsets)):
                        self.found.add("moving_load")
                    if statement.valid:
                        self.found.add("tails" if any(map(variables, statement.valid)) else "valid_shape")
                case Apply():
                    self._apply(statement, inside)
                case Store():
                    self._used(statement.value, "store", inside)
                    self.found.update(f"store@{place}" for place in inside)
                    if len(statement.offsets) == 1:
                        self.found.add("rank1_store")
                    if statement.value in self.parts_of_computed:
                        self.found.add("computed>view>store")
                    if self.maker[statement.value] in VIEWS:
                        self.found.add("stored_view")
                case Read() | Write():
                    self.found.add("runtime_scalars")
                    self.found.add("scalar_read" if isinstance(statement, Read) else "scalar_write")
                case Retile():
                    if self.maker and self.tiling != statement:
                        self.found.add("retile")
                    if statement.columns % 16:
                        self.found.add("odd_tiling")
                    self.tiling = statement
                case Loop():
                    self._loop(statement, inside, {*use_counts(block[position + 1 :]), *leaving})
                case If():
                    self._branch(statement, inside)
                case Jump():
                    self.found.add(statement.kind)

    def _arithmetic(self, part: Arith) -> None:
        if part.op in ("//", "%", "max"):
            self.found.add("index_arithmetic")
            if isinstance(part.left, Arith) and part.left.op == "-":
                self.found |= {"negative_index", f"negative_index:{part.op}"}

    def _tile(self, name: str) -> Tile:
        tile = self.types[name]
        assert isinstance(tile, Tile)
        return tile

    def _made(self, name: str, maker: str, inside: tuple[str, ...]) -> None:
        tile = self._tile(name)
        self.maker[name], self.depth[name] = maker, len(inside)
        self.loops_before[name] = self.loops
        self.spaces.add(tile.space)
        self.found.update(f"{maker}@{place}" for place in inside)
        if tile.dtype not in (DType.FP32, DType.MASK):
            self.found.add(tile.dtype.value.lower())
        if len(tile.shape) != 2:
            self.found.add(f"rank{len(tile.shape)}")
        elif tile.shape[1] == 1:
            self.found.add("column_tile")
        if tile.valid:
            self.found.add(f"{maker}:tail")
        if self.uses[name] > 1:
            self.found.add(f"{maker}:reused")

    def _used(self, name: str, user: str, inside: tuple[str, ...]) -> None:
        self.found.add(f"{self.maker[name]}>{user}")
        if self.depth[name] < len(inside):
            self.found.add(f"outer>{user}")
        if self.loops_before[name] < self.loops and self._tile(name).valid:
            self.found.add("tail_crosses_loop")

    def _apply(self, node: Apply, inside: tuple[str, ...]) -> None:
        op = OPS[node.op]
        form = op.form.name
        for name in node.args:
            self._used(name, form, inside)
        self._made(node.name, form, inside)
        self.found.add(f"op:{node.op}")
        if self._tile(node.name).valid:
            self.found.add(f"op:{node.op}:tail")
        source = node.args[0] if node.args else ""
        if (form in ("slice", "trim") and self.maker[source] != "load") or (
            op.form.view and source in self.parts_of_computed
        ):
            self.parts_of_computed.add(node.name)
            self.found.add(f"computed>{form}")
        if feature := op.feature or _FEATURE_OF_FORM.get(form):
            self.found.add(feature)
        if form in VIEWS and self.maker[node.args[0]] in VIEWS:
            self.found.add("view_of_view")
        if form in ("slice", "assemble"):
            if any(map(variables, node.offsets)):
                self.found.add("moving_offsets")
            self.found.update(f"{form}:offset{axis}" for axis, at in enumerate(node.offsets) if at != 0)
        if form == "slice" and self.tiling and self.maker[source] != "load":
            sides = zip(
                node.offsets[::-1],
                self._tile(source).shape[::-1],
                (self.tiling.columns, self.tiling.rows),
                strict=False,
            )
            if any(at != 0 and side > tile for at, side, tile in sides):
                self.found.add("slice_across_tiles")
        if isinstance(node.scalar, float):
            self.constants.add(node.scalar)
        elif isinstance(node.scalar, str | Arith):
            self.found |= {"runtime_scalars", "runtime_operand"}
        if any(first == second for first, second in combinations(node.args, 2)):
            self.found.add("same_operands")
        if form.startswith("matmul"):
            self._matmul(node, inside)

    def _matmul(self, node: Apply, inside: tuple[str, ...]) -> None:
        if node.op.endswith("t"):
            self.found.add("matmul_transposed")
        if node.op.startswith("batch"):
            self.found.add("matmul_batch")
        if "acc" in node.op:
            self.found.update({"loop": "matmul_loop", "if": "matmul_branch"}.get(each, "matmul") for each in inside)

    def _loop(self, loop: Loop, inside: tuple[str, ...], later: set[str]) -> None:
        self.indices.add(loop.index)
        self.loops += 1
        place = "loop" if loop.carries else "grid"
        self.found.update(f"{place}@{outer}" for outer in inside)
        if not loop.carries:
            self.found.add("grid")
        if loop.kind != "range":
            self.found.add(_FEATURE_OF_LOOP[loop.kind])
        if loop.start != 0:
            self.found.add(f"{loop.kind}:late_start")
        count = trips(loop)
        if count is None or count < 2:
            self.found.add({None: "runtime_trips", 0: "zero_trips", 1: "one_trip"}[count])
        for carry in loop.carries:
            self._used(carry.init, "init", inside)
            self._made(carry.name, "carry", (*inside, place))
        self.block(loop.body, (*inside, place), [carry.next for carry in loop.carries])
        for carry in loop.carries:
            self._used(carry.next, "next", (*inside, place))
        for carry in loop.carries:
            self._made(carry.result, "result", inside)
        if loop.carries:
            found = set(self._carries(loop, inside, later))
            self.found |= found | {f"{loop.kind}:{trait}" for trait in found}

    def _carries(self, loop: Loop, inside: tuple[str, ...], later: set[str]) -> Iterator[str]:
        names = [carry.name for carry in loop.carries]
        yield "for_loop"
        if "loop" in inside:
            yield "nested_loops"
        if len(names) > 1:
            yield "several_carries"
        if len({carry.init for carry in loop.carries}) < len(names):
            yield "shared_init"
        if len({carry.next for carry in loop.carries}) < len(names):
            yield "shared_next"
        for jump in (each for each in loop.body if isinstance(each, Jump)):
            yield jump.kind if list(jump.values) == names else f"{jump.kind}_assigns"
        within = use_counts(loop.body)
        for carry in loop.carries:
            if carry.next == carry.name or self.depth[carry.next] <= len(inside):
                yield "carry_pass"
            elif carry.next in names:
                yield "carry_swap" if len(names) == 2 else "carry_rotate"
            if within[carry.init]:
                yield from ("init_reuse", "init_read_inside")
            if carry.init in later:
                yield from ("init_reuse", "init_read_after")
            made = [n for n, each in enumerate(loop.body) if carry.next in defined(each)]
            if made and use_counts(loop.body[made[0] + 1 :])[carry.name]:
                yield "carry_outlives_next"

    def _branch(self, branch: If, inside: tuple[str, ...]) -> None:
        self.found.add("if")
        self.found.add("if_index" if self.indices.issuperset(variables(branch.condition)) else "if_data")
        self.found.update(f"if@{place}" for place in inside)
        self.block(branch.then, (*inside, "if"), [merge.then for merge in branch.merges])
        self.block(branch.orelse, (*inside, "if"), [merge.orelse for merge in branch.merges])
        if len(branch.merges) > 1:
            self.found.add("if_results")
        if any(
            len({getattr(merge, arm) for merge in branch.merges}) < len(branch.merges) for arm in ("then", "orelse")
        ):
            self.found.add("shared_yield")
        if not branch.then or not branch.orelse:
            self.found.add("empty_branch")
        for merge in branch.merges:
            self._used(merge.then, "yield", (*inside, "if"))
            self._used(merge.orelse, "yield", (*inside, "if"))
            self._made(merge.name, "merge", inside)
