"""`fuzzgen doctor`: reports what is installed and what can run."""

import os
import sys
import textwrap
from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.doctor.adapting.search import adapt as search
from fuzzgen.doctor.adapting.verdicts import Adaptation
from fuzzgen.doctor.checks import State, plan, run_checks
from fuzzgen.doctor.installation import observe
from fuzzgen.doctor.lacking import lacking_ops
from fuzzgen.errors import NothingMeasured
from fuzzgen.generate.losses import losses_of
from fuzzgen.run.runner import runner_for
from fuzzgen.run.workers import cores
from fuzzgen.store.files import check_writable
from fuzzgen.store.settings import NAME, VARIABLE, Changes, add_changes, settings_file
from fuzzgen.targets.identity import checkout_of
from fuzzgen.targets.registry import TARGETS, installed, package_folders
from fuzzgen.targets.target import Target

_ONLY_COUNTED = (State.TAKEN, State.PRESENT)
_ALWAYS_SHOWN = (State.TAKEN, State.DRIFTED, State.FIXED)
_DETAIL_SHOWN = 240
_TEACHING = (
    f"To teach fuzzgen the rest, add a row to {NAME}: a new name under [dialect.names], an op's new text under\n"
    "[dialect.ops], or a new word of emitted code under [dialect.emitted]. See docs/guide/dialects.md."
)


@click.command()
@click.option("--quick", is_flag=True, help="Only say what is installed. Compile nothing.")
@click.option("--strict", is_flag=True, help="Exit 1 also if an op or feature gives wrong values or crashes.")
@click.option("--adapt", is_flag=True, help=f"Work out what the compiler has renamed, and write that to {NAME}.")
@options.jobs
@options.timeout
def command(quick: bool, strict: bool, adapt: bool, jobs: int | None, timeout: float) -> None:
    """Say what is installed and what can run.

    Exit status: 0 if cases can run and nothing has drifted. 1 if a name is gone, or an op or a feature is refused or
    emits unknown code, unless fuzzgen.toml turns it off. 3 for no compiler, a missing tool or a failed self-test.
    """
    if adapt and (quick or strict):
        raise click.UsageError("--adapt takes neither --quick nor --strict.")
    target = installed()
    found = list(observe(target))
    for observation in found:
        click.echo(f"{observation.subject:11}{observation.text}")
    if target is None:
        ways = "".join(f"\n  {each.name}: {each.how_to_install}" for each in TARGETS.values())
        raise NothingMeasured(f"no compiler is installed, so no case can run here. To get one:{ways}")
    if any(observation.blocks for observation in found):
        raise NothingMeasured("no case can run until what is missing is installed")
    if quick:
        return
    if adapt:
        _adapt(target, jobs or cores(), timeout)
    else:
        _examine(target, strict, jobs or cores(), timeout)


def _examine(target: Target, strict: bool, jobs: int, timeout: float) -> None:
    checks = plan(target, timeout)
    # Before the workers are forked, so that they share one import of the compiler and one self-test.
    runner = runner_for(target.name)
    click.echo(f"{'self-test':11}passed: a right and a wrong program were told apart")
    results = list(options.progress(run_checks(checks, jobs), len(checks), "Probing"))
    dialect = runner.dialect
    gone = [word for word in losses_of(target, dialect).words if word not in dialect.changes.off]
    _list("Known forms of other versions that this compiler has", dialect.survey.forms if dialect.survey else [])
    _list("What fuzzgen cannot do on this compiler", [f"{what}: {why}" for what, why in runner.lost_abilities.items()])
    _list("Drift: names and keywords that are gone", gone)
    for state in State:
        listed = [result for result in results if result.state is state]
        if listed or state in _ALWAYS_SHOWN:
            click.echo(f"\n{state.value}: {len(listed)}")
        for result in () if state in _ONLY_COUNTED else listed:
            click.echo(f"  {result.subject}: {_short(result.detail)}")
    lacking = lacking_ops(target, (name for result in results for name in result.functions))
    click.echo(f"\nOps of the compiler that fuzzgen does not write: {len(lacking)}")
    click.echo(textwrap.fill(" ".join(lacking), 100, initial_indent="  ", subsequent_indent="  "))
    failing = (State.DRIFTED, State.FAILING) if strict else (State.DRIFTED,)
    if gone or any(result.state is State.DRIFTED for result in results):
        click.echo("\n`fuzzgen doctor --adapt` follows renames, and turns off what is gone.")
    if gone or any(result.state in failing for result in results):
        raise SystemExit(1)


def _adapt(target: Target, jobs: int, timeout: float) -> None:
    file = _file_to_write()
    check_writable(file)
    if VARIABLE in os.environ and not file.exists():
        add_changes(file, Changes())
    found = search(target, jobs, timeout, partial(options.progress, label="Probing"))
    _list("Adapted", [f"{_shown(each)}\n    {each.reason}" for each in found.adapted])
    _list("Turned off", [f"{_shown(each)}\n    {_short(each.reason)}" for each in found.turned_off])
    unread = {each.outcome.symptom: f"{each.name}: {_short(each.outcome.message)}" for each in reversed(found.unread)}
    _list("Emitted code that is still unknown, so that its cases are inconclusive", list(unread.values()))
    _list(
        "Not drift: these fail in another way",
        [f"{each.name}: {each.outcome.failure}" for each in found.failing],
    )
    if found.turned_off or found.unread:
        click.echo(f"\n{_TEACHING}")
    rows = [each for each in (*found.adapted, *found.turned_off) if _is_accepted(each)]
    if not rows:
        click.echo("\nThere is nothing to write.")
        return
    add_changes(file, reduce(or_, (each.row for each in rows)))
    click.echo(f"\nWrote {len(rows)} row(s) to {file}. A misspelling looks like a rename: read them before you commit.")


def _file_to_write() -> Path:
    """A new file belongs in the compiler's repository."""
    checkout = next(filter(None, map(checkout_of, package_folders())), Path())
    return settings_file(package_folders()) or checkout / NAME


def _is_accepted(adaptation: Adaptation) -> bool:
    """Without a terminal, whoever reviews the file accepts it."""
    return not sys.stdin.isatty() or click.confirm(f"Accept {_shown(adaptation)}?", default=True)


def _shown(adaptation: Adaptation) -> str:
    key, rows = next((key, rows) for key, rows in adaptation.row if rows)
    return f"{key}: " + ", ".join(f"{ours} -> {rows[ours]}" if isinstance(rows, dict) else ours for ours in rows)


def _short(text: str) -> str:
    return textwrap.shorten(text, _DETAIL_SHOWN)


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        click.echo(f"\n{heading}: {len(lines)}" + "".join(f"\n  {line}" for line in lines))
