"""Each key of a config does what the manual says, to whichever cases the seeds give."""

from collections import Counter

import numpy as np
import pytest

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Role
from fuzzgen.ir.nodes import Apply, If, Loop
from fuzzgen.ir.walk import walk
from fuzzgen.oracle.inputs import draw
from fuzzgen.targets.registry import TARGETS


def programs(count=6, target="pl", **keys):
    entry = Entry(**{"name": "a", "shape": (16, 32), "num_kernels": 1, **keys})
    return [generate(entry, instance, TARGETS[target]) for instance in range(count)]


def features(count=12, **keys):
    return {feature for program in programs(count, **keys) for feature in program.features}


def feeders(case):
    """For each kernel, the numbers of the kernels whose results it reads."""
    writers = {name: number for number, kernel in enumerate(case.kernels) for name in kernel.returns}
    return [{writers[t.name] for t in k.tensors if t.role is Role.INPUT and t.name in writers} for k in case.kernels]


def inputs(tensors):
    return [tensor for tensor in tensors if tensor.role is Role.INPUT]


def test_in_sequential_mode_each_kernel_feeds_the_next():
    assert all(feeders(each.case) == [set(), {0}, {1}] for each in programs(num_kernels=3))


def test_in_branching_mode_kernels_share_an_input_and_a_merge_joins_them():
    for each in programs(mode="branching", num_kernels=3):
        assert feeders(each.case) == [set(), set(), set(), {0, 1, 2}]
        assert set.intersection(*({t.name for t in kernel.tensors} for kernel in each.case.kernels[:3]))


def test_mixed_mode_has_a_fork_and_a_chain():
    for each in programs(mode="mixed", num_kernels=4):
        fed = feeders(each.case)
        assert max(Counter(number for sources in fed for number in sources).values()) > 1
        assert any(fed[number] for sources in fed for number in sources)


def test_the_number_of_kernels_is_drawn_from_its_range():
    assert {len(each.case.kernels) for each in programs(16, num_kernels=[1, 2], num_ops_range=1)} == {1, 2}


@pytest.mark.parametrize("ops", [2, 20])
def test_a_kernel_has_the_ops_asked_for_and_a_few_that_repair_domains(ops):
    counts = [sum(isinstance(s, Apply) for s in walk(p.case.kernels[0].body)) for p in programs(num_ops_range=ops)]
    assert ops <= min(counts) and max(counts) <= ops + 6


def test_the_seed_decides_the_case():
    assert programs(1, seed=1)[0].case == programs(1, seed=1)[0].case != programs(1, seed=2)[0].case


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(24, 40), (64, 1), (1, 64), (256,), (2, 8, 16), (256, 256)])
def test_inputs_and_outputs_have_the_shape_asked_for(target, shape):
    for each in programs(2, target, shape=shape):
        assert each.case.tensors[0].shape == each.case.results[0].shape == shape


def test_listed_shapes_go_to_their_kernels_and_the_rest_use_the_shape():
    listed = [[(32, 64), (32, 1)], [(8, 8)]]
    for each in programs(mode="branching", num_kernels=3, input_shapes_list=listed):
        first, second, third = ({t.shape for t in inputs(kernel.tensors)} for kernel in each.case.kernels[:3])
        assert first >= set(listed[0]) and (8, 8) in second and (16, 32) in third
        assert each.case.results[0].shape == (32, 64)


def test_an_input_fed_by_a_kernel_takes_that_kernels_shape():
    for each in programs(num_kernels=2, input_shapes_list=[[(32, 64)], [(8, 8)]]):
        assert each.case.results[0].shape == (32, 64)


@pytest.mark.parametrize(
    ("init", "holds"),
    [
        ("random", lambda x, n: abs(x.mean()) < 0.25 and 0.8 < x.std() < 1.2),
        ("normal", lambda x, n: abs(x.mean()) < 0.25 and 0.8 < x.std() < 1.2),
        ("range", lambda x, n: 0 <= x.min() < 0.1 and 0.9 < x.max() < 1),
        ("constant", lambda x, n: (x == 2 + n / 2).all()),
        ("ones", lambda x, n: (x == 1).all()),
        ("zeros", lambda x, n: not x.any()),
    ],
)
def test_inputs_are_filled_as_their_init_type_says(init, holds):
    for each in programs(tensor_init_type=init, num_kernels=2):
        assert all(holds(draw(tensor), n) for n, tensor in enumerate(inputs(each.case.tensors)))


def test_exact_numerics_leave_no_tolerance():
    for each in programs(numerics="exact", enable_advanced_ops=True):
        assert not any(np.any(output.slack) for output in each.outputs.values())


def test_options_reach_the_case():
    case = programs(1, atol=0.5, rtol=0.25, backend="a5", planner="dsa_rp", description="d")[0].case
    assert (case.atol, case.rtol, case.backend, case.planner, case.description) == (0.5, 0.25, "a5", "DSA_RP", "d")


def test_advanced_ops_and_control_flow_show_only_when_enabled():
    assert features() == set()
    assert features(30, enable_advanced_ops=True) >= {"reductions", "broadcasts", "matmul"}
    assert "for_loop" in features(enable_for_loop=True)
    assert features(enable_if_else=True) & {"if_index", "if_data"}
    assert "transpose" in features(features=["transpose"])


def test_a_probability_of_zero_leaves_its_statement_out():
    assert "for_loop" not in features(enable_for_loop=True, for_loop_probability=0)
    assert not features(enable_if_else=True, if_else_probability=0) & {"if_index", "if_data"}


def depth(block):
    return max((1 + depth(inner) for each in block for inner in each.blocks), default=0)


@pytest.mark.parametrize(("max_depth", "decay", "deepest"), [(1, 1, 1), (2, 1, 2), (3, 0, 1)])
def test_nesting_stops_at_the_depth_or_decays(max_depth, decay, deepest):
    keys = {"enable_if_else": True, "if_else_probability": 1, "max_depth": max_depth, "depth_decay": decay}
    bodies = [each.case.kernels[0].body for each in programs(num_ops_range=12, **keys)]
    assert max(depth([s]) for body in bodies for s in walk(body) if isinstance(s, If)) == deepest


def test_a_loop_has_at_most_the_iterations_asked_for():
    cases = programs(12, enable_for_loop=True, for_loop_probability=1, max_for_loop_iterations=2)
    loops = [s for each in cases for s in walk(each.case.kernels[0].body) if isinstance(s, Loop) and s.carries]
    assert max(loop.iterations or 0 for loop in loops) == 2
