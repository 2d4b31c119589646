"""A judgement, or a first run, as text for a terminal or as Markdown for a pull request."""

import re
from collections.abc import Callable, Iterable, Sequence

from fuzzgen.judge.rules import CONFIDENCE, Judgement, Row, Speedup
from fuzzgen.judge.side import Side, shared_metric
from fuzzgen.text import printable

_Quote = Callable[[str], str]
"""Makes text from a results file safe to show."""
_NAMES_SHOWN = 50
_NOTES_SHOWN = 5
_MARKDOWN_ROWS = 300
"""Keeps the report inside the size of a pull request's comment."""


def as_text(judgement: Judgement) -> str:
    settings = f"threshold={judgement.threshold} min_count={judgement.min_count} cases={len(judgement.rows)}"
    return _paragraphs(
        [settings],
        _speedup_table(judgement, judgement.rows, printable),
        _facts(judgement, printable),
        [headline(judgement), *_reasons(judgement, printable)],
    )


def as_markdown(judgement: Judgement) -> str:
    rows = sorted(judgement.rows, key=lambda row: row.speedup.value)[:_MARKDOWN_ROWS]
    summary = f"{len(rows)} of {len(judgement.rows)} cases, lowest speedup first"
    return _paragraphs(
        [f"### {headline(judgement)}"],
        _reasons(judgement, _code_span),
        _bullets(_facts(judgement, _code_span)),
        [f"<details><summary>{summary}</summary>"],
        _speedup_table(judgement, rows, _code_span),
        ["</details>"],
    )


def as_baseline(side: Side, notes: Sequence[str], markdown: bool) -> str:
    """The report on a run that has no earlier run to be compared with."""
    quote = _code_span if markdown else printable
    facts = [f"run: {quote(str(run))}" for run in side.runs] + _notes(notes, quote)
    table: list[str] = []
    if side.latencies:
        facts.append(f"metric: {quote(str(shared_metric(side.runs)))}")
        rows = ([quote(name), f"{side.median(name):.6g}"] for name in sorted(side.latencies))
        table = _table(["case", "latency"], rows)
    else:
        facts.append("metric: none, the run has no latencies")
    facts.append(f"cases: {len(side.passed)} passed, {len(side.failures)} did not")

    if any(run.partial for run in side.runs):
        closing = "No earlier run is comparable. This run was interrupted, so it cannot be the baseline."
    elif not side.passed:
        closing = "No earlier run is comparable. No case passed in this run, so it cannot be the baseline."
    else:
        closing = "No earlier run is comparable, so this run is now the baseline."
    return _paragraphs(table, _bullets(facts) if markdown else facts, [closing])


def headline(judgement: Judgement) -> str:
    changes = judgement.changes
    slow = f"{len(judgement.slow)} of {len(judgement.rows)} cases slow"
    if judgement.regression:
        causes = []
        if judgement.slow:
            causes.append(slow)
        if judgement.geomean_slow:
            causes.append("the geometric mean is slow")
        if changes.newly_failing:
            causes.append(f"{len(changes.newly_failing)} passed before and not now")
        return f"REGRESSION: {'; '.join(causes)}"
    if changes.nothing_compared:
        return "Nothing compared: no case in common has a latency on both sides"
    if judgement.slow:
        slow += f", and it takes {judgement.min_count}"
    if changes.incomplete:
        return f"INCOMPLETE: {changes.incomplete}; {slow}"
    if changes.unchecked:
        return f"No regression: {slow}; {len(changes.unchecked)} could not be compared"
    return f"No regression: {slow}"


def _reasons(judgement: Judgement, quote: _Quote) -> list[str]:
    """The lines under the headline."""
    changes = judgement.changes
    lines = [f"- slow: {quote(row.name)} {_speedup(row.speedup)}" for row in judgement.slow]
    lines += [f"- now {quote(status)}: {quote(name)}" for name, status in changes.newly_failing.items()]
    if changes.lost_latency:
        lines.append(f"- no latency now: {_some(changes.lost_latency, quote)}")
    if missing := sorted(set(changes.unchecked) - set(changes.lost_latency)):
        may_have_failed = any(run.omits_failures for run in judgement.new.runs)
        label = "failed or not run" if may_have_failed else "missing now"
        lines.append(f"- {label}: {_some(missing, quote)}")
    return lines


def _facts(judgement: Judgement, quote: _Quote) -> list[str]:
    old, new, metric = judgement.old, judgement.new, judgement.metric
    # With `--rule tilelang` the report is TileLang's own, which says nothing of the rule or the runs.
    tilelang_was_asked = judgement.rule == "tilelang" and judgement.why is None
    facts = [] if tilelang_was_asked else _how_it_was_judged(judgement, quote)
    if not (old.latencies or new.latencies):
        facts.append("metric: none, the runs have no latencies")
    elif metric.name or metric.unit or not tilelang_was_asked:
        facts.append(f"metric: {quote(str(metric))}")

    without_unit = [str(run.path) for run in [*old.runs, *new.runs] if run.measured and not run.metric.unit]
    lists = {
        "no unit stated, taken to be the same": without_unit if metric.unit else [],
        "dropped, latency not finite and positive": sorted(old.dropped | new.dropped),
        "only in old": judgement.changes.only_old,
        "only in new": judgement.changes.only_new,
    }
    return facts + [f"{label} ({len(names)}): {_some(names, quote)}" for label, names in lists.items() if names]


def _how_it_was_judged(judgement: Judgement, quote: _Quote) -> list[str]:
    why = f", chosen because {judgement.why}" if judgement.why else ""
    facts = [
        f"rule: {judgement.rule}{why}",
        f"old: {_some([str(run) for run in judgement.old.runs], quote)}",
        f"new: {_some([str(run) for run in judgement.new.runs], quote)}",
        *_notes(judgement.notes, quote),
    ]
    if judgement.geomean:
        facts.append(f"geometric mean speedup: {_speedup(judgement.geomean)}")
    if judgement.rule == "noise":
        facts.append(f"intervals: {CONFIDENCE:.1%}, corrected for the number of cases")
    return facts


def _notes(notes: Sequence[str], quote: _Quote) -> list[str]:
    lines = [f"note: {quote(note)}" for note in notes[:_NOTES_SHOWN]]
    if len(notes) > _NOTES_SHOWN:
        lines.append(f"note: and {len(notes) - _NOTES_SHOWN} more (see --format json)")
    return lines


def _some(names: Sequence[str], quote: _Quote) -> str:
    """The first names, and how many others there are."""
    shown = ", ".join(map(quote, names[:_NAMES_SHOWN]))
    if len(names) > _NAMES_SHOWN:
        return f"{shown}, and {len(names) - _NAMES_SHOWN} more (see --format json)"
    return shown


def _speedup(speedup: Speedup) -> str:
    if speedup.interval:
        return f"{speedup.value:.4f}x ({_interval(speedup)})"
    return f"{speedup.value:.4f}x"


def _interval(speedup: Speedup) -> str:
    if speedup.interval is None:
        return "too few runs"
    low, high = speedup.interval
    return f"{low:.4f}x to {high:.4f}x"


def _speedup_table(judgement: Judgement, rows: Sequence[Row], quote: _Quote) -> list[str]:
    header = ["case", "old", "new", "speedup"]
    body = [[quote(row.name), f"{row.old:.6g}", f"{row.new:.6g}", f"{row.speedup.value:.4f}x"] for row in rows]
    if judgement.rule == "noise":
        header.append("interval")
        for cells, row in zip(body, rows, strict=True):
            cells.append(_interval(row.speedup))
    return _table(header, body)


def _table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    """A Markdown table with names in its first column and numbers in the others."""
    alignments = ["---"] + ["---:"] * (len(header) - 1)
    lines = []
    for row in [header, alignments, *rows]:
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def _code_span(text: str) -> str:
    """Inside a code span, Markdown sees no link, mention or HTML."""
    longest_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_backticks + 1)
    space = " " if longest_backticks else ""
    return f"{fence}{space}{printable(text)}{space}{fence}"


def _bullets(lines: list[str]) -> list[str]:
    return [f"* {line}" for line in lines]


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
