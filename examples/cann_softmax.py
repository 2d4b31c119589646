"""A softmax for the `cann` compiler. Check it with `fuzzgen check examples/cann_softmax.py`.

To see a failure, change `pypto.sum` to `pypto.amax`.
"""

import pypto
import torch

COLS, TILE = 128, 16


@pypto.frontend.jit
def softmax(
    x: pypto.Tensor([pypto.DYNAMIC, COLS], pypto.DT_FP32), y: pypto.Tensor([pypto.DYNAMIC, COLS], pypto.DT_FP32)
):
    pypto.set_vec_tile_shapes(TILE, COLS)
    for block in pypto.loop(x.shape[0] // TILE):
        rows = pypto.view(x, [TILE, COLS], [block * TILE, 0])
        weights = pypto.exp(rows - pypto.amax(rows, dim=-1, keepdim=True))
        pypto.assemble(weights / pypto.sum(weights, dim=-1, keepdim=True), [block * TILE, 0], y)


if __name__ == "__main__":
    x, y = torch.randn(64, COLS), torch.zeros(64, COLS)
    softmax(x, y)
    torch.testing.assert_close(y, x.softmax(dim=-1))
