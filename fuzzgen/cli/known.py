"""`fuzzgen known`: adds findings to known_bugs.json."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from fuzzgen.cli import options
from fuzzgen.errors import NothingMeasured
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.run.runner import Options
from fuzzgen.run.scripts.captured import write_captured
from fuzzgen.run.workers import cores, in_order
from fuzzgen.targets.registry import installed
from fuzzgen.triage.findings.finding import finding_folders, program_path, read_finding
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.known.files import LOCAL_FILE, LOCAL_PROGRAMS, load_known, local_entries
from fuzzgen.triage.programs import AnyProgram, read_program
from fuzzgen.triage.rechecking import Reproducer, Status, recheck_here


@click.command()
@click.argument("paths", metavar="[FINDING]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--turn-off-fixed", is_flag=True, help="Turn off each entry whose failure is gone, for `emit` too.")
@options.timeout
def command(paths: tuple[Path, ...], turn_off_fixed: bool, timeout: float) -> None:
    """Add findings to known_bugs.json in the working folder. A FINDING may also be a folder of them, or a campaign."""
    if not paths and not turn_off_fixed:
        raise click.UsageError("Name a finding's folder, or give --turn-off-fixed.")
    if folders := list(dict.fromkeys(folder for path in paths for folder in finding_folders(path))):
        _add([_entry_of(folder) for folder in folders])
    if turn_off_fixed:
        _turn_off_fixed(timeout)


def _entry_of(folder: Path) -> KnownBug:
    finding = read_finding(folder)
    return finding.as_known(_stored(finding.id, read_program(program_path(folder))))


def _add(new: list[KnownBug]) -> None:
    """An entry that is there keeps all that a person may have written in it."""
    with local_entries() as entries:
        is_there = [(entry.target, entry.id) in entries for entry in new]
        for entry in new:
            old = entries.get((entry.target, entry.id), entry)
            entries[entry.target, entry.id] = old.model_copy(update={"case": old.case or entry.case, "enabled": True})
    for entry, was_there in zip(new, is_there, strict=True):
        click.echo(f"{LOCAL_FILE}: {'kept' if was_there else 'added'} {entry.id}: {entry.title}")
        if not entry.triggers:
            click.echo("  It has no trigger, so it stands only for this finding.")


def _turn_off_fixed(timeout: float) -> None:
    target = installed()
    if target is None:
        raise NothingMeasured("no compiler is installed, so no reproducer can run")
    bugs = load_known(target.name).entries
    results = in_order(partial(recheck_here, options=Options(timeout)), [Reproducer(each) for each in bugs], cores())
    gone = [(bug, result) for bug, result in zip(bugs, results, strict=True) if result.status.is_gone]
    with local_entries() as entries:
        for bug, _ in gone:
            # A shipped entry's reproducer is a path into this installation.
            own = entries.get((bug.target, bug.id)) or bug.model_copy(
                update={"case": _stored(bug.id, bug.reproducer())}
            )
            entries[bug.target, bug.id] = own.model_copy(update={"enabled": False})
    for bug, result in gone:
        click.echo(f"{LOCAL_FILE}: turned off {bug.id}: {bug.title}")
        if result.status is Status.FAILING_DIFFERENTLY:
            click.echo(f"  Its reproducer now fails in another way: {result.outcome.failure}")
    click.echo(f"The failures of {len(gone)} of {len(bugs)} entries are gone on this compiler.")


def _stored(name: str, program: AnyProgram) -> dict[str, Any] | str:
    """A case goes into the entry. A hand-written program has data, so it gets a folder beside the file."""
    if isinstance(program, Program):
        return dict(json.loads(to_json(program.case)))
    write_captured(LOCAL_PROGRAMS / name, program)
    return (LOCAL_PROGRAMS / name).as_posix()
