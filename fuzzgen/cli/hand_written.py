"""The arguments that say how a hand-written file is run, which `check` and `reduce` share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fuzzgen.handwritten.request import CheckRequest
from fuzzgen.targets.pl.limits import BACKENDS

_TOLERANCE = click.FloatRange(0, 1e30)
_TOLERANCE_HELP = "For --golden.  [default: by the program's narrowest float type]"
_PARAMETERS = (
    click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.argument("script_arguments", metavar="[-- SCRIPT ARGS]", nargs=-1, type=click.UNPROCESSED),
    click.option("--entry", metavar="NAME", help="The @pl.program class or @pl.jit function, if the file has several."),
    click.option("--golden", metavar="NAME", help="A function in the file that turns the inputs into the outputs."),
    click.option("--rtol", type=_TOLERANCE, help=_TOLERANCE_HELP),
    click.option("--atol", type=_TOLERANCE, help=_TOLERANCE_HELP),
    click.option(
        "--backend", type=click.Choice(BACKENDS), default=BACKENDS[0], show_default=True, help="For drawn inputs."
    ),
    click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For drawn inputs."),
    click.option("--trust-script", is_flag=True, help="Do not run a script again to see if it checks its results."),
)


def file_and_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as one `CheckRequest`."""

    @wraps(command)
    def with_request(**given: Any) -> None:
        request = CheckRequest(**{field.name: given.pop(field.name) for field in fields(CheckRequest)})
        if request.golden is None and (request.rtol, request.atol) != (None, None):
            raise click.UsageError("--rtol and --atol are for --golden. Other references have tolerances of their own.")
        command(request, **given)

    decorated: Callable[..., None] = with_request
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated
