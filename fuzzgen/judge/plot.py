"""Drawing a judgement's speedups."""

import io
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fuzzgen.errors import InputError
from fuzzgen.judge.report import headline, printable
from fuzzgen.judge.rules import Judgement

_KINDS = ("png", "svg", "pdf")
_ROWS_DRAWN = 60
_LABEL_LENGTH = 60
_WIDEST = 1e6


def write_plot(judgement: Judgement, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _KINDS:
        raise InputError(f"{path}: the name of a plot must end in one of .{', .'.join(_KINDS)}")
    image = io.BytesIO()
    with warnings.catch_warnings():
        # A case's name may use letters that the font lacks. The report still has it in full.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _draw(judgement).savefig(image, format=kind, dpi=120, bbox_inches="tight")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image.getvalue())
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None


def _draw(judgement: Judgement) -> Figure:
    rows = sorted(judgement.rows, key=lambda row: row.speedup.value)[:_ROWS_DRAWN]
    points = [(printable(row.name)[:_LABEL_LENGTH], row.speedup) for row in rows]
    if judgement.geomean:
        points.append(("geometric mean", judgement.geomean))

    figure = Figure(figsize=(7, 1.2 + 0.22 * len(points)))
    axes = figure.subplots()
    for height, (_, speedup) in enumerate(points):
        colour = "tab:red" if speedup.slow else "tab:blue"
        ends = speedup.interval or (speedup.value, speedup.value)
        # On a log scale, twice as slow is as far from 1 as twice as fast.
        low, value, high = np.log2(np.clip([ends[0], speedup.value, ends[1]], 1 / _WIDEST, _WIDEST))
        axes.plot([low, high], [height, height], color=colour)
        axes.plot(value, height, "X" if speedup.slow else "o", color=colour)
    axes.axvline(0, color="grey", linewidth=1)
    axes.axvline(float(np.log2(judgement.threshold)), color="tab:red", linewidth=1, linestyle="--")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{2**power:.3g}x"))
    axes.set_yticks(range(len(points)), [label for label, _ in points], fontsize=8, parse_math=False)
    axes.set_ylim(len(points), -1)
    shown = f", the lowest {len(rows)} of {len(judgement.rows)}" if len(rows) < len(judgement.rows) else ""
    label = f"speedup, old / new{shown}; dashed: the threshold\n{printable(str(judgement.metric))}"
    axes.set_xlabel(label, parse_math=False)
    axes.set_title(f"{headline(judgement)} (rule {judgement.rule})", fontsize=10)
    return figure
