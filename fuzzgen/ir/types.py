"""Element types, and the types of on-chip values."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from fuzzgen.ir.index import Index

Shape: TypeAlias = tuple[int, ...]


class Invalid(Exception):
    """A program breaks a rule of the IR or of its target. The generator and the reducer then try something else."""


def require(holds: object, rule: str) -> None:
    if not holds:
        raise Invalid(rule)


class DType(str, Enum):
    FP32 = "FP32"
    FP16 = "FP16"
    BF16 = "BF16"
    INT32 = "INT32"
    INT16 = "INT16"
    INT8 = "INT8"
    INT64 = "INT64"
    FP8 = "FP8E4M3FN"
    SCALE = "FP8E8M0"
    """A power of two, by which an MX matmul scales some 8-bit floats."""
    MASK = "MASK"
    """The result of a comparison. Its packing is the target's, so it only feeds a select."""
    PAIRS = "PAIRS"
    """The result of a sort: FP32 values, each followed by its position. Only the ops of sorting take it."""

    @property
    def size(self) -> int:
        return _SIZES.get(self, 4)


_SIZES = {DType.FP16: 2, DType.BF16: 2, DType.INT16: 2, DType.INT8: 1, DType.INT64: 8, DType.FP8: 1, DType.SCALE: 1}
HALVES = frozenset({DType.FP16, DType.BF16})
FLOATS = HALVES | {DType.FP32}
INTEGERS = frozenset({DType.INT8, DType.INT16, DType.INT32, DType.INT64})
NUMBERS = FLOATS | {DType.INT32}
"""Those that every target computes in."""
STORABLE = FLOATS | INTEGERS
"""Those that any tensor can hold."""
MICROSCALED = frozenset({DType.FP8, DType.SCALE})
"""Only inputs of MX matmuls hold these."""


class Space(str, Enum):
    VECTOR = "vector"
    MATRIX = "matrix"
    """Holds the operands of the cube unit."""
    ACCUMULATOR = "accumulator"
    GLOBAL = "global"
    """A whole tensor that stays off chip, as an op's operand. A `marked` one is an op's result, and is only stored."""
    LEFT = "left"
    """The cube's own buffer for a left operand. Most programs leave it to the compiler."""
    RIGHT = "right"

    @property
    def holds_operands(self) -> bool:
        return self in (Space.MATRIX, Space.LEFT, Space.RIGHT)


@dataclass(frozen=True, slots=True)
class Tile:
    shape: Shape
    dtype: DType
    valid: tuple[Index, ...] | None = None
    """The leading part that holds data, where that is not all of it."""
    space: Space = Space.VECTOR
    marked: bool = False
    """A compiler may keep padding or a layout in this value's type, so it cannot leave a loop or a branch."""

    @property
    def extent(self) -> tuple[Index, ...]:
        return self.valid or self.shape

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.size

    def is_whole(self) -> bool:
        return self.valid is None

    def is_whole_matrix(self) -> bool:
        return self.valid is None and len(self.shape) == 2

    def is_a_tensor(self) -> bool:
        return self.space is Space.GLOBAL and not self.marked

    def fits(self, other: "Tile") -> bool:
        """Says whether the two can be operands of one elementwise op."""
        return (
            self.shape == other.shape
            and self.dtype is other.dtype
            and self.valid == other.valid
            and self.space is other.space
        )


class Number(str, Enum):
    """The type of a scalar."""

    INDEX = "index"
    FLOAT = "float"


@dataclass(frozen=True, slots=True)
class TensorValue:
    """In the orchestration function: a view of a tensor, or a name that may stand for one of several tensors."""

    shape: Shape
    dtype: DType
    writable: bool
    has_data: bool
    """What is not written must stay as it was."""
    narrowed: bool = False


@dataclass(frozen=True, slots=True)
class Tasks:
    """In the orchestration function: the id of a task, or a list of that many ids. An id may also stand for no task."""

    count: int | None = None


TASK = Tasks()

Type: TypeAlias = Tile | Number | TensorValue | Tasks
