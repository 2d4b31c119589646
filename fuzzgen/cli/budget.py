"""The options that say which cases a command generates, and for how long."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise click.BadParameter(f"{text!r} is not a time such as 90s, 10m or 2h")
    return float(found[1]) * _UNITS[found[2]]


def time(default: str) -> Callable[[Command], Command]:
    text = f"Such as 90s, 10m or 2h.  [default: {default}]"
    return click.option("--time", "seconds", callback=_duration, metavar="T", help=text)


config = click.option("--config", "config_name", default="all", show_default=True, metavar="FILE")
count = click.option("--count", type=click.IntRange(1), help="Stop after this many cases instead.")
passes = click.option("--pass", "passes", multiple=True, metavar="NAME", help="Aim at programs that this pass changes.")
