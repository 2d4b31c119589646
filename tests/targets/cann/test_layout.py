"""The search for fields, on imitations of the wheel's objects."""

import ctypes

import pytest

from fuzzgen.targets.cann.running import layout
from fuzzgen.targets.cann.running.layout import Layout, Measurer, UnknownLayout

LIBC = ctypes.CDLL(None)
LIBC.calloc.restype = ctypes.c_size_t
FUNCTION, OPERATION, NO_POINTER = 0x1000, 0x2000, 0xDEAD
BYTES = layout.program_arguments()["x"].tobytes()


def place(content, room=0):
    address = LIBC.calloc(1, len(content) + room)
    ctypes.memmove(address, content, len(content))
    return address


def packed(words):
    return bytes((ctypes.c_uint64 * len(words))(*words))


def struct(*words):
    """Zeros follow it, so that the search meets no neighbour."""
    return place(packed(words), room=1024)


def vector(content):
    content = content if isinstance(content, bytes) else packed(content)
    start = place(content)
    return start, start + len(content), start + len(content)


def plain_buffer():
    return struct(*vector(BYTES), NO_POINTER, 7, *vector(layout.SHAPE))


def plain_view(buffer, shape, valid):
    return buffer, NO_POINTER, *vector(shape), *vector(valid), *vector((0, 0))


def measure(make_buffer=plain_buffer, view_fields=plain_view, steps=layout.STEPS):
    def view(shape, valid):
        block = struct(0, 0, *view_fields(make_buffer(), shape, valid))
        return block + 16, block

    x, out = view(layout.SHAPE, layout.SHAPE), view(layout.SHAPE, layout.SHAPE)
    window = view(layout.WINDOW, layout.VALID_IN_WINDOW)
    measurer = Measurer()
    measurer.observe("parameter", struct(*x), 0)
    measurer.observe("parameter", struct(*out), 0)
    measurer.observe("operands", struct(*vector(x), *vector(out)), 0)
    measurer.observe("call", struct(NO_POINTER, 0, OPERATION, struct(*vector(x)), 0, struct(*vector(window))), 0)
    measurer.observe("view op", OPERATION, struct(NO_POINTER, *vector((0, 0)), *vector(layout.SLICE_OFFSET)))
    measurer.observe("control flow", struct(NO_POINTER, 13, struct(0, FUNCTION, *vector(x * steps)), 1), FUNCTION)
    return measurer.layout()


def test_each_field_is_found_where_it_lies():
    assert measure() == Layout(0, 16, 40, 64, 0, 0, 40, 16, 24, 40, 0, 24, 0, 32)


def test_bytes_behind_a_pointer_are_found():
    found = measure(lambda: struct(0, struct(*vector(BYTES)), NO_POINTER, 7, *vector(layout.SHAPE)))
    assert (found.buffer_bytes, found.bytes_are_shared, found.buffer_shape) == (8, 1, 32)


def test_fields_in_another_order_are_found():
    found = measure(
        view_fields=lambda buffer, shape, valid: (1, *vector((0, 0)), *vector(valid), *vector(shape), buffer)
    )
    assert (found.view_offset, found.view_valid, found.view_shape, found.view_buffer) == (8, 32, 56, 80)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"make_buffer": lambda: struct(place(BYTES), len(BYTES), *vector(layout.SHAPE))}, "`view_buffer` was not"),
        ({"make_buffer": lambda: struct(*vector(BYTES), *layout.SHAPE)}, "`buffer_shape` was not"),
        ({"view_fields": lambda buffer, shape, valid: plain_view(buffer, shape, shape)}, "`view_shape` was not"),
        ({"view_fields": lambda *fields: (*plain_view(*fields), *vector((0, 0)))}, "`view_offset` was found twice"),
        ({"steps": 1}, "`captures` was not"),
    ],
    ids=["bytes without a vector", "shape in an array", "no valid shape", "two offsets", "a step is missing"],
)
def test_a_field_that_is_not_certain_is_never_guessed(change, complaint):
    with pytest.raises(UnknownLayout, match=complaint):
        measure(**change)
