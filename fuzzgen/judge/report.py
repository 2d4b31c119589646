"""A judgement, or a first run, as text for a terminal or Markdown for a pull request."""

import re
from collections.abc import Callable, Iterable, Sequence

from fuzzgen.judge.rules import CONFIDENCE, Judgement, Row, Speedup
from fuzzgen.judge.side import Side, shared_metric

_Quote = Callable[[str], str]
_NAMES_SHOWN = 50
_MARKDOWN_ROWS = 300
"""Keeps the report inside the size of a pull request's comment."""


def printable(text: str) -> str:
    """Text from a results file, unable to break a line or to steer a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _code(text: str) -> str:
    """A code span, in which Markdown sees no link, mention or HTML."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    return f"{fence}{space}{printable(text)}{space}{fence}"


def as_text(judgement: Judgement) -> str:
    settings = f"threshold={judgement.threshold} min_count={judgement.min_count} cases={len(judgement.rows)}"
    table = _speedup_table(judgement, judgement.rows, printable)
    parts = [[settings], table, _facts(judgement, printable), _verdict(judgement, printable)]
    return _paragraphs(parts)


def as_markdown(judgement: Judgement) -> str:
    headline, *reasons = _verdict(judgement, _code)
    rows = sorted(judgement.rows, key=lambda row: row.speedup.value)[:_MARKDOWN_ROWS]
    summary = f"{len(rows)} of {len(judgement.rows)} cases, lowest speedup first"
    return _paragraphs(
        [
            [f"### {headline}"],
            reasons,
            [f"* {fact}" for fact in _facts(judgement, _code)],
            [f"<details><summary>{summary}</summary>"],
            _speedup_table(judgement, rows, _code),
            ["</details>"],
        ]
    )


def as_baseline(side: Side, markdown: bool) -> str:
    quote = _code if markdown else printable
    facts = [f"run: {quote(str(run))}" for run in side.runs]
    table: list[str] = []
    if side.latencies:
        facts.append(f"metric: {quote(str(shared_metric(side.runs)))}")
        rows = ([quote(name), f"{side.middle(name):.6g}"] for name in sorted(side.latencies))
        table = _table(["case", "latency"], rows)
    else:
        facts.append("metric: none, the run has no latencies")
    facts.append(f"cases: {len(side.passed)} passed, {len(side.failures)} did not")
    closing = "No earlier run is comparable, so this run is now the baseline."
    return _paragraphs([table, [f"* {fact}" for fact in facts] if markdown else facts, [closing]])


def _paragraphs(parts: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    ruler = ["---", *["---:"] * (len(header) - 1)]
    return [f"| {' | '.join(_cell(text) for text in row)} |" for row in [header, ruler, *rows]]


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def _speedup_table(judgement: Judgement, rows: Sequence[Row], quote: _Quote) -> list[str]:
    header = ["case", "old", "new", "speedup", *(["interval"] if judgement.rule == "noise" else [])]

    def cells(row: Row) -> list[str]:
        figures = [f"{row.old:.6g}", f"{row.new:.6g}", f"{row.speedup.value:.4f}x", _interval(row.speedup)]
        return [quote(row.name), *figures][: len(header)]

    return _table(header, map(cells, rows))


def _interval(speedup: Speedup) -> str:
    return "{:.4f}x to {:.4f}x".format(*speedup.interval) if speedup.interval else "too few runs"


def _speedup(speedup: Speedup) -> str:
    return f"{speedup.value:.4f}x" + (f" ({_interval(speedup)})" if speedup.interval else "")


def _facts(judgement: Judgement, quote: _Quote) -> list[str]:
    old, new, metric = judgement.old, judgement.new, judgement.metric
    facts = []
    if judgement.rule != "tilelang" or judgement.why:
        why = f", chosen because {judgement.why}" if judgement.why else ""
        facts.append(f"rule: {judgement.rule}{why}")
        facts += [f"old: {_some(list(map(str, old.runs)), quote)}"]
        facts += [f"new: {_some(list(map(str, new.runs)), quote)}"]
        if judgement.geomean:
            facts.append(f"geometric mean speedup: {_speedup(judgement.geomean)}")
    if judgement.rule == "noise":
        facts.append(f"intervals: {CONFIDENCE:.1%}, corrected for the number of cases")
    if not (old.latencies or new.latencies):
        facts.append("metric: none, the runs have no latencies")
    elif facts or metric.name or metric.unit:
        facts.append(f"metric: {quote(str(metric))}")

    runs = [*old.runs, *new.runs]
    lists = {
        "no unit stated, taken to be the same": [
            str(run.path) for run in runs if metric.unit and run.measured and not run.metric.unit
        ],
        "dropped, latency not finite and positive": sorted(old.dropped | new.dropped),
        "only in old": judgement.only_old,
        "only in new": judgement.only_new,
    }
    return facts + [f"{label} ({len(names)}): {_some(names, quote)}" for label, names in lists.items() if names]


def _some(names: Sequence[str], quote: _Quote) -> str:
    rest = f", and {len(names) - _NAMES_SHOWN} more (see --format json)" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(quote, names[:_NAMES_SHOWN])) + rest


def headline(judgement: Judgement) -> str:
    slow, failing = len(judgement.slow), len(judgement.newly_failing)
    count = f"{slow} of {len(judgement.rows)} cases slow"
    if judgement.regression:
        causes = [
            count if slow else "",
            "the geometric mean is slow" if judgement.all_slower else "",
            f"{failing} passed before and not now" if failing else "",
        ]
        return f"REGRESSION: {'; '.join(filter(None, causes))}"
    if judgement.nothing_compared:
        return "Nothing compared: no case in common has a latency on both sides"
    return f"No regression: {count}" + (f", and it takes {judgement.min_count}" if slow else "")


def _verdict(judgement: Judgement, quote: _Quote) -> list[str]:
    return [
        headline(judgement),
        *(f"- slow: {quote(row.name)} {_speedup(row.speedup)}" for row in judgement.slow),
        *(f"- now {quote(status)}: {quote(name)}" for name, status in judgement.newly_failing.items()),
    ]
