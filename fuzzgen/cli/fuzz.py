"""`fuzzgen fuzz`."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.loop import Campaign, Plan, campaign_folder
from fuzzgen.campaign.report import write_report
from fuzzgen.campaign.state import Folder
from fuzzgen.campaign.workforce import on_cluster, on_this_machine
from fuzzgen.cli import options
from fuzzgen.config.load import load_config
from fuzzgen.errors import NothingMeasured
from fuzzgen.runner.workers import cores
from fuzzgen.targets.registry import choose, require_installed

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_DEFAULT_SECONDS = 600.0
_INTERRUPTED = 130
_LATEST = 8


def _duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise click.BadParameter(f"{text!r} is not a time such as 90s, 10m or 2h")
    return float(found[1]) * _UNITS[found[2]]


def _status(folder: Folder, latest: int) -> str:
    state = folder.state
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in state.verdicts.most_common()) or "starting"
    head = (
        f"{state.done} cases in {state.seconds:.0f} s ({state.done / max(state.seconds, 1):.1f} a second): {verdicts}"
    )
    lines = [f"  {each.id}  {each.signature}" for each in folder.findings.values()]
    return "\n".join([head, f"Findings: {len(lines)}", *lines[-latest:]])


@contextmanager
def _live_view(folder: Folder) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    # No thread of its own, since the workers are forked from this process.
    console = Console(stderr=True)
    with Live(
        console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    ) as live:
        yield lambda: live.update(Text(_status(folder, _LATEST), no_wrap=True, overflow="ellipsis"), refresh=True)


@click.command()
@click.option("--config", "config_name", default="all", show_default=True, metavar="FILE")
@click.option("--time", "seconds", callback=_duration, metavar="T", help="Such as 90s, 10m or 2h.  [default: 10m]")
@click.option("--count", type=click.IntRange(1), help="Stop after this many cases instead.")
@options.seed
@options.jobs
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="campaign", show_default=True)
@options.no_known
@options.target
@options.timeout
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def command(
    config_name: str,
    seconds: float | None,
    count: int | None,
    seed: int | None,
    jobs: int | None,
    out: Path,
    no_known: bool,
    target: str,
    timeout: float,
    scheduler: str | None,
) -> None:
    """Run a campaign that finds, reduces and de-duplicates bugs. The same command goes on after a stop."""
    seconds = seconds or (None if count else _DEFAULT_SECONDS)
    compiler = choose(target)
    plan = Plan(load_config(config_name, compiler).reseeded(seed), compiler, seconds, count, no_known, timeout)
    if not scheduler:
        require_installed(plan.target)
    hire = partial(on_cluster, scheduler) if scheduler else partial(on_this_machine, jobs or cores())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with campaign_folder(out, plan) as folder:
        try:
            with _live_view(folder) as show:
                Campaign(plan, folder).run(hire, show)
            stopped = False
        except KeyboardInterrupt:
            stopped = True
        finally:
            click.echo(f"{_status(folder, len(folder.findings))}\nReport: {write_report(folder)}")
    if stopped:
        click.echo("Stopped. The same command goes on from here.", err=True)
        raise SystemExit(_INTERRUPTED)
    if folder.findings:
        raise SystemExit(1)
    if folder.state.verdicts.keys() <= {"inconclusive"}:
        raise NothingMeasured("no case could be checked")
