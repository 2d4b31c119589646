"""`fuzzgen known`."""

import json
from pathlib import Path

import click

from fuzzgen.campaign.finding import read_case, read_finding
from fuzzgen.errors import InputError
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import LOCAL_FILE, add_entry


@click.command()
@click.argument("folders", metavar="FINDING...", nargs=-1, required=True, type=click.Path(path_type=Path))
def command(folders: tuple[Path, ...]) -> None:
    """Add findings to known_bugs.json in the working folder, which emit, run, fuzz and doctor read."""
    entries = []
    for folder in folders:
        finding = read_finding(folder)
        if not finding.triggers:
            raise InputError(f"{folder}: it has no trigger, being flaky, unreduced or true of the plainest program")
        entries.append(finding.as_known(json.loads(to_json(read_case(folder / "reduced.json").case))))
    for entry in entries:
        add_entry(LOCAL_FILE, entry)
        click.echo(f"{LOCAL_FILE}: added {entry.id}, triggered by {entry.all_triggers()[0]}")
