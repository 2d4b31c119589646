from dataclasses import replace

import pytest

from fuzzgen.doctor.features import FeatureProbe, feature_probes
from fuzzgen.doctor.ops import OpProbe, op_probes
from fuzzgen.targets.registry import TARGETS

PL = TARGETS["pl"]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_row_has_a_program_with_its_op_and_at_most_one_other(target):
    probes = op_probes(target)
    probed = {(probe.op, target.limits[probe.backend].rows[probe.style][probe.op]) for probe in probes}
    assert probed == {row for limits in target.limits.values() for rows in limits.rows.values() for row in rows.items()}
    for probe in probes:
        program = probe.program(target)
        assert program and probe.op in program.ops and len(program.ops) <= 2, probe


def test_a_row_that_takes_nothing_has_no_program():
    limits = PL.limits["a2a3"]
    rows = {"add": replace(limits.rows["function"]["add"], dtypes=frozenset())}
    target = replace(PL, limits={"a2a3": replace(limits, rows={"function": rows})})
    assert OpProbe("add", "a2a3", "function").program(target) is None


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_feature_has_a_program_that_shows_it(target):
    for probe in feature_probes(target, ()):
        program = probe.program(target)
        assert program and probe.feature in program.features, probe


def test_a_feature_is_probed_clear_of_known_bugs_unless_it_is_their_trigger():
    for planner in PL.planners:
        assert FeatureProbe("slice", (frozenset({f"planner:{planner}"}),)).program(PL).case.planner != planner
    assert "slice" in FeatureProbe("slice", (frozenset({"slice"}),)).program(PL).features
