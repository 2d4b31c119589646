from dataclasses import replace

import pytest

from fuzzgen.doctor.features import FeatureProbe, feature_probes
from fuzzgen.doctor.lacking import functions_called, lacking_ops
from fuzzgen.doctor.operands import by_type_rule
from fuzzgen.doctor.ops import op_probes
from fuzzgen.ir.limits import KernelLimits
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.patterns.trigger import Trigger

PL = TARGETS["pl"]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_row_has_a_program_with_its_op_and_most_have_at_most_one_other(target):
    probes = op_probes(target)
    probed = {(probe.op, target.limits[probe.backend].kernels[probe.style].ops[probe.op]) for probe in probes}
    kernels = [kernel for limits in target.limits.values() for kernel in limits.kernels.values()]
    assert probed == {row for kernel in kernels for row in kernel.ops.items()}
    programs = {probe: probe.program(target) for probe in probes}
    assert [probe for probe, program in programs.items() if not program or probe.op not in program.ops] == []
    assert sum(len(program.ops) <= 2 for program in programs.values()) > 0.75 * len(programs)


def test_a_row_that_takes_nothing_has_no_program():
    limits = PL.limits["a2a3"]
    rows = {"add": replace(limits.kernels["function"].ops["add"], dtypes=frozenset())}
    target = replace(PL, limits={"a2a3": replace(limits, kernels={"function": KernelLimits(rows, {})})})
    assert by_type_rule("add", target, "a2a3", "function") is None


def test_an_op_is_lacking_until_a_row_or_a_probe_writes_one_of_its_names():
    offered = {"exp": {"exp"}, "adds": {"adds", "add"}, "load": {"load"}, "tanh": {"tanh"}}
    target = replace(PL, offered_ops=lambda: offered)
    assert lacking_ops(target, functions_called("x = pl.load(a)")) == ["tanh"]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_feature_has_a_program_that_shows_it(target, monkeypatch):
    monkeypatch.setattr("fuzzgen.doctor.features._ENOUGH", 1)
    for probe in feature_probes(target, ()):
        program = probe.program(target)
        assert program and probe.feature in program.features, probe


def test_a_feature_is_probed_clear_of_known_bugs_unless_it_is_their_trigger():
    for planner in PL.planners:
        assert FeatureProbe("slice", (Trigger.of("pl", [{"planner": planner}]),)).program(PL).case.planner != planner
    assert "slice" in FeatureProbe("slice", (Trigger.of("pl", ["slice"]),)).program(PL).features
