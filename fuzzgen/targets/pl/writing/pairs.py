"""Writes a mixed kernel as two functions, one for the cube and one for the vector unit, joined by pipes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.limits import Row
from fuzzgen.ir.nodes import Apply, Block, Call, Jump, Lanes, Statement, Store, Write
from fuzzgen.ir.parts import Node
from fuzzgen.ir.types import Space, Tile, Type, require
from fuzzgen.ir.walk import defined_names, find, tensors_read, tensors_written, use_counts, walk
from fuzzgen.ops import FORMS, OPS
from fuzzgen.ops.record import Trait
from fuzzgen.targets.pl.rules.cube import slots_of
from fuzzgen.targets.pl.writing.cube_spelling import MOVING_OPERANDS
from fuzzgen.targets.writing.code import Code, Line, assign, call

Unit = Literal["aic", "aiv"]
UNITS: tuple[Unit, Unit] = ("aic", "aiv")
_RECEIVER: dict[str, Unit] = {"to_matrix": "aic", "to_vector": "aiv"}
_DIRECTION_BITS = {"aiv": 1, "aic": 2}
_IMPLIED_CROSSINGS = ("as_vector", "as_matrix", "narrow_to_vector", "narrow_to_matrix")


@dataclass(frozen=True)
class Half:
    """What one unit runs of a kernel."""

    whole: Kernel
    unit: Unit
    types: Mapping[str, Type]

    @property
    def kernel(self) -> Kernel:
        body, whole = self._block(self.whole.body), self.whole
        uses, written = use_counts(body), tensors_written(body)
        takes_all = whole.pair == "same_parameters"
        return replace(
            whole,
            name=self._name(self.unit),
            body=body,
            tensors=tuple(each for each in whole.tensors if takes_all or uses[each.name]),
            scalars=tuple(each for each in whole.scalars if takes_all or uses[each.name]),
            returns=tuple(name for name in whole.returns if name in written),
        )

    @property
    def rows(self) -> dict[str, Row]:
        """They are for the statements that stand for a crossing."""
        split = 0 if self.whole.split is None else self.whole.split + 1
        tile = "pl.Tile[{shape}, {dtype}, " + ("pl.Mem.Mat]" if self.unit == "aic" else "pl.Mem.Vec]")
        texts = {
            "push": f"pl.tpush_to_{self._peer}({{x}}, split={split})  # It arrives as {{out}}.",
            "pop": f"{{out}}: {tile} = pl.tpop_from_{self._peer}(split={split})",
            "free": f"pl.tfree_to_{self._peer}({{out}})",
        }
        return {op: Row(text, frozenset()) for op, text in texts.items()}

    def opening(self) -> Code:
        """Sets up the pipe. Each unit reserves the buffer for the tiles that it receives."""
        crossings = [node for node in find(self.whole.body, Apply) if node.op in _RECEIVER]
        receivers = {_RECEIVER[node.op] for node in crossings}
        slot = max(tile.bytes for node in crossings if isinstance(tile := self.types[node.name], Tile))
        slots, lines, buffers = slots_of(self.whole), [], []
        for receiver in reversed(UNITS):
            name = f"for_{receiver}"
            buffers.append(name if receiver in receivers else "pl.const(0, pl.INT32)")
            if receiver in receivers and receiver == self.unit:
                lines.append(assign(name, call("pl.reserve_buffer", name=f'"{name}"', size=slot * slots)))
            elif receiver in receivers:
                peer = f'"{self._name(receiver)}"'
                lines.append(assign(name, call("pl.import_peer_buffer", name=f'"{name}"', peer_func=peer)))
        mask = sum(_DIRECTION_BITS[each] for each in receivers)
        return [
            *lines,
            Line(call(f"pl.{self.unit}_initialize_pipe", *buffers, dir_mask=mask, slot_size=slot, slot_num=slots)),
        ]

    @property
    def _peer(self) -> Unit:
        return "aiv" if self.unit == "aic" else "aic"

    def _name(self, unit: Unit) -> str:
        return f"{self.whole.name}_{unit}"

    def _block(self, block: Block) -> Block:
        kept: list[Statement] = []
        popped: list[str] = []
        for position, statement in enumerate(block):
            if isinstance(statement, Apply) and statement.op in _RECEIVER:
                receives = _RECEIVER[statement.op] == self.unit
                kept.append(Apply(statement.name, "pop") if receives else replace(statement, op="push"))
                popped += [statement.name] * receives
            elif statement.blocks:
                inner = [self._block(each) for each in statement.blocks]
                kept.append(statement.with_links(self._is_ours).with_blocks(inner))
            elif self._is_ours(statement):
                kept.append(statement)
            later = use_counts(block[position + 1 :])
            kept += [Apply(name, "free") for name in popped if not later[name]]
            popped = [name for name in popped if later[name]]
        return tuple(kept)

    def _is_ours(self, node: Node) -> bool:
        """Both units compute the scalars."""
        tiles = (self.types.get(name) for name in (*node.results, *node.operands))
        return all((tile.space is Space.VECTOR) == (self.unit == "aiv") for tile in tiles if isinstance(tile, Tile))


def pair_can_be_written(kernel: Kernel, types: Mapping[str, Type]) -> None:
    if kernel.pair is None:
        return
    nodes = find(kernel.body, Apply)
    require(kernel.style == "function" and not kernel.windowize, "only a function on tiles is written as a pair")
    require(any(node.op in _RECEIVER for node in nodes), "no tile crosses between the pair")
    require(not any(node.op in _IMPLIED_CROSSINGS for node in nodes), "a pair writes every crossing")
    require(
        not any(isinstance(each, Jump | Lanes | Write) for each in walk(kernel.body)), "a pair has no such statement"
    )
    spaces_used = {tile.space for name in defined_names(kernel.body) if isinstance(tile := types[name], Tile)}
    require(Space.GLOBAL not in spaces_used, "an op on a whole tensor may need both units")
    require(not any(store.read_back for store in find(kernel.body, Store)), "a pair writes every crossing")
    # InferTileMemorySpace, which adds the moves that a program leaves out, passes over AIC functions.
    for matmul in (node for node in nodes if FORMS[node.op].family in ("matmul", "matmul_acc")):
        spaces = [tile.space for name in matmul.args[-2:] if isinstance(tile := types[name], Tile)]
        is_staged = OPS[matmul.op].trait is Trait.STAGED and spaces == [Space.LEFT, Space.RIGHT]
        require(matmul.op in MOVING_OPERANDS or is_staged, "a pair moves its operands itself")
    cube, vector = (Half(kernel, unit, types).kernel for unit in UNITS)
    for writer, other in ((cube, vector), (vector, cube)):
        require(set(writer.returns).isdisjoint({*other.returns, *tensors_read(other.body)}), "nothing orders the pair")
        _check_popped_tiles(writer.body, types)


def _check_popped_tiles(body: Block, types: Mapping[str, Type]) -> None:
    """Each lies in a slot of the pipe, so it is freed before the next pop, and no view of it outlives it."""
    held = None
    for statement in walk(body):
        if isinstance(statement, Apply) and statement.op == "pop":
            tile = types[statement.name]
            require(
                held is None and isinstance(tile, Tile) and tile.is_whole(), "a pair holds one whole tile at a time"
            )
            held = statement.name
        elif isinstance(statement, Apply) and statement.op == "free":
            held = None
        elif isinstance(statement, Apply) and held in statement.args:
            is_view = statement.op == "push" or FORMS[statement.op].view
            require(not is_view, "a popped tile has no views")


def pairs_need_a_class(case: Case) -> None:
    for kernel in (each for each in case.kernels if each.pair):
        require(not {"jit", "tile_scopes"} & set(case.variants), "a pair needs functions of a class")
        calls = [each for each in find(case.main, Call) if each.kernel == kernel.name]
        require(not any(each.launch.in_cluster for each in calls), "a pair is a cluster already")
