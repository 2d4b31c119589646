"""Writes the statements of one kernel, or of the orchestration function, in pl."""

from collections.abc import Mapping, Sequence
from functools import partial

from typing_extensions import assert_never

from fuzzgen.ir import nodes
from fuzzgen.ir.case import Case, Kernel, Style
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.limits import Row
from fuzzgen.ir.nodes import Apply, Block, Load, Statement, Store
from fuzzgen.ir.types import Number, Space
from fuzzgen.ir.walk import find, rename
from fuzzgen.ops import FORMS
from fuzzgen.targets.pl.dialect.language import row_key
from fuzzgen.targets.pl.rules.limits import LIMITS
from fuzzgen.targets.pl.writing.communication import ATOMIC_ADD, communication
from fuzzgen.targets.pl.writing.control import ControlWriter, rebinds
from fuzzgen.targets.pl.writing.expressions import SCALAR_TYPES, PlSpeller
from fuzzgen.targets.pl.writing.lanes import lanes_region
from fuzzgen.targets.pl.writing.names import share_names
from fuzzgen.targets.pl.writing.orchestration import EntryWriter
from fuzzgen.targets.pl.writing.returned import ReturnedTensors
from fuzzgen.targets.pl.writing.whole_tensors import without_tensor_values
from fuzzgen.targets.writing.code import Code, Line, assign, call


class BodyWriter:
    def __init__(
        self,
        function: Kernel | Block,
        case: Case,
        speller: PlSpeller,
        returned: ReturnedTensors,
        more_rows: Mapping[str, Row] | None = None,
    ) -> None:
        """A block is the body of an orchestration function."""
        kernel = function if isinstance(function, Kernel) else None
        self._body = returned.body_of(function) if isinstance(function, Kernel) else function
        self._case, self._speller, self._returned = case, speller, returned
        self._made = returned.of(kernel) if kernel else {}
        self._created = [
            assign(each.name, call("pl.create_tensor", list(each.shape), dtype=speller.dtype(each.dtype)))
            for each in (kernel.tensors if kernel else ())
            if self._made.get(each.name) == "assembled"
        ]
        self._rows = {**LIMITS[case.backend].kernels[kernel.style].ops, **(more_rows or {})} if kernel else {}
        self._style: Style = kernel.style if kernel else "function"
        self._on_tensors = kernel is not None and kernel.style != "function"
        self._control = ControlWriter(speller, case, self._block)
        self._entry = EntryWriter(case, speller, returned, partial(self._block, carried=()), self._kernel)

    def write(self, tensors: Mapping[str, str] | None = None) -> Code:
        """`tensors` gives the parameters other names."""
        # The compiler adds some ops itself. Their rows are empty, and their results are their operands.
        implied = {node.name: node.args[0] for node in find(self._body, Apply) if not self._rows[node.op].text}
        body = without_tensor_values(rename(self._body, implied), self._speller)
        changed = {old: new for old, new in (tensors or {}).items() if old != new}
        uses_assignments = partial(rebinds, case=self._case)
        return [*self._created, *self._block(share_names(rename(body, changed), uses_assignments), ())]

    def _kernel(self, kernel: Kernel, tensors: Mapping[str, str]) -> Code:
        return BodyWriter(kernel, self._case, self._speller, self._returned).write(tensors)

    def _block(self, block: Block, carried: Sequence[str]) -> Code:
        return [line for statement in block for line in self._statement(statement, carried)]

    def _statement(self, statement: Statement, carried: Sequence[str]) -> Code:
        speller = self._speller
        match statement:
            case nodes.Apply():
                row = self._row(statement)
                return speller.op(statement, row, speller.scalar_operand(statement, self._on_tensors)) if row else []
            case nodes.Load():
                return [assign(statement.name, self._load(statement))]
            case nodes.Store():
                return [self._store(statement), *self._read_back(statement)]
            case nodes.Read(name, tensor, offsets):
                return [assign(name, call("pl.read", tensor, speller.indices(offsets)))]
            case nodes.Write(scalar, tensor, offsets):
                return [Line(call("pl.write", tensor, speller.indices(offsets), speller.element(scalar)))]
            case nodes.Rows(name, tensor, axis):
                return [assign(name, call("pl.tensor.dim", tensor, axis))]
            case nodes.Let(name, value):
                return [assign(f"{name}: {SCALAR_TYPES[Number.INDEX]}", speller.index(value))]
            case nodes.BlockNumber(name, which):
                return [assign(name, "pl.tile.get_block_idx()" if which == "index" else "pl.tile.get_block_num()")]
            case nodes.Loop():
                return self._control.loop(statement)
            case nodes.Jump():
                return self._control.jump(statement, carried)
            case nodes.If():
                return self._control.branch(statement)
            case nodes.Lanes():
                return [lanes_region(statement, self._block(statement.body, ()))]
            case (
                nodes.Call()
                | nodes.Barrier()
                | nodes.NoTasks()
                | nodes.SetTask()
                | nodes.GetTask()
                | nodes.RuntimeScope()
                | nodes.View()
            ):
                return self._entry.statement(statement)
            case RankNumber() | Notify() | Wait() | Transfer() | Collective() | NextDispatch():
                return communication(statement, speller)
            case nodes.Retile():
                raise AssertionError("the verifier lets no such statement through for pl")
            case _:
                assert_never(statement)

    def _row(self, node: Apply) -> str:
        row = self._speller.respelt.get(row_key(node.op, self._style), self._rows[node.op].text)
        if (
            self._on_tensors
            and FORMS[node.op].family in ("matmul", "matmul_acc")
            and self._speller.tile(node.name).valid
        ):
            # The type of a matmul of tensors says that all of it is valid.
            return f"{{tmp}} = {row}\npl.set_validshape({{tmp}}, {{valid_extents}})"
        return row

    def _read_back(self, store: Store) -> Code:
        loads = (Load(name, store.tensor, store.offsets, self._speller.tile(name).shape) for name in store.results)
        return [assign(load.name, self._load(load)) for load in loads]

    def _load(self, load: Load) -> str:
        offsets, shape = self._speller.indices(load.offsets), list(load.shape)
        valid = self._speller.indices(load.valid) if load.valid else None
        if self._on_tensors:
            return call("pl.slice", load.tensor, shape, offsets, valid_shape=valid)
        if load.peer is not None:
            peer = self._speller.index(load.peer)
            return call("pld.tile.remote_load", load.tensor, peer, offsets, shape, valid_shape=valid)
        memory = "pl.Mem.Mat" if load.space is Space.MATRIX else None
        return call("pl.load", load.tensor, offsets, shape, valid_shape=valid, target_memory=memory)

    def _store(self, store: Store) -> Line:
        speller, tensor, value = self._speller, store.tensor, store.value
        if tensor in self._made and self._made[tensor] == "value":
            return assign(tensor, value)
        offsets, atomic = speller.indices(store.offsets), "pl.AtomicType.Add" if store.atomic else None
        if store.peer is not None:
            function = f"pld.{'tensor' if self._on_tensors else 'tile'}.remote_store"
            return Line(call(function, value, tensor, speller.index(store.peer), offsets, atomic=atomic and ATOMIC_ADD))
        is_bare = "bare_stores" in self._case.variants
        if not self._on_tensors:
            stored = call("pl.store", value, offsets, tensor, atomic=atomic)
            return Line(stored) if is_bare else assign(tensor, stored)
        if is_bare and not atomic and speller.tile(value).is_whole():
            return assign(f"{tensor}[{speller.window(store.offsets, speller.tile(value).shape)}]", value)
        return assign(tensor, call("pl.assemble", tensor, value, offsets, atomic=atomic))
