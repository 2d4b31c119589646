"""MoE re-routing: the PyTorch golden, and the `get_input` hook that CANN Bench calls."""

import torch
from torch import Tensor


def moe_re_routing(
    tokens: Tensor, expert_token_num_per_rank: Tensor, per_token_scales: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Reorders blocks of tokens from (rank, expert) to (expert, rank).

    The tokens are (A, H), the counts are (N, E) and keep `Counts(A)`, and the scales are (A). It returns the tokens,
    their scales (FP32 zeros if there are none), the int32 gather index and each expert's count. The counts `[[2, 1],
    [1, 3]]` give the index `[0, 1, 3, 2, 4, 5, 6]` and the totals `[3, 4]`.
    """
    counts = expert_token_num_per_rank
    if int(counts.sum()) != len(tokens) or bool((counts < 0).any()):
        raise ValueError(
            f"expert_token_num_per_rank must hold counts that sum to A = {len(tokens)}: "
            f"the sum is {int(counts.sum())}, and {int((counts < 0).sum())} are negative"
        )
    ranks, experts = counts.shape
    expert_of_block = torch.arange(experts, device=counts.device).repeat(ranks)
    # A stable sort by expert keeps the ranks, and the tokens of a block, in order.
    index = expert_of_block.repeat_interleave(counts.flatten().long()).argsort(stable=True)
    scales = tokens.new_zeros(len(tokens), dtype=torch.float32) if per_token_scales is None else per_token_scales[index]
    return tokens[index], scales, index.int(), counts.sum(dim=0, dtype=counts.dtype)


def get_input(
    tokens: Tensor,
    expert_token_num_per_rank: Tensor,
    per_token_scales: Tensor | None = None,
    **_attributes: object,
) -> list[Tensor | None]:
    """Returns the three tensors, with the tokens spread evenly over the counts and the remainder in the last.

    It raises `ValueError` if there are fewer tokens than counts.
    """
    cells = expert_token_num_per_rank.numel()
    if not 0 < cells <= len(tokens):
        raise ValueError(
            f"every count must be positive, which needs A >= N*E > 0, but A = {len(tokens)} and N*E = {cells}"
        )
    share, remainder = divmod(len(tokens), cells)
    counts = expert_token_num_per_rank.new_full(expert_token_num_per_rank.shape, share)
    counts.view(-1)[-1] += remainder
    return [tokens, counts, per_token_scales]
