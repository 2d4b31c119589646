"""Prints a case in the pl dialect, through templates/pl/."""

from collections.abc import Iterable, Mapping, Sequence

from fuzzgen.ir.index import Arith, Condition, Scalar, spell, substitute
from fuzzgen.ir.nodes import Apply, Call, Case, If, Jump, Kernel, Loop, Read, Role, Statement, Tensor
from fuzzgen.ir.rules import Row
from fuzzgen.ir.types import HALVES, DType, Number, Type
from fuzzgen.ir.walk import rename, walk
from fuzzgen.targets.pl.limits import LIMITS
from fuzzgen.targets.pl.names import share_names
from fuzzgen.targets.printer import Printer

_DIRECTIONS = {Role.OUTPUT: "pl.Out[{}]", Role.INOUT: "pl.InOut[{}]"}


class PlPrinter(Printer):
    macros = "pl/program.py.j2"
    namespace = "pl."

    def __init__(self, case: Case, types: Mapping[str, Type]) -> None:
        super().__init__(case, types)
        self.jit = "jit" in case.respellings
        self.on_tensors = False
        self.loops: list[Loop] = []
        self._rows: Mapping[str, Row] = {}
        statements = (each for body in (case.main, *(kernel.body for kernel in case.kernels)) for each in walk(body))
        read = (each.name for each in statements if isinstance(each, Read) and types[each.name] is Number.INDEX)
        self._as_indices = {name: f"pl.cast({name}, pl.INDEX)" for name in read}

    def index(self, index: Scalar | Condition) -> str:
        """The compiler takes a variable of type INDEX to be non-negative, so what is read stays INT32 until used."""
        if isinstance(index, Condition):
            plain = isinstance(index.left, str) and isinstance(index.right, int)
            return spell(index) if plain else f"{self.index(index.left)} {index.op} {self.index(index.right)}"
        return super().index(index if isinstance(index, float) else substitute(index, self._as_indices))

    def body(self, kernel: Kernel) -> str:
        self.on_tensors = kernel.style != "function"
        self._rows = LIMITS[self.case.backend].rows[kernel.style]
        implied = {s.name: s.args[0] for s in walk(kernel.body) if isinstance(s, Apply) and not self.row(s)}
        return self.block(share_names(rename(kernel.body, implied) if implied else kernel.body, self.rebinds))

    def statement(self, statement: Statement) -> str:
        if isinstance(statement, Loop):
            self.loops.append(statement)
            text = self.macro(_loop_macro(statement, self.rebinds(statement)), statement)
            self.loops.pop()
            return text
        if isinstance(statement, Apply) and not self.row(statement):
            return ""
        return super().statement(statement)

    def rebinds(self, statement: Loop | If) -> bool:
        """Whether it hands values on by assigning to a name, rather than with `pl.yield_`."""
        explicit = "explicit_yield" in self.case.respellings
        if isinstance(statement, If):
            return not statement.merges or not (explicit or statement.orelse)
        jumps = any(isinstance(each, Jump) for each in statement.body)
        return not explicit or not statement.carries or jumps or statement.kind == "unroll"

    def assign(self, names: Iterable[str], values: Iterable[str]) -> str:
        """All at once: a value that an earlier line would overwrite is kept under another name first."""
        pairs = [(name, value) for name, value in zip(names, values, strict=True) if name != value]
        earlier = (value for n, (_, value) in enumerate(pairs) if value in dict(pairs[:n]))
        kept = {value: self.temporary() for value in earlier}
        lines = [f"{name} = {value}" for value, name in kept.items()]
        return "\n".join(lines + [f"{name} = {kept.get(value, value)}" for name, value in pairs])

    def call(self, call: Call) -> tuple[list[tuple[str, Number, str]], list[str], list[str]]:
        """The scalars to bind first, the arguments, and the names of the results."""
        kernel = self.case.kernel(call.kernel)
        bound, arguments = [], list(call.tensors)
        for parameter, value in zip(kernel.scalars, call.scalars, strict=True):
            if kernel.style == "scope" or isinstance(value, Arith) or value in self._as_indices:
                name = parameter.name if kernel.style == "scope" else self.temporary()
                bound.append((name, parameter.type, self.index(value)))
                value = name
            arguments.append(self.index(value))
        passed = dict(zip((tensor.name for tensor in kernel.tensors), call.tensors, strict=True))
        return bound, arguments, [passed[name] for name in kernel.returns]

    def row(self, node: Apply) -> str:
        return self._rows[node.op].text

    def dtype(self, dtype: DType) -> str:
        return f"pl.{dtype.value}"

    def scalar(self, node: Apply) -> str:
        value: Scalar | None = node.scalar
        if isinstance(value, float) and self.on_tensors and node.args and self.tile(node.args[0]).dtype in HALVES:
            # A bare literal is FP32, and a tensor-level op would promote its result to that.
            return f"pl.const({value}, {self.dtype(self.tile(node.args[0]).dtype)})"
        if isinstance(value, int | float) or self.types.get(str(value)) is Number.FLOAT:
            return super().scalar(node)
        # An index is no operand of a tile op, and has no cast to a float.
        integer = f"pl.cast({super().scalar(node)}, pl.INT32)"
        return integer if self.tile(node.args[0]).dtype is DType.INT32 else f"pl.cast({integer}, pl.FP32)"

    def number(self, number: Number) -> str:
        return "pl.Scalar[pl.INDEX]" if number is Number.INDEX else "pl.Scalar[pl.FP32]"

    def tensor(self, tensor: Tensor) -> str:
        rows = f"ROWS_{tensor.shape[0]}" if tensor.dynamic else tensor.shape[0]
        return f"pl.Tensor[{self.indices((rows, *tensor.shape[1:]))}, {self.dtype(tensor.dtype)}]"

    def parameter(self, tensor: Tensor) -> str:
        return _DIRECTIONS.get(tensor.role, "{}").format(self.tensor(tensor))

    def returned(self, tensors: Sequence[Tensor], names: Iterable[str]) -> str:
        types = [self.tensor(tensor) for name in names for tensor in tensors if tensor.name == name]
        return types[0] if len(types) == 1 else f"tuple[{', '.join(types)}]"


def _loop_macro(loop: Loop, rebinds: bool) -> str:
    return ("While" if loop.kind == "while" else "For") + ("" if rebinds else "Yielding")
