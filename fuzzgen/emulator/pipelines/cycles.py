"""How many cycles an instruction keeps its pipe busy.

The figures are those of pto-isa's cost model for a2a3 (`include/pto/costmodel/`), and serve for a5 too.
An instruction that it lacks has the figures of the hardware instructions that its header issues.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fuzzgen.emulator.instructions.overlap import REPEAT_BYTES
from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.pipelines.routes import SCALAR, Pipe
from fuzzgen.emulator.rules.table import family
from fuzzgen.emulator.tiles import BLOCK_BYTES, FRACTAL_LINES, Tile

CYCLES_PER_MICROSECOND = 1850

# In GiB/s, by the pipe and the on-chip memory that tells its paths apart (arch_config.hpp).
_BANDWIDTHS = {
    ("MTE2", "vec"): 100.9,
    ("MTE2", "mat"): 135.0,
    ("MTE3", "vec"): 188.46,
    ("MTE3", "mat"): 32.0,
    ("FIX", "acc"): 70.0,
    ("FIX", "mat"): 128.0,
    ("FIX", "vec"): 128.0,
    ("MTE1", "left"): 441.0,
    ("MTE1", "right"): 220.5,
}
_OTHER_BANDWIDTH = 32.0
_CUBE_START = 6


class _Rate(NamedTuple):
    """The cycles of a vector instruction: to start, for each repeat, and for each row."""

    start: int
    repeat: float
    row: float = 0
    spans_rows: bool = False
    """A repeat runs on into the next row if no gap lies between them."""


_ARITHMETIC = "add sub mul max min"
# a2a3/cce_costmodel/cce_costmodel_vector_compute.hpp and a2a3/formula_costmodel/formula_params.csv
_RATES_BY_FORMS = {
    family("t", "mov extract insert concat"): _Rate(1, 0.43, spans_rows=True),
    family("t", "abs relu rsqrt not"): _Rate(13, 1, spans_rows=True),
    family("t", "exp log sqrt"): _Rate(13, 2, spans_rows=True),
    family("t", "adds subs muls maxs mins neg lrelu expands"): _Rate(14, 1),
    family("t", "cvt cmp cmps"): _Rate(16, 2),
    family("t", "div colexpanddiv colexpandexpdif"): _Rate(13, 4),
    family("t", "divs recip"): _Rate(45, 5),
    family("t", "addc subc addsc subsc xor xors ands ors prelu fillpad fillpad_expand"): _Rate(38, 4),
    family("t", "sel sels"): _Rate(30, 2, 31),
    family("t", "rem rems fmod fmods"): _Rate(0, 16, 200),
    family("trow", "sum prod"): _Rate(44, 2, 5),
    family("trow", "max min argmax argmin"): _Rate(10, 2),
    family("tcol", "sum prod max min argmax argmin"): _Rate(15, 2, 20),
    "trowexpand": _Rate(37, 1, 13),
    family("trowexpand", _ARITHMETIC): _Rate(31, 2),
    family("trowexpand", "div expdif"): _Rate(32, 4),
    "tmrgsort/runs tmrgsort/lists": _Rate(20, 20),
}
_RATES = {form: rate for forms, rate in _RATES_BY_FORMS.items() for form in forms.split()}
_BINARY = _Rate(12, 2)


def cycles_of(form: str, pipe: Pipe, tiles: Sequence[Tile], windows: Sequence[Window]) -> int:
    """`tiles` hold its data, with the destination last. `windows` are what it read and wrote."""
    if not windows:
        return 1
    if pipe == "M":
        return _matmul(form, tiles)
    largest = max(windows, key=lambda window: window.nbytes)
    if pipe == SCALAR:
        return max(largest.nbytes // largest.dtype.itemsize, 1)
    if pipe == "V":
        return _vector(_RATES.get(form, _BINARY), largest)
    bandwidth = _BANDWIDTHS.get((pipe, tiles[-1].type.space if tiles else "vec"), _OTHER_BANDWIDTH)
    return math.ceil(largest.nbytes * CYCLES_PER_MICROSECOND * 1e6 / (bandwidth * 2**30))


def _matmul(form: str, tiles: Sequence[Tile]) -> int:
    """The cube multiplies two fractals in one cycle, or in two if they are of FP32."""
    left, right = tiles[1:3] if form.endswith(".acc") else tiles[:2]
    m, (k, n) = 1 if form.startswith("tgemv") else left.valid[0], right.valid
    size = left.dtype.itemsize
    fractals = math.ceil(m / FRACTAL_LINES) * math.ceil(k * size / BLOCK_BYTES) * math.ceil(n / FRACTAL_LINES)
    return _CUBE_START + fractals * (2 if size == 4 else 1)


def _vector(rate: _Rate, window: Window) -> int:
    values = window.values
    rows = len(values) if values.ndim == 2 else 1
    is_one_piece = values.flags.f_contiguous or (rate.spans_rows and values.flags.c_contiguous)
    pieces = 1 if is_one_piece else rows
    repeats = pieces * math.ceil(window.nbytes / pieces / REPEAT_BYTES)
    return math.ceil(rate.start + rate.repeat * repeats + rate.row * rows)
