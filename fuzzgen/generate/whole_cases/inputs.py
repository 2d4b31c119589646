"""Chooses the shapes and the dtype of a case, and the input tensors of each kernel."""

from collections.abc import Sequence

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.cube.matmuls import BATCH_BROADCAST, CUBE_TAILS, MATMUL, MATMUL_BATCH
from fuzzgen.generate.features.routing.moe import MOE_FINALIZE, MOE_RE_ROUTING
from fuzzgen.generate.features.routing.rows import GATHER_ROWS, PAGED_CACHE, SCATTER_ROWS, SEGMENTS
from fuzzgen.generate.features.shapes.tails import DYNAMIC_DIMS, TAILS
from fuzzgen.generate.features.shapes.views import RANK1, RANK3, RANK4
from fuzzgen.generate.features.vector.dtypes import BF16, CASTS, FEATURE_OF_DTYPE, FP16, INT8, INT16
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import DType, Shape

_BY_ROWS = (GATHER_ROWS, SCATTER_ROWS, SEGMENTS, PAGED_CACHE, MOE_FINALIZE, MOE_RE_ROUTING)
"""These take one matrix, with few rows."""


class Inputs:
    def __init__(self, b: Builder, entry: Entry) -> None:
        self._builder, self._entry = b, entry
        self._dtype = b.settings.input_dtype or b.rng.choice(
            [each for each, feature in FEATURE_OF_DTYPE.items() if b.maybe(feature)] or [DType.FP32]
        )
        listed = entry.input_shapes_list
        self._shape = entry.shape or (listed[0][0] if listed else _small_shape(b))
        self._shared: dict[tuple[int, Shape], Tensor] = {}

    def of_kernel(self, number: int, fed: Sequence[Tensor], count: int) -> tuple[Tensor, ...]:
        """Returns `count` inputs, unless the config lists them. The first ones are those that other kernels feed."""
        if number < len(self._entry.input_shapes_list):
            shapes = self._entry.input_shapes_list[number]
        else:
            shapes = (self._shape,) * (1 if self._builder.has(*_BY_ROWS) else count)
        own = [self._input(position, shape) for position, shape in enumerate(shapes) if position >= len(fed)]
        return (*fed, *own)

    def _input(self, position: int, shape: Shape) -> Tensor:
        """Outside `sequential` mode, kernels share the inputs that they have in the same place."""
        b = self._builder
        if self._entry.mode == "sequential" or (position, shape) not in self._shared:
            dynamic = b.maybe(DYNAMIC_DIMS, 0.7) and shape[0] > 1
            self._shared[position, shape] = b.tensors.input(shape, self._dtype, dynamic=dynamic)
        return self._shared[position, shape]


def _small_shape(b: Builder) -> Shape:
    """Returns one that suits the features that are on."""
    rng = b.rng
    rows, columns = rng.choice((8, 16, 16, 32, 32, 48, 64)), rng.choice((8, 16, 32, 32, 64))
    if b.has(MATMUL) or any(feature.group is Group.CUBE for feature in b.policy.weights):
        rows, columns = max(rows, 16), max(columns, 32)
        if b.maybe(CUBE_TAILS):
            rows += rng.randint(1, 15)
    elif b.maybe(TAILS):
        rows, columns = rows + rng.randint(1, 7), max(columns, 16) + rng.choice((0, 0, 4, 11))
    if b.has(*_BY_ROWS):
        return min(rows, 16), max(columns, 16)
    if b.has(CASTS, FP16, BF16, INT16):
        columns = max(columns, 16)
    if b.has(INT8):
        columns = max(columns, 32)
    if b.maybe(MATMUL_BATCH, 0.8) or b.maybe(BATCH_BROADCAST, 0.8) or b.maybe(RANK3):
        batch = rng.choice((1, 2, 2, 3, 3)) if b.has(MATMUL_BATCH) else rng.randint(2, 3)
        return batch, min(rows, 32), min(columns, 32)
    if b.maybe(RANK4):
        return 2, rng.randint(1, 3), min(rows, 16), min(columns, 32)
    if b.maybe(RANK1):
        return (rows * columns // 4,)
    return rows, columns
