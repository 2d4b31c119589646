"""The values of orchestration code, and C++'s conversions and operators on them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.numeric import DTYPES, DType, Number, fit, truncated_quotient, wrap
from fuzzgen.emulator.ordering import Direction, Task
from fuzzgen.emulator.tensors import Tensor

_Expected = TypeVar("_Expected")
# The runtime's src/common/task_interface/data_type.h, MAX_TENSOR_DIMS.
MAX_RANK = 5

NUMBER_TYPES: dict[str, DType] = {
    "bool": DTYPES["ui8"],
    "int": DTYPES["i32"],
    "size_t": DTYPES["ui64"],
    "half": DTYPES["f16"],
    "bfloat16_t": DTYPES["bf16"],
    "float": DTYPES["f32"],
    "double": DTYPES["f64"],
    **{f"int{bits}_t": DTYPES[f"i{bits}"] for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": DTYPES[f"ui{bits}"] for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class TaskId:
    task: Task | None = None


@dataclass
class CreateInfo:
    name: str
    shape: list[int]
    dtype: DType
    manual_dep: bool
    initial_bits: int | None = None


@dataclass(frozen=True)
class Outputs:
    id: TaskId
    tensors: list[Tensor]


@dataclass
class Predicate:
    """A task runs only if `compare(tensor[indices], target)` holds."""

    tensor: Tensor | None = None
    rank: int = 0
    indices: list[int] = field(default_factory=lambda: [0] * MAX_RANK)
    compare: Callable[[int, int], bool] | None = None
    target: int = 0


@dataclass
class TaskArguments:
    tensors: list[tuple[Direction, Tensor | CreateInfo]] = field(default_factory=list)
    scalars: list[int] = field(default_factory=list)
    dependencies: list[Task] = field(default_factory=list)
    blocks: int = 1
    sync_start: bool = False
    predicate: Predicate | None = None


@dataclass(frozen=True)
class EntryArguments:
    tensors: list[Tensor]
    scalars: list[int]


@dataclass(frozen=True)
class OfUnknownType:
    """What a variable of an unknown type holds until something is assigned to it."""

    type: str


OBJECT_TYPES: dict[str, type] = {
    "ChipTensor": Tensor,
    "PTO2TaskId": TaskId,
    "TaskOutputTensors": Outputs,
    "CoreTaskArgs": TaskArguments,
    "CoreTaskPredicate": Predicate,
    "TensorCreateInfo": CreateInfo,
    "MixedKernels": list,
}


def expect(value: object, kind: type[_Expected]) -> _Expected:
    if not isinstance(value, kind):
        if isinstance(value, OfUnknownType):
            raise Unsupported(f"the type {value.type[:80]}")
        raise Fault(FaultKind.TYPE, f"{type(value).__name__} where {kind.__name__} is expected")
    return value


def number(value: object) -> Number:
    return value if isinstance(value, float) else expect(value, int)


def integers(value: object, count: object) -> list[int]:
    """Returns the first `count` elements of an array of integers."""
    return [expect(element(value, index), int) for index in range(expect(count, int))]


def checked_index(array: object, index: object) -> int:
    position, length = expect(index, int), len(expect(array, list))
    if not 0 <= position < length:
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"element {position} of an array of {length}")
    return position


def element(array: Any, index: object) -> Any:
    position = checked_index(array, index)
    if array[position] is None:
        raise Fault(FaultKind.UNWRITTEN, f"element {position} of an array is read before it is set")
    return array[position]


def copy_of(tensor: Tensor) -> Tensor:
    return replace(tensor, shapes=list(tensor.shapes), strides=list(tensor.strides))


def converter(type: str) -> Callable[[Any], Any]:
    """Returns what happens to a value when a variable of `type` takes it."""

    def of_unknown_type(value: Any) -> Any:
        """An object shows its own class. A number does not show how wide its type is."""
        if isinstance(value, int | float):
            raise Unsupported(f"the type {type[:80]}")
        return copy_of(value) if isinstance(value, Tensor) else value

    if type == "bool":
        return lambda value: int(bool(number(value)))
    if type in NUMBER_TYPES:
        dtype = NUMBER_TYPES[type]
        return lambda value: fit(number(value), dtype)
    if type == "ChipTensor":
        return lambda value: copy_of(expect(value, Tensor))
    if type == "auto":
        return lambda value: copy_of(value) if isinstance(value, Tensor) else value
    if type in OBJECT_TYPES:
        return lambda value: expect(value, OBJECT_TYPES[type])
    return of_unknown_type


def _divide(a: Number, b: Number) -> Number:
    if isinstance(a, float) or isinstance(b, float):
        return float(np.divide(float(a), float(b)))
    return truncated_quotient(a, b)


def _remainder(a: Number, b: Number) -> Number:
    return expect(a, int) - expect(b, int) * _divide(a, b)


def _multiply(a: Number, b: Number) -> Number:
    product = a * b
    return wrap(product, 64) if isinstance(product, int) else product


# Each operator with its precedence. `&&` and `||` are not here because they may skip an operand.
OPERATORS: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "*": (7, _multiply),
    "/": (7, _divide),
    "%": (7, _remainder),
    "+": (6, operator.add),
    "-": (6, operator.sub),
    "<": (5, operator.lt),
    "<=": (5, operator.le),
    ">": (5, operator.gt),
    ">=": (5, operator.ge),
    "==": (4, operator.eq),
    "!=": (4, operator.ne),
    "&": (3, lambda a, b: expect(a, int) & expect(b, int)),
}
