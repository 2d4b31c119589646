"""Real output of hw-native-sys/pypto at e2d0f78ae for a2a3, for the `program.txt` in each folder."""

from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from tests.emulator.snippets import counting

RECORDINGS = Path(__file__).parent / "recordings"


def arguments(name):
    return {
        "swap": [counting(), -counting(), np.zeros((16, 8), np.float32)],
        "ragged": [counting(19, 16) % 11, 0.5, np.zeros((19, 16), bfloat16)],
        "blocks": [
            counting(32, 16) % 7,
            counting(16, 16) % 5,
            np.array([1, 0], np.int32),
            np.zeros((32, 16), np.float32),
        ],
    }[name]
