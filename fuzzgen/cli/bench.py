"""`fuzzgen bench`: times the compiled models of a folder on a board."""

import sys
from pathlib import Path

import click

from fuzzgen.cli.options import progress
from fuzzgen.errors import InputError
from fuzzgen.hardware.bench.models import find_variants
from fuzzgen.hardware.bench.profile import DEFAULT, load_profile
from fuzzgen.hardware.bench.table import Table
from fuzzgen.hardware.bench.timing import time_all
from fuzzgen.run.remote.rpc import Address, Client
from fuzzgen.text import printable

_DAY = 86_400


@click.command("bench", context_settings={"show_default": True})
@click.option("--host", envvar="FUZZGEN_HOST", show_envvar=True, metavar="HOST:PORT", help="The board.")
@click.option(
    "--models_dir",
    "--models-dir",
    type=click.Path(path_type=Path),
    default="models_test",
    help="Holds a folder for each model.",
)
@click.option(
    "--output_csv",
    "--output-csv",
    type=click.Path(path_type=Path, dir_okay=False, writable=True),
    default="results.csv",
    help="Replaced once the board has answered.",
)
@click.option("--runs", type=click.IntRange(1, 100_000), default=3, help="Inferences for each row.")
@click.option("--timeout", default=120.0, help="Seconds for one call. The upload of a model is one call.")
@click.option("--profile", type=click.Path(path_type=Path), help="Changes to the default protocol profile.")
@click.option("--show-profile", is_flag=True, help="Print the default profile.")
def command(
    host: str | None,
    models_dir: Path,
    output_csv: Path,
    runs: int,
    timeout: float,
    profile: Path | None,
    show_profile: bool,
) -> None:
    """Time every quantisation of every model in a folder on a board.

    Exit status: 0 if every model was timed, 1 if one failed, and 3 if the board could not be reached at the start.
    """
    if show_profile:
        click.echo(DEFAULT.read_text(encoding="utf-8"), nl=False)
        return
    if not host:
        raise InputError("name the board with --host HOST:PORT, or in FUZZGEN_HOST")
    if not 0 < timeout <= _DAY:
        raise InputError(f"--timeout {timeout}: it must be above 0 and at most {_DAY} seconds")
    address = Address.parse(host)
    protocol = load_profile(profile)
    variants = find_variants(models_dir)

    failed = 0
    with Table(output_csv) as table, Client(address, timeout) as client:
        results = time_all(variants, client, protocol, runs, table)
        for result in progress(results, len(variants), "Timing"):
            if result.failure:
                failed += 1
                print(printable(f"failed: {result.variant}: {result.failure}"), file=sys.stderr)
    timed = f"{len(variants) - failed} of {len(variants)} timed"
    click.echo(f"{timed}, in {output_csv}" if client.answered else f"{timed}, so {output_csv} is as it was")
    if failed:
        raise SystemExit(1)
