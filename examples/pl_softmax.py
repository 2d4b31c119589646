"""A softmax for the `pl` compiler. Check it with `fuzzgen check examples/pl_softmax.py`.

To see a failure, change `row_sum` to `row_max`.
"""

import pypto.language as pl
import torch

ROWS, COLS, TILE = 64, 128, 16


@pl.jit
def softmax(x: pl.Tensor[[ROWS, COLS], pl.FP32], y: pl.Out[pl.Tensor[[ROWS, COLS], pl.FP32]]):
    for block in pl.spmd(ROWS // TILE):
        first = block * TILE
        rows = x[first : first + TILE, :]
        weights = pl.exp(pl.row_expand_sub(rows, pl.row_max(rows)))
        y[first : first + TILE, :] = pl.row_expand_div(weights, pl.row_sum(weights))
    return y


if __name__ == "__main__":
    x, y = torch.randn(ROWS, COLS), torch.zeros(ROWS, COLS)
    softmax(x, y)
    torch.testing.assert_close(y, x.softmax(dim=-1))
