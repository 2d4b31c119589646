"""Shrinking printed IR, with a test of its text in the compiler's place."""

from fuzzgen.run.scripts.captured import Captured
from fuzzgen.triage.reduce.engine import reduce
from fuzzgen.triage.reduce.source import Parsed, SourceShrinker
from tests.run.scripts.programs import PRINTED

ORIGINAL = Captured("printed", PRINTED, {"x": 0, "y": 0})


def smallest(is_interesting, seconds=60):
    return reduce(Parsed.of(ORIGINAL), SourceShrinker(), lambda each: is_interesting(each.captured.source), seconds)


def reduced(*needed):
    return smallest(lambda source: all(part in source for part in needed)).program.captured


def test_only_what_the_failure_needs_is_left():
    source = reduced("tile.abs(t)", "tile.load(", "self.kernel(").source
    assert not any(part in source for part in ("pl.range", "tile.neg", "tile.add"))
    assert "tile.abs(t)" in source


def test_a_loop_that_is_needed_keeps_two_iterations():
    assert "pl.range(2)" in reduced("pl.range(", "self.kernel(").source


def test_a_parameter_that_goes_takes_its_argument_with_it():
    result = reduced("tile.store(", "self.kernel(")
    assert list(result.arguments) == ["y"]
    assert "self.kernel(y)" in result.source


def test_with_no_time_or_no_smaller_failure_the_program_stays():
    assert smallest(lambda source: False).program.captured is ORIGINAL
    out_of_time = smallest(lambda source: "pl.range(4)" not in source, 0)
    assert out_of_time.program.captured is ORIGINAL and not out_of_time.is_minimal
