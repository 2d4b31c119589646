"""The options that say which cases a command generates, and for how long."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from fuzzgen.campaign.budget import Budget

Command = TypeVar("Command", bound=Callable[..., Any])

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_EXISTING = click.Path(exists=True, path_type=Path)
_ONLY_FOR_GENERATED_CASES = ("config_name", "passes", "scheduler")


def _duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise click.BadParameter(f"{text!r} is not a time such as 90s, 10m or 2h")
    return float(found[1]) * _UNITS[found[2]]


def time(default: str) -> Callable[[Command], Command]:
    text = f"How long to run cases, such as 90s, 10m or 2h.  [default: {default}]"
    return click.option("--time", "seconds", callback=_duration, metavar="T", help=text)


def of(seconds: float | None, count: int | None, default_seconds: float) -> Budget:
    return Budget(default_seconds if seconds is None and count is None else seconds, count)


def programs(command: Command) -> Command:
    flag = click.option("--programs", is_flag=True, help="Try variants of the programs that each PATH runs instead.")
    return flag(click.argument("paths", metavar="[--programs PATH...]", nargs=-1, type=_EXISTING)(command))


def check_programs(programs: bool, paths: Sequence[Path]) -> None:
    if programs != bool(paths):
        raise click.UsageError("--programs and the paths of scripts, tests or folders go together.")
    context = click.get_current_context()
    for option in context.command.params if programs else ():
        is_given = context.get_parameter_source(str(option.name)) is not ParameterSource.DEFAULT
        if is_given and option.name in _ONLY_FOR_GENERATED_CASES:
            raise click.UsageError(f"{option.opts[0]} is for generated cases, so it does not go with --programs.")


config = click.option(
    "--config", "config_name", default="all", show_default=True, metavar="FILE", help="A file, or `multi` or `all`."
)
count = click.option("--count", type=click.IntRange(1), help="Stop after this many programs, or at --time if given.")
passes = click.option("--pass", "passes", multiple=True, metavar="NAME", help="Aim at programs that this pass changes.")
