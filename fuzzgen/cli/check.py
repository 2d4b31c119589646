"""`fuzzgen check`."""

from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import NothingMeasured
from fuzzgen.handwritten.check import check
from fuzzgen.handwritten.request import CheckRequest
from fuzzgen.runner.outcome import FAILING
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.limits import BACKENDS

_TOLERANCE = click.FloatRange(0, 1e30)


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("script_arguments", metavar="[-- SCRIPT ARGS]", nargs=-1, type=click.UNPROCESSED)
@click.option("--entry", metavar="NAME", help="The @pl.program class or @pl.jit function, if the file has several.")
@click.option("--golden", metavar="NAME", help="A function in the file that takes the inputs and returns the outputs.")
@click.option("--rtol", type=_TOLERANCE, help="For --golden.  [default: by the program's narrowest float type]")
@click.option("--atol", type=_TOLERANCE, help="For --golden.  [default: by the program's narrowest float type]")
@click.option(
    "--backend", type=click.Choice(BACKENDS), default=BACKENDS[0], show_default=True, help="For drawn inputs."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For drawn inputs.")
@options.script_timeout
def command(
    path: Path,
    script_arguments: tuple[str, ...],
    entry: str | None,
    golden: str | None,
    rtol: float | None,
    atol: float | None,
    backend: str,
    seed: int,
    timeout: float,
) -> None:
    """Run a hand-written program or script on the emulator."""
    if golden is None and (rtol, atol) != (None, None):
        raise click.UsageError("--rtol and --atol are for --golden. Other references have tolerances of their own.")
    checked = check(CheckRequest(path, script_arguments, entry, golden, rtol, atol, backend, seed), timeout)
    click.echo(f"{path}: {checked.story()}")
    if checked.outcome.verdict is not Verdict.PASS:
        raise SystemExit(1 if checked.outcome.verdict in FAILING else NothingMeasured.exit_status)
