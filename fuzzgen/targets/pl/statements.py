"""Writes the statements of one kernel, or of the entry, in pl."""

from collections.abc import Sequence
from functools import partial

from typing_extensions import assert_never

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.nodes import Apply, Block, Call, If, Jump, Load, Loop, Read, Retile, Rows, Statement, Store, Write
from fuzzgen.ir.types import Space
from fuzzgen.ir.walk import find, rename
from fuzzgen.targets.pl.control import ControlWriter, rebinds
from fuzzgen.targets.pl.expressions import SCALAR_TYPES, PlSpeller
from fuzzgen.targets.pl.limits import LIMITS
from fuzzgen.targets.pl.names import share_names
from fuzzgen.writing.code import Code, Line, Suite, assign, call


def body_of(kernel: Kernel | None, case: Case, speller: PlSpeller) -> Code:
    """None stands for the entry. A kernel of tensor-level ops comes inside its `pl.at` scope."""
    code = _BodyWriter(kernel, case, speller).write()
    if kernel is None or kernel.style == "function":
        return code
    return [Suite("with pl.at(level=pl.Level.CORE_GROUP)", code)]


class _BodyWriter:
    def __init__(self, kernel: Kernel | None, case: Case, speller: PlSpeller) -> None:
        self._case, self._speller = case, speller
        self._body = kernel.body if kernel else case.main
        self._rows = LIMITS[case.backend].kernels[kernel.style].ops if kernel else {}
        self._on_tensors = kernel is not None and kernel.style != "function"
        self._control = ControlWriter(speller, "explicit_yield" in case.variants, self._block)

    def write(self) -> Code:
        # The compiler adds some ops itself. Their rows are empty, and their results are their operands.
        implied = {node.name: node.args[0] for node in find(self._body, Apply) if not self._rows[node.op].text}
        uses_assignments = partial(rebinds, explicit_yield=self._control.explicit_yield)
        return self._block(share_names(rename(self._body, implied), uses_assignments), ())

    def _block(self, block: Block, carried: Sequence[str]) -> Code:
        return [line for statement in block for line in self._statement(statement, carried)]

    def _statement(self, statement: Statement, carried: Sequence[str]) -> Code:
        speller = self._speller
        match statement:
            case Apply():
                row = self._rows[statement.op].text
                return speller.op(statement, row, speller.scalar_operand(statement, self._on_tensors)) if row else []
            case Load():
                return [assign(statement.name, self._load(statement))]
            case Store():
                return [assign(statement.tensor, self._store(statement))]
            case Read(name, tensor, offsets):
                return [assign(name, call("pl.read", tensor, speller.indices(offsets)))]
            case Write(scalar, tensor, offsets):
                return [Line(call("pl.write", tensor, speller.indices(offsets), speller.element(scalar)))]
            case Rows(name, tensor):
                return [assign(name, call("pl.tensor.dim", tensor, 0))]
            case Loop():
                return self._control.loop(statement)
            case Jump():
                return self._control.jump(statement, carried)
            case If():
                return self._control.branch(statement)
            case Call():
                return self._call(statement)
            case Retile():
                raise AssertionError("the verifier lets no such statement through for pl")
            case _:
                assert_never(statement)

    def _load(self, load: Load) -> str:
        offsets, shape = self._speller.indices(load.offsets), list(load.shape)
        valid = self._speller.indices(load.valid) if load.valid else None
        if self._on_tensors:
            return call("pl.slice", load.tensor, shape, offsets, valid_shape=valid)
        memory = "pl.Mem.Mat" if load.space is Space.MATRIX else None
        return call("pl.load", load.tensor, offsets, shape, valid_shape=valid, target_memory=memory)

    def _store(self, store: Store) -> str:
        offsets = self._speller.indices(store.offsets)
        if self._on_tensors:
            return call("pl.assemble", store.tensor, store.value, offsets)
        return call("pl.store", store.value, offsets, store.tensor)

    def _call(self, node: Call) -> Code:
        kernel, speller = self._case.kernel(node.kernel), self._speller
        bindings, scalars = [], []
        for parameter, value in zip(kernel.scalars, node.scalars, strict=True):
            text = speller.index(value)
            # A scope uses the parameter's name, and a call takes only names and constants.
            if kernel.style == "scope" or not speller.is_simple(value):
                name = parameter.name if kernel.style == "scope" else speller.temporary()
                bindings.append(assign(f"{name}: {SCALAR_TYPES[parameter.type]}", text))
                text = name
            scalars.append(text)
        if kernel.style == "scope":
            return [*bindings, *body_of(kernel, self._case, speller)]
        passed = {parameter.name: name for parameter, name in zip(kernel.tensors, node.tensors, strict=True)}
        function = kernel.name if "jit" in self._case.variants else f"self.{kernel.name}"
        return [*bindings, assign([passed[name] for name in kernel.returns], call(function, *node.tensors, *scalars))]
