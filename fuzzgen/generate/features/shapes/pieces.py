"""Data that is only moved: plain copies, and local tensors that are assembled from pieces."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest, OpGenerator
from fuzzgen.generate.builder.values import combine, fresh, store_in_new_output
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import tile_for
from fuzzgen.generate.features.shapes.views import STACK, joined
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.types import Tile
from fuzzgen.kernel_facts.facts import Facts


def copy_kernel(b: Builder, request: KernelRequest) -> Tensor:
    output, tile = request.result(b), tile_for(b, request, request.shape)
    with new_kernel(b, tile) as kernel, each_tile(b, request.main, tile) as cell:
        b.store(b.load(request.main, cell.offsets, cell.shape, cell.valid), output, cell.offsets)
    b.add(kernel.call)
    return output


def copy_beside(b: Builder, x: str) -> str:
    """A view of an input goes straight to another output. It may be an operand too."""
    view = fresh(b, b.tile(x))
    store_in_new_output(b, view)
    return combine(b, x, view) if b.chance(0.5) else x


def side_by_side(b: Builder, x: str) -> str:
    return joined(b, x, "side_by_side", axis=1)


def _stores_a_load(facts: Facts) -> bool:
    return facts.flows("load", "store")


COPIES = Feature(
    "copies",
    Group.VIEWS,
    "A load that is stored as it is",
    _stores_a_load,
    (
        KernelGenerator(copy_kernel, weight=0.5, fits=lambda request: len(request.inputs) == 1),
        OpGenerator(copy_beside, weight=0.5),
    ),
)
LOCAL_TENSORS = Feature(
    "local_tensors",
    Group.VIEWS,
    "A tensor that a kernel assembles from values or views, and then reads",
    lambda facts: facts.made_by("stack"),
    (STACK, OpGenerator(side_by_side, weight=0.5, fits=Tile.is_whole_matrix)),
)
