"""Each trigger holds of a program that fails on the wheel, and not of a near one that passes there."""

import pytest

from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Apply, Load, Loop, Retile, Store
from tests.store.test_conditions import migrated
from tests.targets.cann.kernels import program_of

LOAD = Load("v0", "x0", (0, 0), (32, 32))
COMPUTED = (Retile(16, 16), LOAD, Apply("v1", "neg", ("v0",)))


def store(name, *offsets):
    return Store(name, "out0", offsets or (0, 0))


def two_constants(first, second, op="muls"):
    return program_of(
        LOAD, Apply("v1", "muls", ("v0",), first), Apply("v2", op, ("v0",), second), store("v1"), store("v2", 32, 0)
    )


def unrolled(start, stop, step):
    return program_of(
        Loop("i0", start, stop, step, (Load("v0", "x0", (0, 0), (1, 8)), store("v0", "i0", 0)), kind="unroll")
    )


def stacked(second):
    return program_of(*COMPUTED, Apply("v2", "stack", ("v0", second)), store("v2"))


def stored_slice(shape, offsets):
    return program_of(*COMPUTED, Apply("v2", "slice", ("v1",), shape=shape, offsets=offsets), store("v2"))


def trimmed(valid):
    return program_of(*COMPUTED, Apply("v2", "trim", ("v1",), offsets=valid), Apply("v3", "abs", ("v2",)), store("v3"))


def retiled(columns, first_row):
    load = Load("v0", "x0", (first_row, 0), (16, 64))
    ops = (Apply("v1", "neg", ("v0",)), Retile(16, columns), Apply("v2", "abs", ("v1",)))
    return program_of(Loop("i0", 0, 2, 1, (Retile(16, 32), load, *ops, store("v2", arith("*", "i0", 16), 0))))


def in_a_loop(*body, before=()):
    return program_of(*before, Loop("i0", 0, 2, 1, (*body, store(body[-1].name, arith("*", "i0", 32), 0))))


def moving_slice(source):
    return Apply("v2", "slice", (source,), shape=(8, 8), offsets=("i0", 0))


def trimmed_then_used(rows):
    trim = Apply("v2", "trim", ("v1",), offsets=(rows, 32))
    return in_a_loop(*COMPUTED[1:], trim, Apply("v3", "abs", ("v2",)))


def trimmed_load(first_row):
    trim = Apply("v2", "trim", ("v1",), offsets=(32, 50))
    load = Load("v0", "x0", (first_row, 0), (32, 64))
    return in_a_loop(load, Apply("v1", "neg", ("v0",)), trim, Apply("v3", "abs", ("v2",)))


def by_subscript(*offsets):
    return program_of(LOAD, store("v0", *offsets), variants=("open_starts",))


@pytest.mark.parametrize(
    ("name", "failing", "passing"),
    [
        ("constants_print_alike", two_constants(1e-7, 3e-7), two_constants(4e-7, 6e-6)),
        ("constants_print_alike", two_constants(1e-7, 3e-7), two_constants(1e-7, 3e-7, "adds")),
        ("unrolling_changes_iterations", unrolled(1, 4, 1), unrolled(2, 5, 1)),
        ("unrolling_changes_iterations", unrolled(2, 8, 2), unrolled(0, 8, 2)),
        ("assembles_only_loads", stacked("v0"), stacked("v1")),
        ("stores_window_of_several_tiles", stored_slice((24, 32), (0, 0)), stored_slice((24, 32), (8, 0))),
        ("stores_window_of_several_tiles", stored_slice((8, 32), (0, 0)), stored_slice((8, 16), (0, 0))),
        ("stores_uneven_part_of_a_first_tile", stored_slice((9, 16), (0, 0)), stored_slice((8, 16), (0, 0))),
        ("stores_uneven_part_of_a_first_tile", stored_slice((16, 9), (0, 0)), stored_slice((16, 9), (0, 16))),
        ("trims_tiles_unequally", trimmed((32, 10)), trimmed((32, 29))),
        ("trims_tiles_unequally", trimmed_load("i0"), trimmed_load(8)),
        ("retiles_a_runtime_extent", retiled(24, "i0"), retiled(16, "i0")),
        ("retiles_a_runtime_extent", retiled(24, "i0"), retiled(24, 8)),
        (
            "slices_on_chip_at_a_runtime_offset",
            in_a_loop(*COMPUTED[1:], moving_slice("v1")),
            in_a_loop(moving_slice("v1"), before=COMPUTED[1:]),
        ),
        ("computes_with_a_runtime_trim", trimmed_then_used(arith("+", "i0", 8)), trimmed_then_used(8)),
        ("stores_with_only_a_stop", by_subscript(0, 8), by_subscript(8, 8)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_trigger_tells_the_two_apart(name, failing, passing):
    assert migrated(name, "cann").matches(failing.facts)
    assert not migrated(name, "cann").matches(passing.facts)
