"""Operations that make a view of a tensor or of a part of it, and that prefetch one."""

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.numeric import FP4_PAIR, DType, dtype_named
from fuzzgen.emulator.pto.builder import Builder, Extent, attributes_in, form, pattern, read
from fuzzgen.emulator.ranks.windows import WindowBuffer, followed, with_padding
from fuzzgen.emulator.rules import Part, Use, check
from fuzzgen.emulator.tensors import Tensor

_LIST = r"\[([^\[\]]*)\]"
POINTER = pattern(r"!pto\.ptr<([\w!.]+)>")
_VIEW, _PARTITION = (pattern(rf"!pto\.{kind}tensor_view<(?:[?\d]+x)+([\w!.]+)>") for kind in ("", "partition_"))
LAYOUTS = ("nd", "dn", "mx_a_zz", "mx_b_nn")
_CONTEXT, _EVENT, _SESSION = "!pto.prefetch_async_context", "!pto.async_event", "!pto.async_session"


def _part(builder: Builder, dtype: DType, extents: list[int], layout: str) -> Part:
    return Part(dtype, tuple([builder.kernel.initial[slot] for slot in extents]), layout)


def _in_pairs(numbers: list[int], axes: slice) -> list[int]:
    """A view of FP4 counts single numbers in the text, and here the bytes that hold two."""
    if any(number % 2 for number in numbers[axes]):
        raise Unsupported("a view of FP4 that does not start and end on a byte")
    numbers[axes] = [number // 2 for number in numbers[axes]]
    return numbers


@form("pto.make_tensor_view", rf"NAME, shape = {_LIST}, strides = {_LIST}(?: (\{{[^{{}}]*\}}))? ?: TYPE")
def _tensor_view(builder: Builder, name: str, shape: str, strides: str, attributes: str, type: str) -> None:
    layout = attributes_in(attributes, known=["layout"]).get("layout", "nd")
    (element,) = read(_VIEW, type)
    dtype = dtype_named(element)
    is_fp4 = dtype == FP4_PAIR
    pointer = builder.use(name, f"!pto.ptr<{element}>")
    extents, steps = builder.indices(shape), builder.indices(strides)
    if not extents or len(extents) != len(steps):
        raise Malformed(f"{len(extents)} extents but {len(steps)} strides")
    view = _part(builder, dtype, extents, layout)
    check(Use(builder.kernel.arch, "make_tensor_view", parts=[view], scalars=builder.scalars(steps)))
    if layout not in LAYOUTS or (is_fp4 and layout != "nd"):
        raise Unsupported(f"the tensor layout {layout}")
    builder.kernel.extents += [Extent(pointer, axis, slot) for axis, slot in enumerate(extents)]
    result = builder.result(type)
    builder.parts[result] = view

    def step(core: Core) -> None:
        sizes, distances = core.known(extents), core.known(steps)
        if is_fp4:
            sizes, distances = _in_pairs(sizes, slice(-1, None)), _in_pairs(distances, slice(-1))
        core.values[result] = core.values[pointer].relaid(sizes, distances)

    builder.emit(step)


@form("pto.partition_view", rf"NAME, offsets = {_LIST}, sizes = {_LIST} : TYPE -> TYPE")
def _partition(builder: Builder, name: str, offsets: str, sizes: str, source_type: str, type: str) -> None:
    if read(_VIEW, source_type) != read(_PARTITION, type):
        raise Fault(FaultKind.TYPE, "a partition has the element type of its tensor")
    source, starts, extents = builder.use(name, source_type), builder.indices(offsets), builder.indices(sizes)
    whole = builder.part(source)
    part = _part(builder, whole.dtype, extents, whole.layout)
    check(Use(builder.kernel.arch, "partition_view", parts=[part], scalars=builder.scalars(starts)))
    result = builder.result(type)
    builder.parts[result] = part
    is_fp4 = part.dtype == FP4_PAIR

    def step(core: Core) -> None:
        view: Tensor = core.values[source]
        first, shape = core.known(starts), [size if size > 0 else 0 for size in core.known(extents)]
        if is_fp4:
            first, shape = _in_pairs(first, slice(-1, None)), _in_pairs(shape, slice(-1, None))
        if isinstance(view.storage, WindowBuffer):
            view = with_padding(view)
        core.values[result] = view.part(first, shape, folding=True)

    builder.emit(step)


@form("pto.addptr", r"NAME, NAME : (?:!pto\.ptr)?<([\w!.]+)> -> (?:!pto\.ptr)?<\3>")
def _add_to_pointer(builder: Builder, name: str, offset: str, element: str) -> None:
    type = f"!pto.ptr<{element}>"
    source, slots, result = builder.use(name, type), builder.indices(offset), builder.result(type)

    def step(core: Core) -> None:
        core.values[result] = followed(core.values[source].element(*core.known(slots)))

    builder.emit(step)


# A prefetch only warms a cache. So these check their operands, and nothing runs.


@form("pto.make_prefetch_async_context", rf"\(NAME : !pto\.ptr<i8>\) -> {_CONTEXT}")
def _prefetch_context(builder: Builder, workspace: str) -> None:
    slot, kernel = builder.use(workspace, "!pto.ptr<i8>"), builder.kernel
    # The kernel's wrapper passes this parameter, and the task does not.
    kernel.parameters = [(name, value) for name, value in kernel.parameters if value.slot != slot]
    builder.result(_CONTEXT)


@form("pto.tprefetch_async", rf"\(NAME, NAME : TYPE, {_CONTEXT}\) -> {_EVENT}")
def _prefetch(builder: Builder, name: str, context: str, type: str) -> None:
    check(Use(builder.kernel.arch, "tprefetch_async", parts=[builder.part(builder.use(name, type))]))
    builder.use(context, _CONTEXT)
    builder.result(_EVENT)


@form("pto.get_prefetch_async_session", f"NAME : {_CONTEXT} -> {_SESSION}")
def _prefetch_session(builder: Builder, context: str) -> None:
    builder.use(context, _CONTEXT)
    builder.result(_SESSION)


@form("pto.comm.wait_async_event", rf"\(NAME, NAME : {_EVENT}, {_SESSION}\) -> i1")
def _wait_for_prefetch(builder: Builder, event: str, session: str) -> None:
    builder.use_all([event, session], [_EVENT, _SESSION])
    builder.result("i1", builder.new_slot(-1))
