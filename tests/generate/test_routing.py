"""The generated routing kernels against the goldens of `fuzzgen.contracts`, which share no code with them."""

import numpy as np
import pytest
import torch

from fuzzgen.contracts.moe_finalize_routing import moe_finalize_routing
from fuzzgen.contracts.moe_re_routing import moe_re_routing
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.oracle.inputs import draw
from fuzzgen.targets.registry import TARGETS


def routed(target, pattern):
    feature = pattern.partition(":")[0]
    entry = Entry(name="moe", shape=(12, 16), num_kernels=1, features=[feature])
    programs = (generate(entry, number, TARGETS[target]) for number in range(200))
    program = next(each for each in programs if each.case.kernels[0].pattern == pattern)
    return [torch.from_numpy(draw(each)) for each in program.case.tensors if each.fill], program.outputs


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("mode", range(4))
def test_finalize_routing_computes_its_definition(target, mode):
    inputs, outputs = routed(target, f"moe_finalize:{mode}")
    first, second, places, *rest, scales = inputs
    x, skip = (second, first) if mode % 2 else (first, second)
    # The expert ids are read only for a bias.
    biased = bool(rest) and rest[0].shape == scales.shape
    ids, bias = (rest.pop(0).long(), rest.pop()) if biased else (None, None)
    skip2 = rest[0] if rest else None
    assert scales.shape[1] > 1
    expected = moe_finalize_routing(x, places.long(), skip, skip2, bias, scales, ids, mode)
    np.testing.assert_allclose(outputs["out0"].value, expected, atol=1e-12)


@pytest.mark.parametrize("target", TARGETS)
def test_re_routing_computes_its_definition(target):
    (tokens, counts, scales, *_), outputs = routed(target, "moe_re_routing")
    expected = dict(zip(("out0", "out3", "out1", "out2"), moe_re_routing(tokens, counts.long(), scales), strict=True))
    assert {name: each.value.ravel().tolist() for name, each in outputs.items()} == {
        name: each.flatten().tolist() for name, each in expected.items()
    }
