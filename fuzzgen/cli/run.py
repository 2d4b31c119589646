"""`fuzzgen run`: runs generated modules on the compiler."""

from contextlib import closing
from functools import partial
from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.losses import loss_report
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.remote.client import Remote, refuse_edited
from fuzzgen.run.remote.protocol import TOKEN_VARIABLE, read_token
from fuzzgen.run.remote.rpc import Address
from fuzzgen.run.runner import Options
from fuzzgen.run.suite.batch import find_modules, run_locally
from fuzzgen.run.suite.results import Results
from fuzzgen.run.workers import cores
from fuzzgen.store.files import check_writable
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import Build, installed_build
from fuzzgen.targets.registry import installed_version, require_installed
from fuzzgen.triage.attribution import suppressed
from fuzzgen.triage.known.files import load_known


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.jobs
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Instead of runs/ID/results.json.")
@options.timeout
@click.option("--no-latency", is_flag=True, help="Check values only.")
@options.no_known
@options.platform
@options.device
@click.option("--host", metavar="HOST:PORT", help="Run them on a `fuzzgen serve`.")
@click.option("--token-file", type=click.Path(path_type=Path), help=f"The host's token, instead of {TOKEN_VARIABLE}.")
def command(
    paths: tuple[Path, ...],
    jobs: int | None,
    output: Path | None,
    timeout: float,
    no_latency: bool,
    no_known: bool,
    platform: str | None,
    devices: tuple[int, ...],
    host: str | None,
    token_file: Path | None,
) -> None:
    """Run generated modules on the compiler.

    Exit status: 0 if no case failed, 1 if one failed or gave `error`, and 3 if nothing was measured: no compiler, a
    failed self-test, a fault of the machine, or only `inconclusive` cases.
    """
    modules, target = find_modules(paths)
    files = list(modules.values())
    settings = Options(timeout, not no_latency, platform=platform, devices=devices)
    suppress = partial(suppressed, load_known(target.name, bugs=not no_known))
    jobs = options.jobs_on(platform, devices, jobs)
    if output:
        # Before the run rather than after it, so that a path that cannot be written costs nothing.
        check_writable(output)
    build: Build | None
    if host is None:
        require_installed(target)
        for line in loss_report(target, dialect_of(target.name)):
            click.echo(line, err=True)
        running = run_locally(files, settings, suppress, jobs or cores())
        compiler, build = installed_version(), installed_build()
    else:
        if len(devices) > 1:
            raise InputError("--device names one device when the cases run on --host")
        address, token = Address.parse(host), read_token(token_file)
        refuse_edited(files)
        remote = Remote(address, token, target.name)
        running = remote.run(files, settings, suppress, jobs or remote.server.jobs)
        compiler, build = remote.server.compiler, remote.server.compiler_build
    outcomes: dict[str, Outcome] = {}
    try:
        with closing(running):
            for outcome, name in zip(options.progress(running, len(modules), "Running"), modules, strict=True):
                outcomes[name] = outcome
                if outcome.verdict is not Verdict.PASS:
                    click.echo(f"{modules[name]}\n{outcome.story()}\n")
    finally:
        results = Results(outcomes, target.name, compiler, build, partial=len(outcomes) < len(modules))
        if outcomes:
            click.echo("\n".join(results.save(output)))
    if results.exit_status == NothingMeasured.exit_status:
        raise NothingMeasured("every case was inconclusive")
    raise SystemExit(results.exit_status)
