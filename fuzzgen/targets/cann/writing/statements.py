"""Writes the statements of one kernel, or of the entry, for the cann wheel."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from typing_extensions import assert_never

from fuzzgen.ir.case import Case, Tensor
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.index import Condition
from fuzzgen.ir.nodes import (
    Apply,
    Barrier,
    Block,
    BlockNumber,
    Call,
    GetTask,
    If,
    Jump,
    Lanes,
    Let,
    Load,
    Loop,
    NoTasks,
    Read,
    Retile,
    Rows,
    RuntimeScope,
    SetTask,
    Statement,
    Store,
    View,
    Write,
)
from fuzzgen.ir.types import DType, TensorValue, Tile
from fuzzgen.ir.walk import find, tensors_read, tensors_written, use_counts
from fuzzgen.ops import FORMS
from fuzzgen.targets.cann.writing.spelling import ROWS, UNROLL_LIST
from fuzzgen.targets.cann.writing.subscripts import Subscripts
from fuzzgen.targets.cann.writing.synonyms import synonym
from fuzzgen.targets.cann.writing.tilings import Tilings
from fuzzgen.targets.writing.code import Code, Line, Suite, assign, call, suite
from fuzzgen.targets.writing.speller import Speller


class CannSpeller(Speller):
    namespace = "pypto."

    def dtype(self, dtype: DType) -> str:
        return f"pypto.DT_{dtype.value}"

    def condition(self, condition: Condition) -> str:
        """A symbolic scalar has no `and` or `or`, but a comparison gives 0 or 1."""
        left, right = condition.left, condition.right
        if not (isinstance(left, Condition) and isinstance(right, Condition)):
            return self.index(condition)
        operator = "*" if condition.op == "and" else "+"
        return f"({self.condition(left)}) {operator} ({self.condition(right)}) > 0"


def _task(*lines: Line | Suite) -> Suite:
    """A loop's body is a graph of its own."""
    return Suite("for _ in pypto.loop(1)", lines)


def _can_be_moved(node: Apply) -> bool:
    """A tensor that took over an assembled one would be read and assembled in one graph, which is not allowed."""
    form = FORMS[node.op]
    return not form.view and form.family != "stack"


class BodyWriter:
    def __init__(self, case: Case, body: Block, tensors: Iterable[Tensor], speller: CannSpeller, parsed: bool) -> None:
        """The front end parses the entry and inline functions. It traces plain functions as they run."""
        self._body, self._speller, self._parsed = body, speller, parsed
        self._tensors = {tensor.name: tensor for tensor in tensors}
        self._subscripts, self._wants_synonyms = Subscripts(speller, case.variants), "synonyms" in case.variants
        self._updated = tensors_read(body) & tensors_written(body)
        self._uses = use_counts(body)
        self._tilings = Tilings()

    def write(self) -> Code:
        return self._block(self._body)

    def _block(self, block: Block) -> Code:
        self._tilings.forget()
        code = [line for statement in block for line in self._statement(statement)]
        self._tilings.forget()
        return code

    def _statement(self, statement: Statement) -> Code:
        speller = self._speller
        match statement:
            case Apply():
                return self._apply(statement)
            case Load():
                return [*self._tiling(statement.name), assign(statement.name, self._load(statement))]
            case Store():
                return [*self._tiling(statement.value), self._store(statement)]
            case Read(name, tensor, offsets):
                return [assign(name, tensor + speller.indices(offsets))]
            case Rows(name, tensor, axis):
                return [assign(name, f"{tensor}.shape[{axis}]")]
            case Retile():
                self._tilings.wanted = statement
                return []
            case Loop():
                return self._loop(statement)
            case If():
                return self._branch(statement)
            case Call(kernel, tensors, scalars):
                return [_task(Line(call(kernel, *tensors, *map(speller.index, scalars))))]
            case View():
                return self._view(statement)
            case (
                Write()
                | Jump()
                | Lanes()
                | Let()
                | BlockNumber()
                | Barrier()
                | NoTasks()
                | SetTask()
                | GetTask()
                | RuntimeScope()
                | RankNumber()
                | Notify()
                | Wait()
                | Transfer()
                | Collective()
                | NextDispatch()
            ):
                raise AssertionError("the verifier lets no such statement through for cann")
            case _:
                assert_never(statement)

    def _tiling(self, name: str) -> Code:
        return self._tilings.for_value(self._speller.tile(name))

    def _apply(self, node: Apply) -> Code:
        speller, code = self._speller, list[Line | Suite]()
        text = synonym(node, speller) if self._wants_synonyms else ROWS[node.op].text
        text = speller.respelt.get(node.op, text)
        if FORMS[node.op].family in ("matmul", "matmul_acc"):
            code += self._tilings.for_matmul(min(map(speller.tile, node.args), key=lambda tile: tile.dtype.size))
        if text != "{x}":
            code += self._tilings.for_op(node.op, [speller.tile(name) for name in node.args], speller.tile(node.name))
        return [*code, *speller.op(node, text)]

    def _view(self, view: View) -> Code:
        """A view is read-only, so what a kernel writes goes through a tensor of its own."""
        speller, shape, offsets = self._speller, list(view.shape), self._speller.indices(view.offsets)
        window = speller.types[view.name]
        assert isinstance(window, TensorValue)
        body = self._block(view.body)
        tiling = self._tilings.for_value(Tile(view.shape, window.dtype))
        self._tilings.forget()
        if view.kind == "staged":
            created = assign(view.name, call("pypto.tensor", shape, speller.dtype(window.dtype)))
            return [created, *body, _task(*tiling, Line(call("pypto.assemble", view.name, offsets, view.tensor)))]
        return [*tiling, assign(view.name, call("pypto.view", view.tensor, shape, offsets)), *body]

    def _load(self, load: Load) -> str:
        if load.tensor in self._updated:
            return call("pypto.clone", load.tensor)
        if key := self._subscripts.of_load(load, self._tensors[load.tensor]):
            return load.tensor + key
        valid = self._speller.indices(load.valid) if load.valid else None
        return call("pypto.view", load.tensor, list(load.shape), self._speller.indices(load.offsets), valid_shape=valid)

    def _store(self, store: Store) -> Line:
        if store.tensor in self._updated:
            return assign(f"{store.tensor}[:]", call("pypto.clone", store.value))
        if self._subscripts.are_wanted:
            key = self._subscripts.of_store(store.offsets, self._speller.tile(store.value).shape)
            return assign(store.tensor + key, store.value)
        return Line(call("pypto.assemble", store.value, self._speller.indices(store.offsets), store.tensor))

    def _loop(self, loop: Loop) -> Code:
        before = [line for carry in loop.carries for line in self._copy(carry.init, carry.name)]
        # Iterations run in parallel unless told otherwise.
        ordered = loop.carries or any(isinstance(statement, Call) for statement in loop.body)
        iterator = call(
            "pypto.loop",
            self._speller.bounds(loop),
            submit_before_loop=True if ordered else None,
            unroll_list=list(UNROLL_LIST) if loop.kind == "unroll" else None,
        )
        names = [carry.name for carry in loop.carries]
        body = self._yielding(loop.body, names, [carry.next for carry in loop.carries])
        after = [assign(carry.result, carry.name) for carry in loop.carries]
        return [*before, suite(f"for {loop.index} in {iterator}", body), *after]

    def _branch(self, branch: If) -> Code:
        code: list[Line | Suite] = []
        for name in branch.results:
            tile = self._speller.tile(name)
            code.append(assign(name, call("pypto.tensor", list(tile.shape), self._speller.dtype(tile.dtype))))
        condition = self._speller.condition(branch.condition)
        header = f"if {condition}" if self._parsed else f"if pypto.cond({condition})"
        code.append(suite(header, self._yielding(branch.then, branch.results, [each.then for each in branch.merges])))
        if branch.orelse or branch.merges:
            values = [merge.orelse for merge in branch.merges]
            code.append(suite("else", self._yielding(branch.orelse, branch.results, values)))
        return code

    def _yielding(self, block: Block, names: Sequence[str], values: Sequence[str]) -> Code:
        """The block, and then moves of the values into the named tensors. A move empties its source."""
        code = list(self._block(block))
        movable = self._made_and_not_read(block)
        moves = []
        for name, value in zip(names, values, strict=True):
            source = value
            if value not in movable:
                source = self._speller.temporary()
                code += self._copy(value, source)
            moves.append(assign(f"{name}[:]", source))
        self._tilings.forget()
        return [*code, *moves]

    def _made_and_not_read(self, block: Block) -> set[str]:
        # A loop splits a body into separate graphs, and moving a value of an earlier one would take effect there.
        last_graph = takewhile(lambda statement: not find((statement,), Loop), reversed(block))
        made = (each.name for each in last_graph if isinstance(each, Apply) and _can_be_moved(each))
        return {name for name in made if self._uses[name] == 1}

    def _copy(self, source: str, destination: str) -> Code:
        return [*self._tiling(source), assign(destination, call("pypto.clone", source))]
