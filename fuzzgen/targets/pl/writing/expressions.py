"""How pl writes scalars, types and the operands of ops."""

from collections.abc import Iterable, Mapping

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.index import Condition, Index, Scalar, spell, substitute
from fuzzgen.ir.nodes import Apply, Read
from fuzzgen.ir.types import DType, Number, TensorValue, Tile, Type
from fuzzgen.ir.walk import find
from fuzzgen.targets.writing.code import call
from fuzzgen.targets.writing.speller import Speller

_DIRECTIONS = {Role.OUTPUT: "pl.Out", Role.INOUT: "pl.InOut"}
SCALAR_TYPES = {Number.INDEX: "pl.Scalar[pl.INDEX]", Number.FLOAT: "pl.Scalar[pl.FP32]"}


def extents_of(tensor: Tensor) -> list[int | str]:
    """Dynamic extents of one length share a name, so that the compiler may take them to be equal."""
    return [f"ROWS_{side}" if tensor.is_dynamic(axis) else side for axis, side in enumerate(tensor.shape)]


def valid_symbol(tensor: Tensor) -> str:
    return f"VALID_{tensor.name.upper()}"


class PlSpeller(Speller):
    namespace = "pl."

    def __init__(self, case: Case, types: Mapping[str, Type], respelt: Mapping[str, str]) -> None:
        super().__init__(types, respelt)
        # The compiler takes a variable of type INDEX to be non-negative, so what is read stays INT32 until used.
        read = (each.name for body in case.bodies for each in find(body, Read) if types[each.name] is Number.INDEX)
        self._as_indices = {name: f"pl.cast({name}, pl.INDEX)" for name in read}
        self._parameters = {tensor.name: tensor for kernel in case.kernels for tensor in kernel.tensors}
        self._has_plain_windows = "plain_windows" in case.variants

    def tile(self, name: str) -> Tile:
        """A tensor-level op may take a whole tensor by its name."""
        if isinstance(self.types.get(name), Tile):
            return super().tile(name)
        # In a scope, the result of a loop of the orchestration function may go by the name of its carry.
        tensor = self._parameters.get(name) or self.types[name]
        assert isinstance(tensor, Tensor | TensorValue)
        return Tile(tensor.shape, tensor.dtype)

    def dtype(self, dtype: DType) -> str:
        return "pl.FP32" if dtype is DType.PAIRS else f"pl.{dtype.value}"

    def index(self, index: Scalar | Condition) -> str:
        if isinstance(index, Condition):
            if isinstance(index.left, str) and isinstance(index.right, int):
                return spell(index)
            return f"{self._side(index.left)} {index.op} {self._side(index.right)}"
        return super().index(index if isinstance(index, float) else substitute(index, self._as_indices))

    def _side(self, side: Index | Condition) -> str:
        return f"({self.index(side)})" if isinstance(side, Condition) and side.is_compound else self.index(side)

    def is_simple(self, scalar: Scalar) -> bool:
        """Says whether it is written as a constant or a name."""
        return isinstance(scalar, int | float) or (isinstance(scalar, str) and scalar not in self._as_indices)

    def is_float(self, scalar: Scalar) -> bool:
        return isinstance(scalar, float) or (isinstance(scalar, str) and self.types[scalar] is Number.FLOAT)

    def element(self, scalar: Scalar) -> str:
        """Writes it as a tensor's element."""
        return self.index(scalar) if self.is_float(scalar) else f"pl.cast({self.index(scalar)}, pl.INT32)"

    def scalar_operand(self, node: Apply, on_tensors: bool) -> str | None:
        if node.scalar is None:
            return None
        dtype = self.tile(node.args[0] if node.args else node.name).dtype
        if isinstance(node.scalar, int | float) and on_tensors and node.args and dtype.size < 4:
            # A bare literal has 32 bits, and a tensor-level op would promote its result to that.
            return f"pl.const({node.scalar}, {self.dtype(dtype)})"
        if isinstance(node.scalar, int) or self.is_float(node.scalar):
            return self.index(node.scalar)
        # An index is no operand of a tile op, and has no cast to a float.
        integer = self.element(node.scalar)
        return integer if dtype is DType.INT32 else f"pl.cast({integer}, pl.FP32)"

    def tensor_type(self, tensor: Tensor) -> str:
        kind = "pld.DistributedTensor" if tensor.is_window else "pl.Tensor"
        return f"{kind}[{self.indices(extents_of(tensor))}, {self.dtype(tensor.dtype)}]"

    def is_declared_result(self, tensor: Tensor) -> bool:
        return tensor.role.is_result and not (tensor.is_window and self._has_plain_windows)

    def parameter(self, tensor: Tensor, with_view: bool) -> str:
        """`with_view` spells out the layout of an input."""
        if tensor.dtype is DType.SCALE:
            # Scales are few along the depth, which tells those of a left operand from those of a right one.
            layout = "pl.MX_A_ZZ" if tensor.shape[0] > tensor.shape[1] else "pl.MX_B_NN"
            return f"{tensor.name}: pl.Tensor[{list(tensor.shape)}, {self.dtype(tensor.dtype)}, {layout}]"
        if tensor.narrowed or (with_view and tensor.role is Role.INPUT and not tensor.is_window):
            valid = self.indices((*tensor.shape[:-1], valid_symbol(tensor))) if tensor.narrowed else None
            view = call("pl.TensorView", valid_shape=valid, layout="pl.TensorLayout.ND")
            return f"{tensor.name}: pl.Tensor[{self.indices(extents_of(tensor))}, {self.dtype(tensor.dtype)}, {view}]"
        if self.is_declared_result(tensor):
            return f"{tensor.name}: {_DIRECTIONS[tensor.role]}[{self.tensor_type(tensor)}]"
        return f"{tensor.name}: {self.tensor_type(tensor)}"

    def return_type(self, tensors: Iterable[Tensor]) -> str:
        types = [self.tensor_type(tensor) for tensor in tensors]
        return types[0] if len(types) == 1 else f"tuple[{', '.join(types)}]"
