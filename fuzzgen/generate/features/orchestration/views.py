"""Views of tensors in the orchestration function, passed to kernels as inputs and as outputs."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.features.control_flow.scalars import entry_scalar
from fuzzgen.generate.features.kernels.grids import each_tile
from fuzzgen.generate.features.kernels.vector_kernels import tile_for, vector_call
from fuzzgen.generate.features.orchestration.bands import draw_bands, each_band
from fuzzgen.generate.features.orchestration.calls import with_half_the_ops
from fuzzgen.generate.features.spelling.syntax import JIT
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import View, ViewKind
from fuzzgen.ir.shapes import origin, resized
from fuzzgen.ir.types import Shape, require
from fuzzgen.kernel_facts.facts import Facts

_ALIGNED = 16
"""Elements of any dtype in which a row is a multiple of 32 bytes."""


def _has_inputs_of_one_shape(request: KernelRequest) -> bool:
    return all(tensor.shape == request.shape and tensor.is_static for tensor in request.inputs)


def _call_on_windows(
    b: Builder, request: KernelRequest, output: Tensor, shape: Shape, offsets: tuple[Index, ...]
) -> None:
    """The kernel sees only this window of each tensor."""
    kind: ViewKind = "staged" if b.maybe(STAGED_OUTPUTS, 0.8) or not b.limits.writable_views else "slice"
    with ExitStack() as views:
        inputs = tuple(views.enter_context(b.view(tensor, shape, offsets)) for tensor in request.inputs)
        window = views.enter_context(b.view(output, shape, offsets, kind))
        b.add(vector_call(b, replace(request, inputs=inputs), window))


def windows_in_a_loop(b: Builder, request: KernelRequest) -> Tensor:
    """Passes bands of rows, or of columns, whose rows do not lie next to each other."""
    output, shape = request.result(b), request.shape
    if len(shape) > 1 and shape[-1] % (2 * _ALIGNED) == 0 and b.chance(0.4):
        axis, count = len(shape) - 1, 2
    else:
        axis, count = 0, draw_bands(b, request, shape).count
    length = shape[axis] // count
    with each_band(b, count) as number:
        offsets: list[Index] = list(origin(shape))
        offsets[axis] = arith("*", number, length)
        _call_on_windows(b, request, output, resized(shape, axis, length), tuple(offsets))
    return output


def two_windows(b: Builder, request: KernelRequest) -> Tensor:
    """Two kernels each write one part, at constant offsets."""
    output, shape = request.result(b), request.shape
    axis = b.rng.randrange(len(shape))
    unit = _ALIGNED if axis == len(shape) - 1 else 8
    require(shape[axis] >= 2 * unit, "too small to cut")
    cut = b.rng.randint(1, shape[axis] // unit - 1) * unit
    for start, length in b.rng.sample([(0, cut), (cut, shape[axis] - cut)], 2):
        part = with_half_the_ops(request)
        _call_on_windows(b, part, output, resized(shape, axis, length), resized(origin(shape), axis, start))
    return output


def window_of_a_larger_input(b: Builder, request: KernelRequest) -> Tensor:
    """One more input is cut out of a larger tensor, in one step or in two."""
    shape, dtype, output = request.shape, request.main.dtype, request.result(b)
    margins = [b.rng.choice((0, 2 * _ALIGNED)) for _ in shape]
    margins[b.rng.randrange(len(shape))] = 2 * _ALIGNED
    source = b.tensors.input(tuple(map(sum, zip(shape, margins, strict=True))), dtype)
    with ExitStack() as views:
        if b.chance(0.4):
            halfway = tuple(side + margin // 2 for side, margin in zip(shape, margins, strict=True))
            margins = [margin // 2 for margin in margins]
            source = views.enter_context(b.view(source, halfway, tuple(margins)))
        window = views.enter_context(b.view(source, shape, tuple(b.rng.choice((0, each)) for each in margins)))
        b.add(vector_call(b, replace(request, inputs=(*request.inputs, window)), output))
    return output


def item_of_a_larger_input(b: Builder, request: KernelRequest) -> Tensor:
    """One more input is chosen at run time from several, as a layer's weights are."""
    output, several = request.result(b), b.tensors.input((4, *request.shape), request.main.dtype)
    with b.view(several, request.shape, (entry_scalar(b),), "item") as item:
        b.add(vector_call(b, replace(request, inputs=(*request.inputs, item)), output))
    return output


def valid_columns_of_an_input(b: Builder, request: KernelRequest) -> Tensor:
    """The orchestration function says how many columns of a slice are valid, and the kernel updates only those of its
    output.
    """
    shape, tile = request.shape, tile_for(b, request, request.shape)
    require(not b.has(JIT), "`@pl.jit` takes no `pl.TensorView`")
    require(tile[-1] == shape[-1] and shape[0] % tile[0] == 0, "tiles of whole rows cover the input")
    output = b.tensors.output(shape, request.main.dtype, Role.INOUT)
    columns = b.let(arith("-", shape[-1], entry_scalar(b)))
    with b.view(request.main, shape, origin(shape), valid_columns=columns) as narrowed:
        with b.kernel() as kernel:
            valid = (tile[0], kernel.scalar(columns))
            with each_tile(b, output, tile) as cell:
                x = b.load(narrowed, cell.offsets, tile, valid)
                others = [b.load(each, cell.offsets, tile, valid) for each in request.inputs if each != request.main]
                b.store(grow(b, x, request.ops, joining=others), output, cell.offsets)
        b.add(kernel.call)
    return output


def _is_a_final_matrix(request: KernelRequest) -> bool:
    return request.final and _has_inputs_of_one_shape(request) and len(request.shape) == 2


def in_another_shape(b: Builder, request: KernelRequest) -> Tensor:
    output, size = request.result(b), math.prod(request.shape)
    widths = [width for width in (16, 32, 64, 128) if size % width == 0 and (size // width, width) != request.shape]
    require(widths, "the elements fit no other shape")
    width = b.rng.choice(widths)
    with ExitStack() as views:
        *inputs, reshaped = (
            views.enter_context(b.view(tensor, (size // width, width), kind="reshape"))
            for tensor in (*request.inputs, output)
        )
        inner = replace(request, inputs=tuple(inputs))
        if size // width % 16 == 0 and b.chance(0.3):
            half = (size // width // 2, width)
            with each_band(b, 2) as number:
                _call_on_windows(b, inner, reshaped, half, (arith("*", number, half[0]), 0))
        else:
            b.add(vector_call(b, inner, reshaped))
    return output


def views_around_calls(facts: Facts) -> list[View]:
    """Returns those that the kernel is given."""
    return [
        view
        for call in facts.calls
        for view in call.around
        if isinstance(view, View) and view.name in call.statement.tensors
    ]


def _is_given(kind: ViewKind) -> Callable[[Facts], bool]:
    return lambda facts: any(view.kind == kind for view in views_around_calls(facts))


_ON_WINDOWS = (
    KernelGenerator(windows_in_a_loop, weight=0.7, fits=_has_inputs_of_one_shape),
    KernelGenerator(two_windows, weight=0.3, fits=_has_inputs_of_one_shape),
)

ENTRY_SLICES = Feature(
    "entry_slices",
    Group.ORCHESTRATION,
    "Windows of tensors, cut in the orchestration function and passed as inputs and outputs",
    _is_given("slice"),
    (*_ON_WINDOWS, KernelGenerator(window_of_a_larger_input, weight=0.4, fits=_has_inputs_of_one_shape)),
)
STAGED_OUTPUTS = Feature(
    "staged_outputs",
    Group.ORCHESTRATION,
    "A kernel fills a new tensor, which the orchestration function assembles into a larger one",
    _is_given("staged"),
    _ON_WINDOWS,
)
ENTRY_ITEMS = Feature(
    "entry_items",
    Group.ORCHESTRATION,
    "`x[i]` in the orchestration function: a view without the first axis",
    _is_given("item"),
    (KernelGenerator(item_of_a_larger_input, weight=0.6, fits=_has_inputs_of_one_shape),),
)
NARROWED_ARGUMENTS = Feature(
    "narrowed_arguments",
    Group.ORCHESTRATION,
    "A slice whose valid shape reaches a kernel through a `pl.TensorView`",
    lambda facts: any(tensor.narrowed for tensor in facts.kernel.tensors),
    (KernelGenerator(valid_columns_of_an_input, weight=2.0, fits=_is_a_final_matrix),),
).as_rare()
ENTRY_RESHAPES = Feature(
    "entry_reshapes",
    Group.ORCHESTRATION,
    "Tensors that the orchestration function passes in another shape",
    _is_given("reshape"),
    (KernelGenerator(in_another_shape, fits=_has_inputs_of_one_shape),),
)
