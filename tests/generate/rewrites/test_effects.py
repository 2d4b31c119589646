"""Triggers see what a rewrite adds, so a known bug that it brings back is avoided and recognised."""

import re
from dataclasses import replace
from random import Random

import pytest

from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.program import validate
from fuzzgen.generate.rewrites.cases import spelled
from fuzzgen.generate.rewrites.catalogue import near
from fuzzgen.generate.whole_cases.respelling import with_rewrites
from fuzzgen.ir.index import Condition
from fuzzgen.ir.nodes import Apply, Carry, If, Loop
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.programs import kernels_of
from tests.cases import LOAD, case_of, store

NEGATED, STORED = Apply("v1", "neg", ("v0",)), store("v1")
INNER = (Apply("v2", "abs", ("v1",)), store("v2"))
CARRIES = (Carry("c0", "v1", "v3", "r0"), Carry("c1", "v2", "v4", "r1"))
TWO_CARRIES = Loop("i0", 0, 2, 1, (Apply("v3", "neg", ("c0",)), Apply("v4", "abs", ("c1",))), CARRIES)
IN_A_BRANCH = Loop("i0", 0, 2, 1, (If(Condition("<", "i0", 1), INNER),))


@pytest.mark.parametrize(
    ("body", "kind", "form", "tile"),
    [
        ((STORED,), "helpers", r"v1 = self.helper", {"op": "neg", "read_by": "alias"}),
        ((Loop("i0", 0, 1, 1, INNER),), "shared_names", r"v0 = pl.abs", {"made_by": "load", "read_by": "init"}),
        ((IN_A_BRANCH,), "shared_names", r"v0 = pl.abs", {"op": "abs", "read_by": "yield"}),
        (
            (Apply("v2", "abs", ("v0",)), TWO_CARRIES, Apply("v5", "add", ("r0", "r1")), store("v5")),
            "odd_names",
            r"[d-z]\w+ = pl.neg\(v0\)\n +c1 =",
            {"op": "abs", "read_by": {"role": "init", "position": 0}},
        ),
    ],
)
def test_a_trigger_sees_what_a_rewrite_means_and_the_rewrite_is_not_drawn_there(body, kind, form, tile):
    plain, trigger = validate(case_of(LOAD, NEGATED, *body)), Trigger.of("pl", [{"tile": tile}])
    rewrite = next(each.rewrite for each in near(spelled(plain), 1, [kind], choices=9) if re.search(form, each.text))
    assert not trigger.matches(kernels_of(plain))
    assert trigger.matches(kernels_of(replace(plain, case=replace(plain.case, rewrites=(rewrite,)))))
    for seed in range(10):
        other = with_rewrites(plain, [kind], Random(seed), [trigger])
        assert not trigger.matches(kernels_of(other)), bare_text(other)
