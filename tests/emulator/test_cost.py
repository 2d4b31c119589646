"""What a run costs."""

import numpy as np

from tests.emulator.instructions.running import X
from tests.emulator.snippets import Kernel


def test_cost_counts_instructions_bytes_and_the_highest_address(tmp_path):
    k = Kernel(X, np.zeros_like(X))
    k.store(k.op("tneg", [k.load(0, k.tile(0))], k.tile(1024)), 1)
    cost = k.run(tmp_path)
    assert (cost.instructions, cost.bytes_moved, cost.peak_memory, cost.total) == (3, 6 * 256, 1280, 9)
