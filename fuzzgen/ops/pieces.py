"""The op that builds a kernel's local tensor from two pieces placed side by side."""

from dataclasses import replace

import numpy as np

from fuzzgen.ops import forms
from fuzzgen.ops.bounds import alike
from fuzzgen.ops.record import Op

OPS = [
    Op(
        "side_by_side",
        replace(forms.CONCAT, family="stack"),
        lambda x, y: np.concatenate((x, y), 1),
        "torch.cat([{x}, {y}], 1)",
        alike,
    ),
]
