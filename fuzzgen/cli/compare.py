"""`fuzzgen compare`: compares a device's raw output files with a reference."""

import json
import math
from pathlib import Path

import click

from fuzzgen.errors import InputError
from fuzzgen.hardware.dumps.compare import compare_dumps
from fuzzgen.store.files import is_stream, write_json, writing

_PATH = click.Path(path_type=Path)


@click.command("compare")
@click.option("--reference", required=True, type=_PATH, help="An NPZ file with an array for each output.")
@click.option("--log", required=True, type=_PATH, help="The device's log, with its `output index=` lines.")
@click.option("--prefix", required=True, help="Output N is in the file PREFIX_N.bin.")
@click.option("--output", required=True, type=_PATH, help="The JSON report. It must not exist yet.")
@click.option("--atol", type=float, help="Exit 1 if an element is further than this from its reference.")
@click.option("--rtol", type=float, help="Allow each element this share of its reference as well.")
def command(reference: Path, log: Path, prefix: str, output: Path, atol: float | None, rtol: float | None) -> None:
    """Compare raw device outputs with a reference, in float64."""
    for option, tolerance in [("--atol", atol), ("--rtol", rtol)]:
        if tolerance is not None and not 0 <= tolerance < math.inf:
            raise InputError(f"{option} {tolerance}: it must be finite and not negative")
    with writing(output):
        would_replace = output.exists() and not is_stream(output)
    if would_replace:
        raise InputError(f"{output}: it exists already, and a report is never replaced. Name another.")
    report = compare_dumps(reference, log, prefix, atol, rtol)
    write_json(output, report)
    click.echo(json.dumps(report, indent=1))
    if report["within_tolerance"] is False:
        raise SystemExit(1)
