"""Options and terminal output that several commands share."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from fuzzgen.generate.config.model import MAX_SEED
from fuzzgen.run.devices import parse_devices, require_a_device_each
from fuzzgen.targets.driver import is_simulator
from fuzzgen.targets.pl.rules.limits import PLATFORMS
from fuzzgen.targets.registry import DEFAULT, TARGETS

T = TypeVar("T")


def a_number(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    """`click.FloatRange` lets NaN through, and every comparison with NaN is false."""
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number")
    return value


out = partial(click.option, "--out", type=click.Path(file_okay=False, path_type=Path), show_default=True)
seed = click.option("--seed", type=click.IntRange(0, MAX_SEED), help="Instead of the config's seed.")
no_known = click.option("--no-known", is_flag=True, help="Neither avoid known bugs nor suppress them.")
jobs = click.option("--jobs", "-j", type=click.IntRange(1, 1024), help="Worker processes.  [default: all cores]")
_timeout = partial(
    click.option, "--timeout", type=click.FloatRange(0, 86_400, min_open=True), callback=a_number, show_default=True
)
timeout = _timeout(default=120.0, help="Seconds for each step of a case.")
short_timeout = _timeout(default=20.0, help="Seconds for each step of a case.")
script_timeout = _timeout(default=1800.0, help="Seconds for the file.")
form = click.option(
    "--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text", show_default=True
)
junit = click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML to this file."
)
target = click.option(
    "--target",
    type=click.Choice(["auto", *TARGETS], case_sensitive=False),
    default="auto",
    show_default=True,
    help=f"auto is the installed compiler, or {DEFAULT.name} if there is none.",
)
platform = click.option("--platform", type=click.Choice(PLATFORMS), help="On pl: a simulator or device to run on.")
device = click.option(
    "--device",
    "devices",
    default="0",
    metavar="N",
    callback=lambda _, __, text: parse_devices(text),
    help="The device's number, or one for each job: 0,2 or 4-7.",
)


def jobs_on(platform: str | None, devices: Sequence[int], jobs: int | None) -> int | None:
    """Returns None where the default is all cores."""
    if platform is None:
        return jobs
    if is_simulator(platform):
        # A simulator starts about a hundred threads.
        return jobs or 1
    require_a_device_each(jobs or len(devices), devices, "--device")
    return jobs or len(devices)


def first_line(error: BaseException) -> str:
    """It is for a report that says why a command stopped."""
    return str(error).partition("\n")[0].rstrip(".")


def progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """With a bar on stderr, if that is a terminal."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        items = track(items, label, total, console=Console(stderr=True), transient=True)
    return iter(items)


@contextmanager
def live_view(text: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Gives a function that shows the text anew on stderr, if that is a terminal."""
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
        yield lambda: live.update(Text(text(), no_wrap=True, overflow="ellipsis"), refresh=True)
