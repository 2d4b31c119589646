"""`fuzzgen known`: adds findings to known_bugs.json."""

import json
from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.finding import REDUCED_CASE, read_case, read_finding
from fuzzgen.campaign.rechecking import of_entry, reproduce
from fuzzgen.cli import options
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import LOCAL_FILE, KnownBug, add_entry, load_known, local_entry, reproducer_of
from fuzzgen.program import Program
from fuzzgen.runner.workers import cores, in_order
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import installed


@click.command()
@click.argument("folders", metavar="[FINDING]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--turn-off-fixed", is_flag=True, help="Turn off each entry whose reproducer passes, for `emit` too.")
@options.timeout
def command(folders: tuple[Path, ...], turn_off_fixed: bool, timeout: float) -> None:
    """Add findings to known_bugs.json in the working folder, which emit, run, fuzz and doctor read."""
    if not folders and not turn_off_fixed:
        raise click.UsageError("Name a finding's folder, or give --turn-off-fixed.")
    for entry in [_entry_of(folder) for folder in folders]:
        existing = local_entry(entry)
        add_entry(LOCAL_FILE, existing.widened_by(entry) if existing else entry)
        done = "updated" if existing else "added"
        click.echo(f"{LOCAL_FILE}: {done} {entry.id}, triggered by {entry.all_triggers()[0]}")
    if turn_off_fixed:
        _turn_off_fixed(timeout)


def _entry_of(folder: Path) -> KnownBug:
    finding = read_finding(folder)
    if not finding.triggers:
        raise InputError(f"{folder}: it has no trigger. It is flaky, not reduced, or true of the plainest program.")
    return finding.as_known(_as_data(read_case(folder / REDUCED_CASE)))


def _turn_off_fixed(timeout: float) -> None:
    target = installed()
    if target is None:
        raise NothingMeasured("no compiler is installed, so no reproducer can run")
    runnable = [(entry, each) for entry in load_known(target.name).entries if (each := of_entry(entry))]
    outcomes = in_order(partial(reproduce, timeout=timeout), [each for _, each in runnable], cores())
    fixed = [entry for (entry, _), outcome in zip(runnable, outcomes, strict=True) if outcome.verdict is Verdict.PASS]
    for entry in fixed:
        # A shipped entry's reproducer is a path into this installation.
        own = local_entry(entry) or entry.model_copy(update={"case": _as_data(reproducer_of(entry))})
        add_entry(LOCAL_FILE, own.model_copy(update={"enabled": False}))
        click.echo(f"{LOCAL_FILE}: turned off {entry.id}: {entry.title}")
    click.echo(f"{len(fixed)} of {len(runnable)} reproducers pass on this compiler.")


def _as_data(program: Program) -> dict[str, object]:
    return dict(json.loads(to_json(program.case)))
