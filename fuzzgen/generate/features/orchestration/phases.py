"""Two kernels that work band by band, one on the result of the other: in one loop, or in two phases."""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.features.orchestration.bands import band_by_band, call_for_band, draw_bands, each_band
from fuzzgen.generate.features.orchestration.calls import call_in_loop, new_scratch, with_half_the_ops
from fuzzgen.ir.case import Case, Tensor
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find


def _two_steps(b: Builder, request: KernelRequest) -> tuple[KernelRequest, Tensor, KernelRequest]:
    """Returns the request for each kernel, and the tensor between them."""
    first = with_half_the_ops(request)
    between = new_scratch(b, request)
    return first, between, replace(first, inputs=(between, request.main) if b.chance(0.3) else (between,))


def two_calls_in_a_loop(b: Builder, request: KernelRequest) -> Tensor:
    first, between, second = _two_steps(b, request)
    output, bands = request.result(b), draw_bands(b, request, request.shape)
    with each_band(b, bands.count) as number:
        call_for_band(b, first, between, bands, number)
        call_for_band(b, second, output, bands, number)
    return output


def two_phases(b: Builder, request: KernelRequest) -> Tensor:
    first, between, second = _two_steps(b, request)
    band_by_band(b, first, between)
    output = request.result(b)
    # From three bands on, one fence between the phases takes fewer edges than all pairs do.
    band_by_band(b, second, output, at_least=3)
    return output


def windowize(b: Builder, case: Case) -> Case:
    on_blocks = {call.kernel for call in find(case.main, Call) if call.block_count is not None}
    kernels = []
    for kernel in case.kernels:
        can_be = kernel.name not in on_blocks and ("jit" not in case.variants or kernel.style in ("scope", "inline"))
        kernels.append(replace(kernel, windowize=can_be and b.chance(0.85)))
    return replace(case, kernels=tuple(kernels))


TWO_PHASES = KernelGenerator(two_phases, weight=0.7)
TWO_CALLS_IN_A_LOOP = KernelGenerator(two_calls_in_a_loop, weight=0.7)

WINDOWIZE = Feature(
    "windowize",
    Group.ORCHESTRATION,
    "`windowize=True`, with which a kernel gets only the windows that it touches",
    lambda facts: facts.kernel.windowize,
    (CaseEditor(windowize), KernelGenerator(call_in_loop), TWO_PHASES, TWO_CALLS_IN_A_LOOP),
)
