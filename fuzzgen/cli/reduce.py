"""`fuzzgen reduce`: shrinks a failing case or program into a finding."""

from pathlib import Path

import click

from fuzzgen.campaign.attribution import Failing
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.finding import free_folder, read_case, write_finding
from fuzzgen.campaign.rechecking import every_check
from fuzzgen.campaign.triage import triage, with_resemblance
from fuzzgen.cli import hand_written, options
from fuzzgen.emit.module import HEADER, MAX_BYTES, read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.files import read_text
from fuzzgen.handwritten.request import CheckRequest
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


def _is_hand_written(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not HEADER.search(read_text(path, MAX_BYTES))


def _reduce_case(path: Path, timeout: float) -> tuple[Evidence, int]:
    """With the number of statements that it had."""
    program = _read(path)
    runner, settings = runner_for(program.case.target), every_check(timeout)
    outcome = runner.check(program_job(program), settings)
    if outcome.verdict not in FAILING:
        why = f": {outcome.message}" if outcome.message else ""
        raise NothingMeasured(f"{path}: there is nothing to reduce: its verdict is {outcome.verdict.value}{why}")
    checker = Checker.for_failure(runner, program, outcome, settings)
    known = load_known(program.case.target)
    # Its own bug is reduced even if it is known, but it must not slip into another one that fails alike.
    others = Known(tuple(entry for entry in known.entries if not entry.present_in(program.facts)))
    evidence = triage(program, Failing(program, outcome), checker, others, _SECONDS)
    assert isinstance(evidence, Evidence)
    return with_resemblance(evidence, known), statement_count(program.case)


@click.command()
@hand_written.file_and_options
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="findings", show_default=True)
@options.timeout
def command(request: CheckRequest, out: Path, timeout: float) -> None:
    """Shrink a failure into a finding. FILE is a case's JSON, a generated module, or a hand-written program."""
    with sigterm_interrupts():
        if _is_hand_written(request.path):
            # LibCST is slow to import, and other cases may not need it.
            from fuzzgen.handwritten.evidence import reduce_file

            evidence, statements = reduce_file(request, timeout, _SECONDS)
        elif request != CheckRequest(request.path):
            raise click.UsageError("FILE is a generated case, which takes only --out and --timeout.")
        else:
            evidence, statements = _reduce_case(request.path, timeout)
    folder = free_folder(out, evidence.id)
    write_finding(folder, evidence, runner_for(evidence.target).compiler)
    click.echo(f"{evidence.source}\n{evidence.outcome.story()}\n")
    if evidence.resembles:
        click.echo(f"It looks like the known bug {evidence.resembles}.")
    sizes = f"{statements} statements became {evidence.statements}"
    click.echo(f"{'The failure did not repeat' if evidence.flaky else sizes}. Finding: {folder}")
