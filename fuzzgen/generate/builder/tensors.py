"""Makes the tensors of the case under construction, and draws their first values."""

from collections.abc import Callable
from random import Random

from fuzzgen.contracts import Contract
from fuzzgen.generate.builder.policy import Settings
from fuzzgen.ir.case import Fill, Role, Tensor
from fuzzgen.ir.shapes import check_shape
from fuzzgen.ir.types import INTEGERS, DType, Shape
from fuzzgen.oracle.inputs import contract_fill
from fuzzgen.oracle.memory import Contents


class Tensors:
    def __init__(self, rng: Random, settings: Settings, new_name: Callable[[str], str]) -> None:
        self._rng, self._settings, self._new_name = rng, settings, new_name
        self.by_name: dict[str, Tensor] = {}
        self.contents: dict[str, Contents] = {}

    def input(self, shape: Shape, dtype: DType, fill: Fill | None = None, dynamic: bool = False) -> Tensor:
        name = self._new_name("x")
        return self._add(Tensor(name, shape, dtype, Role.INPUT, fill or self._fill(name, dtype), dynamic))

    def indices(self, shape: Shape, contract: Contract, seed: int | None = None, dtype: DType = DType.INT32) -> Tensor:
        return self.input(shape, dtype, contract_fill(contract, self.seed() if seed is None else seed))

    def output(self, shape: Shape, dtype: DType, role: Role = Role.OUTPUT, dynamic: bool = False) -> Tensor:
        name = self._new_name("t" if role is Role.SCRATCH else "out")
        fill = self._fill(name, dtype) if role is Role.INOUT else None
        return self._add(Tensor(name, shape, dtype, role, fill, dynamic))

    def filled_scratch(self, shape: Shape, dtype: DType, value: int) -> Tensor:
        return self._add(Tensor(self._new_name("t"), shape, dtype, Role.SCRATCH, initial_value=value))

    def seed(self) -> int:
        return self._rng.getrandbits(31)

    def _add(self, tensor: Tensor) -> Tensor:
        check_shape(tensor.shape)
        self.contents[tensor.name] = Contents.at_start(tensor)
        # A name that an undo has freed goes to the end again, so the table stays in the order of making.
        self.by_name.pop(tensor.name, None)
        self.by_name[tensor.name] = tensor
        return tensor

    def _fill(self, name: str, dtype: DType) -> Fill:
        init = self._settings.tensor_init_type
        if init == "constant":
            number = int(name.lstrip("xout"))
            return Fill("halves", args=(4 + number,))
        if self._settings.constant_inputs:
            return Fill("halves", args=(2 if init == "ones" else 0,))
        if self._settings.exact or dtype in INTEGERS:
            return Fill("integers", self.seed(), (0 if init == "range" else -8, 9))
        return Fill("range" if init == "range" else "normal", self.seed())
