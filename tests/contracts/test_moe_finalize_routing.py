import numpy as np
import pytest
import torch

from fuzzgen.contracts import Injection
from fuzzgen.contracts.moe_finalize_routing import get_input, moe_finalize_routing


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


@pytest.mark.parametrize("mode", range(4))
def test_the_golden_follows_the_formula_term_by_term(mode):
    rng = np.random.default_rng(mode)
    rows, top_k, experts, width = 5, 3, 4, 6
    x = rng.normal(size=(experts, 4, width) if mode % 2 else (rows * top_k, width))
    flat = x.reshape(-1, width)
    row_map = Injection(len(flat), 3 * (mode % 2)).draw(rng, (rows * top_k,))
    skip1, skip2 = rng.normal(size=(2, rows, width))
    bias, scales = rng.normal(size=(experts, width)), rng.normal(size=(rows, top_k))
    ids = rng.integers(-1, experts + 1, size=(rows, top_k))

    expected = skip1 + skip2
    for (i, k), expert in np.ndenumerate(ids):
        source = row_map[k * rows + i if mode < 2 else i * top_k + k]
        if source != -1:
            expected[i] += scales[i, k] * (flat[source] + (bias[expert] if 0 <= expert < experts else 0))

    arguments = [torch.tensor(a) for a in (x, row_map, skip1, skip2, bias, scales, ids)]
    np.testing.assert_allclose(moe_finalize_routing(*arguments, mode), expected, rtol=1e-12)
    assert np.array_equal(arguments[0], x) and np.array_equal(arguments[2], skip1)


def test_without_scales_each_row_has_one_term():
    assert moe_finalize_routing(torch.tensor([[1.0], [2.0]]), ints([1, 0])).tolist() == [[2.0], [1.0]]


def test_a_dropped_term_adds_nothing_even_if_it_is_not_finite():
    nan = torch.full((1, 1), torch.nan)
    out = moe_finalize_routing(nan[None], ints([-1]), torch.ones(1, 1), None, nan, nan, ints([[0]]), 1)
    assert out.tolist() == [[1.0]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_accumulates_in_fp32(dtype):
    x = torch.tensor([[4096.0], [1.0], [-4096.0]], dtype=dtype)
    out = moe_finalize_routing(x, ints([0, 1, 2]), scales=torch.ones(1, 3, dtype=dtype))
    assert (out.dtype, out.item()) == (dtype, 1.0)


@pytest.mark.parametrize(
    ("row_map", "keywords", "reason"),
    [
        ([0, -2], {}, r"\[1\] is -2"),
        ([2, 0], {}, r"\[0\] is 2"),
        ([0, 1], {"drop_pad_mode": 4}, "drop_pad_mode is 4"),
        ([0, 1], {"scales": torch.ones(1, 3)}, "not a multiple of K = 3"),
    ],
)
def test_the_golden_refuses_a_map_that_it_cannot_follow(row_map, keywords, reason):
    with pytest.raises(ValueError, match=reason):
        moe_finalize_routing(torch.ones(2, 4), ints(row_map), **keywords)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_the_hook_redraws_only_the_live_entries_of_the_map(dtype):
    x, scales = torch.ones(2, 2, 8), torch.ones(3, 2)
    row_map = torch.tensor([[0, -1, 0], [0, 0, -1]], dtype=dtype)
    result = get_input(x, expanded_src_to_dst_row=row_map, scales=scales, drop_pad_mode=1, other="kept out")
    assert [id(t) for t in result] == [id(t) for t in (x, result[1], None, None, None, scales, None)]
    assert result[1].dtype == dtype
    assert torch.equal(result[1] == -1, row_map == -1)
    Injection(4, 2).check(result[1])
    assert row_map.tolist() == [[0, -1, 0], [0, 0, -1]]


def test_the_hook_draws_the_same_map_on_every_call_and_leaves_global_randomness_alone():
    state = torch.get_rng_state()
    first, second = (get_input(torch.ones(64, 2), ints([0] * 64))[1] for _ in range(2))
    assert first.tolist() == second.tolist() != list(range(64))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("entries", [[], [0, 0, 0]])
def test_the_hook_keeps_a_map_that_is_empty_or_has_more_entries_than_rows(entries):
    row_map = ints(entries)
    result = get_input(torch.ones(2, 4), row_map)
    assert len(result) == 7 and result[1] is row_map
