"""A judgement, or a first run, as text for a terminal or as Markdown for a pull request."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from fuzzgen.latency_judge.rules import CONFIDENCE, Judgement, Row, Speedup
from fuzzgen.latency_judge.side import Side, shared_metric
from fuzzgen.text import printable

_NAMES_SHOWN = 50
_NOTES_SHOWN = 5
_MARKDOWN_ROWS = 300
_MARKDOWN_BYTES = 65_000
"""GitHub refuses a comment of more than 65,536. The rest is left for a line that the job adds."""
_SHORTENED_TEXT = 200


@dataclass(frozen=True)
class _Style:
    escape: Callable[[str], str]
    """Makes text from a results file safe to show."""
    most_items: int | None = None
    """Of any list. With such a limit, long names are shortened too."""

    def quote(self, text: str) -> str:
        if self.most_items is not None and len(text) > _SHORTENED_TEXT:
            text = f"{text[: _SHORTENED_TEXT // 2]}...{text[-_SHORTENED_TEXT // 2 :]}"
        return self.escape(text)

    def shown(self, usual: int) -> int:
        """Returns how many items of a list are shown."""
        return usual if self.most_items is None else min(usual, self.most_items)


_TEXT = _Style(printable)


def as_text(judgement: Judgement) -> str:
    settings = f"threshold={judgement.threshold} min_count={judgement.min_count} cases={len(judgement.rows)}"
    return _paragraphs(
        [settings],
        _speedup_table(judgement, judgement.rows, _TEXT),
        _facts(judgement, _TEXT),
        [headline(judgement), *_reasons(judgement, _TEXT)],
    )


def as_markdown(judgement: Judgement) -> str:
    lowest_first = sorted(judgement.rows, key=lambda row: row.speedup.value)
    heading = f"### {headline(judgement)}"

    def write(style: _Style) -> str:
        rows = lowest_first[: style.shown(_MARKDOWN_ROWS)]
        return _paragraphs(
            [heading],
            _reasons(judgement, style),
            _bullets(_facts(judgement, style)),
            [f"<details><summary>{len(rows)} of {len(judgement.rows)} cases, lowest speedup first</summary>"],
            _speedup_table(judgement, rows, style),
            ["</details>"],
        )

    return _fitting_a_comment(write)


def _fitting_a_comment(write: Callable[[_Style], str]) -> str:
    """Every list is shortened until the whole fits."""
    text, most_items = write(_Style(_code_span)), _MARKDOWN_ROWS
    while len(text.encode()) > _MARKDOWN_BYTES and most_items:
        text, most_items = write(_Style(_code_span, most_items)), most_items * 2 // 3
    return text


def as_baseline(side: Side, notes: Sequence[str], markdown: bool) -> str:
    """Returns the report on a run that has no earlier run to be compared with."""
    return _fitting_a_comment(partial(_baseline, side, notes)) if markdown else _baseline(side, notes, _TEXT)


def _baseline(side: Side, notes: Sequence[str], style: _Style) -> str:
    facts = [f"run: {style.quote(str(run))}" for run in side.runs[: style.most_items]] + _notes(notes, style)
    table: list[str] = []
    if side.latencies:
        facts.append(f"metric: {style.quote(str(shared_metric(side.runs)))}")
        names = sorted(side.latencies)[: style.most_items]
        table = _table(["case", "latency"], ([style.quote(name), f"{side.median(name):.6g}"] for name in names))
        facts += _more("table: ", len(side.latencies) - len(names))
    else:
        facts.append("metric: none, the run has no latencies")
    facts.append(f"cases: {len(side.passed)} passed, {len(side.failures)} did not")

    if any(run.partial for run in side.runs):
        closing = "No earlier run is comparable. This run was interrupted, so it cannot be the baseline."
    elif not side.passed:
        closing = "No earlier run is comparable. No case passed in this run, so it cannot be the baseline."
    else:
        closing = "No earlier run is comparable, so this run is now the baseline."
    return _paragraphs(table, facts if style is _TEXT else _bullets(facts), [closing])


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
        if judgement.much_slower:
            slow += f", or one below {judgement.much_slower:.4f}x"
    if changes.incomplete:
        return f"INCOMPLETE: {changes.incomplete}; {slow}"
    if changes.unchecked:
        return f"No regression: {slow}; {len(changes.unchecked)} could not be compared"
    return f"No regression: {slow}"


def _reasons(judgement: Judgement, style: _Style) -> list[str]:
    """Returns the lines under the headline."""
    changes = judgement.changes
    slow, failing = judgement.slow, list(changes.newly_failing.items())
    if style.most_items is not None:
        slow = sorted(slow, key=lambda row: row.speedup.value)
    lines = [f"- slow: {style.quote(row.name)} {_speedup(row.speedup)}" for row in slow[: style.most_items]]
    lines += _more("- slow: ", len(slow) - style.shown(len(slow)))
    lines += [f"- now {style.quote(status)}: {style.quote(name)}" for name, status in failing[: style.most_items]]
    lines += _more("- now failing: ", len(failing) - style.shown(len(failing)))
    by_reason: dict[str, list[str]] = defaultdict(list)
    for name, reason in changes.unchecked.items():
        by_reason[reason].append(name)
    return lines + [f"- {reason}: {_some(names, style)}" for reason, names in by_reason.items()]


def _facts(judgement: Judgement, style: _Style) -> list[str]:
    old, new, metric = judgement.old, judgement.new, judgement.metric
    # With `--rule tilelang` the report is TileLang's own, which says nothing of the rule or the runs.
    tilelang_was_asked = judgement.rule == "tilelang" and judgement.why is None
    facts = [] if tilelang_was_asked else _how_it_was_judged(judgement, style)
    if not (old.latencies or new.latencies):
        facts.append("metric: none, the runs have no latencies")
    elif metric.name or metric.unit or not tilelang_was_asked:
        facts.append(f"metric: {style.quote(str(metric))}")

    without_unit = [str(run.path) for run in [*old.runs, *new.runs] if run.measured and not run.metric.unit]
    lists = {
        "no unit stated, taken to be the same": without_unit if metric.unit else [],
        "dropped, latency not finite and positive": sorted(old.dropped | new.dropped),
        "only in old": judgement.changes.only_old,
        "only in new": judgement.changes.only_new,
    }
    return facts + [f"{label} ({len(names)}): {_some(names, style)}" for label, names in lists.items() if names]


def _how_it_was_judged(judgement: Judgement, style: _Style) -> list[str]:
    why = f", chosen because {judgement.why}" if judgement.why else ""
    facts = [
        f"rule: {judgement.rule}{why}",
        f"old: {_some([str(run) for run in judgement.old.runs], style)}",
        f"new: {_some([str(run) for run in judgement.new.runs], style)}",
        *_notes(judgement.notes, style),
    ]
    if judgement.geomean:
        facts.append(f"geometric mean speedup: {_speedup(judgement.geomean)}")
    if judgement.rule == "noise":
        facts.append(f"intervals: {CONFIDENCE:.1%}, corrected for the number of cases")
    return facts


def _notes(notes: Sequence[str], style: _Style) -> list[str]:
    shown = notes[: style.shown(_NOTES_SHOWN)]
    return [f"note: {style.quote(note)}" for note in shown] + _more("note: ", len(notes) - len(shown))


def _some(names: Sequence[str], style: _Style) -> str:
    """Returns the first names, and how many others there are."""
    shown = names[: style.shown(_NAMES_SHOWN)]
    return ", ".join([*map(style.quote, shown), *_more("", len(names) - len(shown))])


def _more(label: str, hidden: int) -> list[str]:
    return [f"{label}and {hidden} more (see --format json)"] if hidden else []


def _speedup(speedup: Speedup) -> str:
    if speedup.interval:
        return f"{speedup.value:.4f}x ({_interval(speedup)})"
    return f"{speedup.value:.4f}x"


def _interval(speedup: Speedup) -> str:
    if speedup.interval is None:
        return "too few runs"
    low, high = speedup.interval
    return f"{low:.4f}x to {high:.4f}x"


def _speedup_table(judgement: Judgement, rows: Sequence[Row], style: _Style) -> list[str]:
    header = ["case", "old", "new", "speedup"]
    body = [[style.quote(row.name), f"{row.old:.6g}", f"{row.new:.6g}", f"{row.speedup.value:.4f}x"] for row in rows]
    if judgement.rule == "noise":
        header.append("interval")
        for cells, row in zip(body, rows, strict=True):
            cells.append(_interval(row.speedup))
    return _table(header, body)


def _table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    """Returns a Markdown table with names in its first column and numbers in the others."""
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
