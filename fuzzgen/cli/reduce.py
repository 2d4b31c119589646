"""`fuzzgen reduce`: shrinks a failing case or program into a finding."""

from pathlib import Path

import click

from fuzzgen.cli import hand_written, options
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.emit.module import HEADER, MAX_BYTES, read_module
from fuzzgen.generate.program import Program
from fuzzgen.run.generated import by_the_rules, program_job
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.run.scripts.request import CheckRequest
from fuzzgen.store.files import read_text
from fuzzgen.targets.driver import PARSE
from fuzzgen.triage.checking import Checker, Failing, up_to_the_check_of
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.finding import free_folder, write_finding
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import read_case, statements_in, target_of
from fuzzgen.triage.triage import triage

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


def _failing_case(path: Path, runner_options: Options) -> Failing:
    program = _read(path)
    outcome = by_the_rules(program, runner_for(program.case.target).check(program_job(program), runner_options))
    if outcome.verdict not in FAILING:
        why = f": {outcome.message}" if outcome.message else ""
        raise NothingMeasured(f"{path}: there is nothing to reduce: its verdict is {outcome.verdict.value}{why}")
    return Failing(program, outcome)


def _failing_file(request: CheckRequest, settings: Options) -> Failing:
    # LibCST is slow to import, and other cases may not need it.
    from fuzzgen.run.scripts.check import pl_runner, run_check
    from fuzzgen.run.scripts.on_platform import check_on_platform

    runner = pl_runner()
    checked = check_on_platform(request, run_check(request, _SECONDS), settings)
    if checked.outcome.verdict not in FAILING:
        raise NothingMeasured(f"{request.path}: there is nothing to reduce: {checked.story()}")
    if checked.captured is None:
        raise NothingMeasured(f"{request.path}: no program in it shows a compiler's fault: {checked.story()}")
    outcome = runner.check(checked.captured.job(), up_to_the_check_of(checked.outcome, settings))
    if outcome.verdict is not checked.outcome.verdict or outcome.stage == PARSE:
        raise NothingMeasured(
            f"{request.path}: it fails with `{checked.outcome.failure}`, but fuzzgen reduces its printed IR, "
            f"which gives: {outcome.story()}"
        )
    return Failing(checked.captured, outcome)


@click.command()
@hand_written.file_and_options
@options.out(default="findings", help="It gets the finding.")
@options.timeout
@options.platform
@options.device
def command(request: CheckRequest, out: Path, timeout: float, platform: str | None, devices: tuple[int, ...]) -> None:
    """Shrink a failure into a finding. FILE is a case's JSON, a generated module, or a hand-written program.

    Exit status: 3 if the file passes, or if its source, its inputs or its golden is at fault.
    """
    every_check = Options(timeout, latency=True, locate=False, full_checks=True, platform=platform, devices=devices)
    if _is_hand_written(request.path):
        failing = _failing_file(request, every_check)
    elif request != CheckRequest(request.path, backend=hand_written.default_backend(platform)):
        raise click.UsageError("FILE is a generated case, which takes only --out, --timeout, --platform and --device.")
    else:
        failing = _failing_case(request.path, every_check)
    runner = runner_for(target_of(failing.program))
    # Its own bug is reduced even if it is known.
    evidence = triage(
        failing, Checker.of(failing, runner, every_check), Known(), load_known(runner.target.name), _SECONDS
    )
    assert isinstance(evidence, Evidence)
    folder = free_folder(out, evidence.id)
    write_finding(folder, evidence, runner.compiler)
    click.echo(f"{evidence.source}\n{evidence.outcome.story()}\n")
    if evidence.known_bug:
        click.echo(f"Its cause is the known bug {evidence.known_bug}.")
    sizes = f"{statements_in(failing.program)} statements became {evidence.statements}"
    click.echo(
        f"{'The failure did not repeat' if evidence.flaky and not evidence.is_reduced else sizes}. Finding: {folder}"
    )
