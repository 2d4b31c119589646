"""`fuzzgen reduce`."""

from itertools import count
from pathlib import Path

import click

from fuzzgen.campaign.finding import Evidence, read_case, write_finding
from fuzzgen.campaign.triage import triage_on
from fuzzgen.cli import options
from fuzzgen.emit.module import bare_text, read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.ir.walk import statement_count
from fuzzgen.known.entries import Known
from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING
from fuzzgen.runner.runner import Options, runner_for
from fuzzgen.targets.registry import installed_version

_SECONDS = 1800.0


def _read(path: Path) -> Program:
    if path.suffix.lower() != ".py":
        return read_case(path)
    program = read_module(path).unedited()
    if program is None:
        raise InputError(f"{path}: it was edited, so its case no longer says what it does. Emit it again.")
    return program


@click.command()
@click.argument("path", metavar="CASE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="findings", show_default=True)
@options.timeout
def command(path: Path, out: Path, timeout: float) -> None:
    """Shrink one failing case, given as JSON or as a generated module, into a finding."""
    program = _read(path)
    runner, settings = runner_for(program.case.target), Options(timeout, locate=False, full_checks=True)
    outcome = runner.check(program_job(program), settings)
    if outcome.verdict not in FAILING:
        raise NothingMeasured(f"{path}: there is nothing to reduce: its verdict is {outcome.verdict.value}")
    evidence = triage_on(runner, program, outcome, settings, Known(), _SECONDS)
    assert isinstance(evidence, Evidence)
    folders = (out / f"{evidence.id}{f'-{number}' * (number > 1)}" for number in count(1))
    folder = next(each for each in folders if not each.exists())
    finding = write_finding(folder, evidence, installed_version())
    click.echo(f"{bare_text(evidence.reduced_program)}\n{evidence.outcome.story()}\n")
    sizes = f"{statement_count(program.case)} statements became {finding.statements}"
    click.echo(f"{'The failure did not repeat' if finding.flaky else sizes}. Finding: {folder}")
