"""Passes a scalar from one `pl.at` scope to a later kernel."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.features.control_flow.indices import runtime_data
from fuzzgen.generate.features.control_flow.scalars import combined_with_rows_from
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.vector_kernels import chain, new_vector_kernel, tile_for
from fuzzgen.generate.features.orchestration.calls import new_scratch, with_half_the_ops
from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import arith


def scalar_from_a_scope(b: Builder, request: KernelRequest) -> Tensor:
    first, tile = with_half_the_ops(request), tile_for(b, request, request.shape)
    between = new_scratch(b, request)
    with b.kernel("scope") as scope:
        exported = scope.export(b.let(arith("+", runtime_data(b), 1)))
        with each_tile(b, between, tile) as cell:
            b.store(chain(b, first, between, cell), between, cell.offsets)
    b.add(scope.call)

    output = request.result(b)
    with new_vector_kernel(b, tile) as kernel:
        row = kernel.scalar(exported)
        with each_tile(b, output, tile) as cell:
            value = chain(b, replace(first, inputs=(between,)), output, cell)
            b.store(combined_with_rows_from(b, value, row), output, cell.offsets)
    b.add(kernel.call)
    return output


EXPORTED_SCALARS = Feature(
    "exported_scalars",
    Group.ORCHESTRATION,
    "A scalar that one `pl.at` scope computes and a later kernel uses",
    lambda facts: facts.kernel.exports,
    (KernelGenerator(scalar_from_a_scope, weight=0.5),),
)
