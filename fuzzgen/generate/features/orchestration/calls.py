"""Arrangements of vector kernels in the orchestration function: in loops and branches, twice, in place, or on part of a
tensor.
"""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.features.control_flow.indices import condition_on
from fuzzgen.generate.features.control_flow.scalars import entry_scalar
from fuzzgen.generate.features.kernels.grids import Band
from fuzzgen.generate.features.kernels.vector_kernels import vector_call
from fuzzgen.generate.features.orchestration.bands import band_by_band, entry_loop_kind
from fuzzgen.generate.features.shapes.views import STACK
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.walk import tensors_read
from fuzzgen.kernel_facts.calls import loops_around_calls, shares_a_scratch_tensor
from fuzzgen.kernel_facts.facts import Facts


def new_scratch(b: Builder, request: KernelRequest) -> Tensor:
    return b.tensors.output(request.shape, request.main.dtype, Role.SCRATCH)


def with_half_the_ops(request: KernelRequest) -> KernelRequest:
    return replace(request, ops=max(request.ops // 2, 1))


def call_in_loop(b: Builder, request: KernelRequest) -> Tensor:
    output = request.result(b)
    band_by_band(b, request, output)
    return output


def call_in_branch(b: Builder, request: KernelRequest) -> Tensor:
    output = request.result(b)
    first, second = (vector_call(b, with_half_the_ops(request), output, reusable=True) for _ in range(2))
    with b.branch(condition_on(b, entry_scalar(b))) as branch:
        b.add(first)
        branch.then()
        b.add(second)
    return output


def call_twice(b: Builder, request: KernelRequest) -> Tensor:
    """The second call takes the result of the first."""
    source = request.main
    between = b.tensors.output(source.shape, source.dtype, Role.SCRATCH)
    call = vector_call(b, request, between, reusable=True)
    b.add(call)
    output = request.result(b)
    b.add(call.renamed({source.name: between.name, between.name: output.name}))
    return output


def _can_be_cut(request: KernelRequest) -> bool:
    return request.shape[0] >= 16 and not request.main.dynamic


def _two_bands(b: Builder, request: KernelRequest) -> list[Band]:
    """They cover the result, and come in any order."""
    rows = request.shape[0]
    cut = b.rng.randint(1, rows // 8 - 1) * 8
    return b.rng.sample([Band(0, cut), Band(cut, rows - cut)], 2)


def two_sources(b: Builder, request: KernelRequest) -> Tensor:
    """Two kernels each fill part of one scratch tensor."""
    output = request.result(b)
    for band in _two_bands(b, request):
        b.add(vector_call(b, with_half_the_ops(request), output, band))
    return output


def part_of_output(b: Builder, request: KernelRequest) -> Tensor:
    output = b.tensors.output(request.shape, request.main.dtype, Role.INOUT)
    b.add(vector_call(b, request, output, _two_bands(b, request)[0]))
    return output


def update_in_place(b: Builder, request: KernelRequest) -> Tensor:
    """The kernel updates an output, perhaps several times."""
    output = b.tensors.output(request.shape, request.main.dtype, Role.INOUT)
    repeated = b.maybe(CALL_LOOP)
    call = vector_call(b, replace(request, inputs=(*request.inputs, output)), output, reusable=repeated)
    if repeated:
        with b.loop(b.rng.randint(2, 3), kind=entry_loop_kind(b, independent=False)):
            b.add(call)
    else:
        b.add(call)
    return output


def _updated_tensors_are_read(facts: Facts) -> list[bool]:
    """Says so for each tensor that keeps what the kernel does not write."""
    kept = [tensor.name for tensor in facts.kernel.tensors if tensor.role is Role.INOUT]
    read = tensors_read(facts.kernel.body) if kept else set()
    return [name in read for name in kept]


CALL_LOOP = Feature(
    "call_loop",
    Group.ORCHESTRATION,
    "A loop around a kernel call",
    loops_around_calls,
    (KernelGenerator(call_in_loop),),
)
CALL_BRANCH = Feature(
    "call_branch",
    Group.ORCHESTRATION,
    "A branch around a kernel call",
    lambda facts: any("if" in call.places for call in facts.calls),
    (KernelGenerator(call_in_branch),),
)
CALLED_TWICE = Feature(
    "called_twice",
    Group.ORCHESTRATION,
    "One kernel called from two places",
    lambda facts: len(facts.calls) > 1,
    (
        KernelGenerator(
            call_twice, fits=lambda request: request.main.shape == request.shape and not request.main.dynamic
        ),
    ),
)
SCRATCH_SOURCES = Feature(
    "scratch_sources",
    Group.VIEWS,
    "A scratch tensor filled from several sources",
    lambda facts: facts.made_by("stack") or shares_a_scratch_tensor(facts),
    (STACK, KernelGenerator(two_sources, fits=lambda request: _can_be_cut(request) and not request.final)),
)
PARTIAL_OUTPUT = Feature(
    "partial_output",
    Group.VIEWS,
    "An output written in part, whose rest must stay as it was",
    lambda facts: not all(_updated_tensors_are_read(facts)),
    (KernelGenerator(part_of_output, fits=lambda request: _can_be_cut(request) and request.final),),
)
INOUT = Feature(
    "inout",
    Group.ORCHESTRATION,
    "A tensor that a kernel both reads and writes",
    lambda facts: any(_updated_tensors_are_read(facts)),
    (KernelGenerator(update_in_place, fits=lambda request: request.final),),
)
