"""`fuzzgen judge`: compares the latencies of runs to find regressions."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.latency_judge import history, json_report, report, selftest
from fuzzgen.latency_judge.cases import Cases
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.rules import RULES, THRESHOLD, Judgement, judge
from fuzzgen.latency_judge.side import gather
from fuzzgen.latency_judge.table.layout import TableOptions

_PATH = click.Path(path_type=Path)
_REPORTS = {"text": report.as_text, "markdown": report.as_markdown, "json": json_report.judgement_json}


@click.command("judge")
@click.option("--old", multiple=True, type=_PATH, help="Results before the change, or a folder of them.")
@click.option("--new", multiple=True, type=_PATH, help="Results after it. Each file is one run.")
@click.option("--rule", type=click.Choice(RULES, case_sensitive=False), default="auto", show_default=True)
@click.option("--threshold", default=THRESHOLD, show_default=True, help="A case is slow below this speedup.")
@click.option(
    "--min-count",
    type=click.IntRange(min=1),
    help="Slow cases that make a regression.  [default: 2 under tilelang and coarse, else 1]",
)
@click.option("--metric", help="Another of the recorded metrics, such as compile_time, or a table's column of times.")
@click.option("--name-column", multiple=True, help="A table's column that names the cases: its title or its number.")
@click.option("--average-repeats", is_flag=True, help="Rows of a table that have one name count by their mean.")
@click.option("--only", multiple=True, metavar="CASE", help="Compare only these cases. * stands for any text.")
@click.option("--exclude", multiple=True, metavar="CASE", help="Leave out these cases, such as one that was removed.")
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 on a regression, 3 if one could go unseen.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_REPORTS), case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option("--plot", type=_PATH, help="Draw the speedups in this .png, .svg or .pdf file.")
@click.option("--self-test", is_flag=True, help="Judge three scenarios with known answers.")
def command(
    old: tuple[Path, ...],
    new: tuple[Path, ...],
    rule: str,
    threshold: float,
    min_count: int | None,
    metric: str | None,
    name_column: tuple[str, ...],
    average_repeats: bool,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    fail_on_regression: bool,
    form: str,
    plot: Path | None,
    self_test: bool,
) -> None:
    """Compare the latencies of runs: by default, the two newest comparable ones under ./runs."""
    if not 0 < threshold < math.inf:
        raise InputError(f"--threshold {threshold}: it must be a speedup above 0, such as {THRESHOLD}")
    if self_test:
        text, passed = selftest.self_test(threshold, min_count)
        click.echo(text)
        raise SystemExit(0 if passed else 1)

    runs = history.select(old, new, partial(read_run, metric=metric, table=TableOptions(name_column, average_repeats)))
    if not runs.old:
        _show_first_run(runs, form)
        if plot:
            click.echo(f"{plot}: not drawn, because one run has no speedups", err=True)
        if fail_on_regression:
            raise NothingMeasured("there is no earlier run to compare with. Name one with --old.")
        return

    cases = Cases(only, exclude) if only or exclude else None
    judgement = judge(runs.old, runs.new, rule, threshold, min_count, cases)
    judgement = replace(judgement, notes=[*judgement.notes, *runs.notes])
    if plot:
        from fuzzgen.latency_judge.plot import write_plot  # Matplotlib is slow to import.

        write_plot(judgement, plot)
    click.echo(_REPORTS[form](judgement))
    if fail_on_regression:
        _gate(judgement)


def _show_first_run(runs: history.Selection, form: str) -> None:
    side = gather(runs.new)
    if form == "json":
        click.echo(json_report.baseline_json(side, runs.notes))
    else:
        click.echo(report.as_baseline(side, runs.notes, markdown=form == "markdown"))


def _gate(judgement: Judgement) -> None:
    """Returns only if the runs show that there is no regression."""
    if judgement.regression:
        raise SystemExit(1)
    if judgement.changes.nothing_compared:
        raise NothingMeasured("no case in common has a latency on both sides")
    if judgement.changes.incomplete:
        has_names = judgement.strict and judgement.changes.unchecked
        advice = ". To leave cases out on purpose, give --only or --exclude." if has_names else ""
        raise NothingMeasured(f"{judgement.changes.incomplete}, so a regression could go unseen{advice}")
