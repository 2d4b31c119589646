"""`fuzzgen reduce`."""

from pathlib import Path

import click

from fuzzgen.campaign.attribution import Failing
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.finding import free_folder, read_case, write_finding
from fuzzgen.campaign.reproducing import every_check
from fuzzgen.campaign.triage import triage, with_resemblance
from fuzzgen.cli import options
from fuzzgen.emit.module import read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.ir.walk import statement_count
from fuzzgen.known.entries import Known, load_known
from fuzzgen.program import Program
from fuzzgen.runner.generated import program_job
from fuzzgen.runner.outcome import FAILING
from fuzzgen.runner.runner import runner_for
from fuzzgen.runner.stopping import sigterm_interrupts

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
    runner, settings = runner_for(program.case.target), every_check(timeout)
    with sigterm_interrupts():
        outcome = runner.check(program_job(program), settings)
        if outcome.verdict not in FAILING:
            why = f": {outcome.message}" if outcome.message else ""
            raise NothingMeasured(f"{path}: there is nothing to reduce: its verdict is {outcome.verdict.value}{why}")
        checker = Checker.for_failure(runner, program, outcome, settings)
        evidence = triage(program, Failing(program, outcome), checker, Known(), _SECONDS)
    assert isinstance(evidence, Evidence)
    evidence = with_resemblance(evidence, load_known(program.case.target))
    folder = free_folder(out, evidence.id)
    write_finding(folder, evidence, runner.compiler)
    click.echo(f"{evidence.source}\n{evidence.outcome.story()}\n")
    if evidence.resembles:
        click.echo(f"It looks like the known bug {evidence.resembles}.")
    sizes = f"{statement_count(program.case)} statements became {evidence.statements}"
    click.echo(f"{'The failure did not repeat' if evidence.flaky else sizes}. Finding: {folder}")
