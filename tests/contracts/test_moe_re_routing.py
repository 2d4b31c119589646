import numpy as np
import pytest
import torch

from fuzzgen.contracts import Counts
from fuzzgen.contracts.moe_re_routing import get_input, moe_re_routing


def test_the_golden_on_a_small_example():
    tokens = torch.arange(14, dtype=torch.float16).reshape(7, 2)
    out, scales, index, totals = moe_re_routing(tokens, torch.tensor([[2, 1], [1, 3]], dtype=torch.int32))
    assert (index.dtype, index.tolist()) == (torch.int32, [0, 1, 3, 2, 4, 5, 6])
    assert (totals.dtype, totals.tolist()) == (torch.int32, [3, 4])
    assert torch.equal(out, tokens[[0, 1, 3, 2, 4, 5, 6]])
    assert (scales.dtype, scales.tolist()) == (torch.float32, [0.0] * 7)


def test_skewed_blocks_leave_in_the_order_of_expert_then_rank():
    counts = Counts(200).draw(np.random.default_rng(0), (3, 5))
    blocks = np.split(np.arange(200), np.cumsum(counts)[:-1])
    expected = np.concatenate([blocks[rank * 5 + expert] for expert in range(5) for rank in range(3)])
    _, scales, index, _ = moe_re_routing(torch.ones(200, 2), torch.tensor(counts), torch.arange(200.0))
    assert index.tolist() == scales.tolist() == expected.tolist()


@pytest.mark.parametrize("counts", [[[1, 1]], [[4, -1]]])
def test_the_golden_refuses_counts_that_do_not_cover_the_tokens(counts):
    with pytest.raises(ValueError, match="sum to A = 3"):
        moe_re_routing(torch.ones(3, 2), torch.tensor(counts))


def test_the_hook_spreads_the_tokens_and_puts_the_remainder_last():
    tokens, counts, scales = torch.ones(11, 2), torch.zeros(2, 2, dtype=torch.int32).T, torch.ones(11)
    result = get_input(tokens, counts, per_token_scales=scales, idx_type=0)
    assert result[0] is tokens and result[2] is scales
    assert (result[1].dtype, result[1].tolist()) == (torch.int32, [[2, 2], [2, 5]])
    assert not counts.any()
    assert get_input(tokens, counts)[2:] == [None]


@pytest.mark.parametrize("shape", [(2, 2), (0, 2)])
def test_the_hook_refuses_counts_that_cannot_all_be_positive(shape):
    with pytest.raises(ValueError, match=r"N\*E"):
        get_input(torch.ones(3, 2), torch.zeros(shape, dtype=torch.int64))
