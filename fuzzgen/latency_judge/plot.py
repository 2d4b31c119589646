"""`judge --plot`: draws the speedups of a judgement."""

import io
import math
import warnings
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.report import headline
from fuzzgen.latency_judge.rules import Judgement
from fuzzgen.store.files import write_bytes
from fuzzgen.text import printable

_KINDS = ("png", "svg", "pdf")
_ROWS_DRAWN = 60
_LABEL_LENGTH = 60
_LARGEST_RATIO = 1e6


def write_plot(judgement: Judgement, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _KINDS:
        raise InputError(f"{path}: the name of a plot must end in one of .{', .'.join(_KINDS)}")
    image = io.BytesIO()
    with warnings.catch_warnings():
        # A case's name may use letters that the font lacks. The report still has it in full.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _draw(judgement).savefig(image, format=kind, dpi=120, bbox_inches="tight")
    write_bytes(path, image.getvalue())


def _draw(judgement: Judgement) -> Figure:
    rows = sorted(judgement.rows, key=lambda row: row.speedup.value)[:_ROWS_DRAWN]
    points = [(printable(row.name)[:_LABEL_LENGTH], row.speedup) for row in rows]
    if judgement.geomean:
        points.append(("geometric mean", judgement.geomean))

    figure = Figure(figsize=(7, 1.2 + 0.22 * len(points)))
    axes = figure.subplots()
    for height, (_, speedup) in enumerate(points):
        colour = "tab:red" if speedup.slow else "tab:blue"
        marker = "X" if speedup.slow else "o"
        if speedup.interval:
            axes.plot([_position(end) for end in speedup.interval], [height, height], color=colour)
        axes.plot(_position(speedup.value), height, marker, color=colour)
    axes.axvline(0, color="grey", linewidth=1)
    axes.axvline(_position(judgement.threshold), color="tab:red", linewidth=1, linestyle="--")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{2**power:.3g}x"))
    axes.set_yticks(range(len(points)), [label for label, _ in points], fontsize=8, parse_math=False)
    axes.set_ylim(len(points), -1)
    shown = f", the lowest {len(rows)} of {len(judgement.rows)}" if len(rows) < len(judgement.rows) else ""
    label = f"speedup, old / new{shown}; dashed: the threshold\n{printable(str(judgement.metric))}"
    axes.set_xlabel(label, parse_math=False)
    axes.set_title(f"{headline(judgement)} (rule {judgement.rule})", fontsize=10)
    return figure


def _position(speedup: float) -> float:
    """On a log scale, twice as slow is as far from 1 as twice as fast."""
    return math.log2(min(max(speedup, 1 / _LARGEST_RATIO), _LARGEST_RATIO))
