"""MoE finalize routing: the PyTorch golden, and the `get_input` hook that CANN Bench calls."""

import math

import numpy as np
import torch
from torch import Tensor

from fuzzgen.contracts.indices import DROPPED, Distinct

# Fixed, so that a golden and a kernel that each call the hook see one map.
_SEED = 0


def moe_finalize_routing(
    expanded_permuted_rows: Tensor,
    expanded_src_to_dst_row: Tensor,
    skip1: Tensor | None = None,
    skip2: Tensor | None = None,
    bias: Tensor | None = None,
    scales: Tensor | None = None,
    expert_for_source_row: Tensor | None = None,
    drop_pad_mode: int = 0,
) -> Tensor:
    """`out[i] = skip1[i] + skip2[i] + sum over k of scales[i, k] * (X[map[p]] + bias[expert[i, k]])`.

    X is the first argument, and the map of `R*K` entries is the second. The skips are (R, H), `bias` is (E, H), and
    `scales` and the experts are (R, K). K is 1 without `scales`. p is `k*R + i` in modes 0 and 1, and `i*K + k` in
    modes 2 and 3. In modes 0 and 2, X is `(R*K, H)` and the map is a `Permutation`. In modes 1 and 3, X is (E, C, H),
    which is read flat, and the map keeps `ExpertSlots`.

    An entry of -1 drops its whole term, and any other entry outside X raises `ValueError`. An expert id outside [0, E)
    means no bias. Half precision accumulates in FP32.
    """
    if drop_pad_mode not in range(4):
        raise ValueError(f"drop_pad_mode is {drop_pad_mode!r}, not 0, 1, 2 or 3")
    x = expanded_permuted_rows.flatten(end_dim=-2)
    top_k = 1 if scales is None else scales.shape[1]
    sources = _sources(expanded_src_to_dst_row, top_k, len(x), by_column=drop_pad_mode < 2)

    wide = torch.promote_types(x.dtype, torch.float32)
    out = x.new_zeros((len(sources), x.shape[1]), dtype=wide)
    for skip in (skip1, skip2):
        if skip is not None:
            out += skip.to(wide)
    for k in range(top_k):
        live = sources[:, k] != DROPPED
        term = x[sources[live, k]].to(wide)
        if bias is not None and expert_for_source_row is not None:
            experts = expert_for_source_row.reshape(sources.shape)[live, k].long()
            known = (experts >= 0) & (experts < len(bias))
            term[known] += bias[experts[known]].to(wide)
        if scales is not None:
            term *= scales[live, k, None].to(wide)
        out[live] += term
    return out.to(x.dtype)


def get_input(
    expanded_permuted_rows: Tensor,
    expanded_src_to_dst_row: Tensor,
    skip1: Tensor | None = None,
    skip2: Tensor | None = None,
    bias: Tensor | None = None,
    scales: Tensor | None = None,
    expert_for_source_row: Tensor | None = None,
    drop_pad_mode: int = 0,
    **_attributes: object,
) -> list[Tensor | None]:
    """Returns the seven tensors, with each entry of the map that is not -1 redrawn as a distinct row of X.

    The draw is the same on every call. It does not keep a row inside its expert's block. If X has too few rows, the map
    is returned unchanged.
    """
    row_map = expanded_src_to_dst_row
    live = row_map != DROPPED
    count = int(live.sum())
    rows = math.prod(expanded_permuted_rows.shape[:-1])
    if 0 < count <= rows:
        distinct = Distinct(rows).draw(np.random.default_rng(_SEED), (count,))
        row_map = row_map.masked_scatter(live, torch.from_numpy(distinct).to(row_map))
    return [expanded_permuted_rows, row_map, skip1, skip2, bias, scales, expert_for_source_row]


def _sources(row_map: Tensor, top_k: int, rows: int, *, by_column: bool) -> Tensor:
    """Returns the map as (R, K)."""
    flat = row_map.flatten().long()
    if len(flat) % top_k:
        raise ValueError(f"expanded_src_to_dst_row has {len(flat)} entries, not a multiple of K = {top_k}")
    # PyTorch would read -2 as the second row from the end.
    outside = ((flat < DROPPED) | (flat >= rows)).nonzero()
    if len(outside):
        place = int(outside[0])
        raise ValueError(f"expanded_src_to_dst_row[{place}] is {int(flat[place])}, neither -1 nor in [0, {rows})")
    return flat.reshape(top_k, -1).T if by_column else flat.reshape(-1, top_k)
