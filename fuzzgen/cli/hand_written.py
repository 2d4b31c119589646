"""The arguments that say how a hand-written file is run, which `check` and `reduce` share."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from fuzzgen.cli.options import a_number
from fuzzgen.run.scripts.request import PLANNER, CheckRequest
from fuzzgen.targets.driver import backend_of
from fuzzgen.targets.pl.rules.limits import BACKENDS
from fuzzgen.targets.pl.writing.options import MEMORY_PLANNERS, OPTIONS

_LARGEST_SIZE = 1 << 24
_DIM = re.compile(r"(\w+)=([0-9]{1,9}(?:,[0-9]{1,9})*)")


def _dims(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    dims: dict[str, tuple[int, ...]] = {}
    for text in texts:
        found = _DIM.fullmatch(text.replace(" ", ""))
        if found is None:
            raise click.BadParameter(f"{text!r} is not a name with sizes, such as S=64,128")
        name, sizes = found[1], [int(size) for size in found[2].split(",")]
        if not all(1 <= size <= _LARGEST_SIZE for size in sizes):
            raise click.BadParameter(f"{text!r}: a size must be 1 to {_LARGEST_SIZE}")
        dims[name] = tuple(dict.fromkeys([*dims.get(name, ()), *sizes]))
    return tuple(dims.items())


_tolerance = partial(
    click.option,
    type=click.FloatRange(0, 1e30),
    callback=a_number,
    help="For --golden.  [default: derived from the data]",
)
_PARAMETERS = (
    click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.argument("script_arguments", metavar="[-- SCRIPT ARGS]", nargs=-1, type=click.UNPROCESSED),
    click.option("--entry", metavar="NAME", help="The @pl.program class or @pl.jit function, if the file has several."),
    click.option("--golden", metavar="NAME", help="A function in the file that turns the inputs into the outputs."),
    click.option(
        "--inputs",
        metavar="NAME",
        help="A dict in the file, or a function that returns one, with contracts or values for some parameters.",
    ),
    _tolerance("--rtol"),
    _tolerance("--atol"),
    click.option(
        "--dim",
        "dims",
        metavar="NAME=SIZES",
        multiple=True,
        callback=_dims,
        help="The sizes to try for a dynamic dimension, such as S=64,128.  [default: from the program's tile sizes]",
    ),
    click.option(
        "--backend", type=click.Choice(BACKENDS), help=f"For drawn inputs.  [default: the platform's, or {BACKENDS[0]}]"
    ),
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For drawn inputs."),
    click.option(
        "--planner", type=click.Choice(MEMORY_PLANNERS, case_sensitive=False), help="Compile with this memory planner."
    ),
    click.option(
        "--option",
        "switches",
        type=click.Choice([*OPTIONS, *(f"no-{name}" for name in OPTIONS)]),
        multiple=True,
        help="Turn this option of the compiler on or off.",
    ),
    click.option(
        "--memory",
        metavar="GB",
        type=click.FloatRange(1, 1e6),
        callback=a_number,
        default=CheckRequest.memory,
        show_default=True,
        help="The most memory that the file may take.",
    ),
    click.option(
        "--trust-script", is_flag=True, help="Where the source has no meaning, take the script's checks as they are."
    ),
)


def default_backend(platform: str | None) -> str:
    return backend_of(platform) if platform else BACKENDS[0]


def file_and_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as one `CheckRequest`."""

    @wraps(command)
    def with_request(planner: str | None, switches: tuple[str, ...], **given: Any) -> None:
        given["settings"] = {name.removeprefix("no-"): name in OPTIONS for name in switches}
        given["backend"] = given["backend"] or default_backend(given["platform"])
        if planner:
            given["settings"][PLANNER] = planner
        request = CheckRequest(
            **{field.name: given.pop(field.name) for field in fields(CheckRequest) if field.name in given}
        )
        if request.golden is None and (request.rtol, request.atol) != (None, None):
            raise click.UsageError("--rtol and --atol are for --golden. Other references have tolerances of their own.")
        command(request, **given)

    decorated: Callable[..., None] = with_request
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated
