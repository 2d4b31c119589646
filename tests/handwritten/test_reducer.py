"""Shrinking printed IR, with a test of its text in the compiler's place."""

from fuzzgen.handwritten.captured import Captured
from fuzzgen.handwritten.reducer import Reduction
from tests.handwritten.programs import PRINTED

ORIGINAL = Captured("printed", PRINTED, {"x": 0, "y": 0})


def reduced(*needed):
    return Reduction(ORIGINAL, lambda candidate: all(part in candidate.source for part in needed), 60).run()


def test_only_what_the_failure_needs_is_left():
    source = reduced("tile.abs(t)", "tile.load(", "self.kernel(").source
    assert not any(part in source for part in ("pl.range", "tile.neg", "tile.add"))
    assert "tile.abs(t)" in source


def test_a_loop_that_is_needed_keeps_two_iterations():
    assert "pl.range(2)" in reduced("pl.range(", "self.kernel(").source


def test_a_parameter_that_goes_takes_its_argument_with_it():
    smallest = reduced("tile.store(", "self.kernel(")
    assert list(smallest.arguments) == ["y"]
    assert "self.kernel(y)" in smallest.source


def test_with_no_time_or_no_smaller_failure_the_program_stays():
    assert Reduction(ORIGINAL, lambda candidate: False, 60).run() is ORIGINAL
    assert Reduction(ORIGINAL, lambda candidate: "pl.range(4)" not in candidate.source, 0).run() is ORIGINAL
