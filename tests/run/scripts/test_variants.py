"""Variants of a program's text. That they compute the same is tested with the compiler, in test_fuzzing.py."""

from random import Random

from fuzzgen.campaign.variants import draw_rewrites, variant
from fuzzgen.generate.rewrites.catalogue import near
from fuzzgen.generate.rewrites.sites import Source
from fuzzgen.generate.rewrites.structure import ONE
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.registry import TARGETS
from tests.run.scripts.programs import PRINTED

ORIGINAL = Captured("printed", PRINTED, {"x": 0, "y": 0})


def variants(kind, source=PRINTED):
    changes = [each.rewrite for each in near(Source(source, TARGETS["pl"]), 1, [kind], choices=8)]
    return [variant(Captured("printed", source, ORIGINAL.arguments), [change]) for change in changes]


def test_a_seed_gives_one_variant():
    first, again, other = (variant(ORIGINAL, draw_rewrites(PRINTED, Random(seed))).source for seed in (1, 1, 2))
    assert first == again != other


def test_the_value_that_the_compiler_cannot_know_reaches_each_kernel():
    changed = variants("branch_never_taken")[0]
    assert changed.arguments == {ONE: 1, "x": 0, "y": 0}
    assert f"self.kernel({ONE}, x, y)" in changed.source
    assert changed.source.count(f"(self, {ONE}: pl.Scalar[pl.INDEX], x") == 2


def test_no_statement_moves_past_its_reader_or_a_store():
    for each in variants("other_order"):
        order = [each.source.index(part) for part in ("tile.load(", "tile.abs(", "tile.add(", "tile.store(")]
        assert order == sorted(order)


def test_a_read_that_moves_past_an_assignment_keeps_the_old_value():
    lines = [line.strip() for line in variants("later_read")[0].source.splitlines()]
    alias, assignment, read = lines[lines.index("for i in pl.range(4):") + 1 :][:3]
    name = alias.partition(":")[0]
    assert alias.endswith(" = z") and assignment.startswith("z:") and read.endswith(f"pl.tile.neg({name})")


def test_a_program_that_declares_its_allocations_keeps_its_planner():
    declaring = PRINTED.replace(
        "pl.FP32, pl.Mem.Vec] = pl.tile.abs", 'pl.FP32, pl.MemRef("ub"), pl.Mem.Vec] = pl.tile.abs'
    )
    assert variants("other_planner") and not variants("other_planner", declaring)


def test_a_loop_that_stores_never_becomes_a_pipeline():
    storing = PRINTED.replace("pl.tile.add(z, a)\n", "pl.tile.add(z, a)\n            pl.tile.store(z, [0, 0], y)\n")
    assert any("pl.pipeline(" in each.source for each in variants("other_kind_of_loop"))
    assert not any("pl.pipeline(" in each.source for each in variants("other_kind_of_loop", storing))
