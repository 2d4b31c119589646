"""`fuzzgen run`."""

from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import NothingMeasured
from fuzzgen.files import check_writable
from fuzzgen.known.entries import load_known
from fuzzgen.remote.client import Remote, refuse_edited
from fuzzgen.remote.protocol import TOKEN_VARIABLE, read_token
from fuzzgen.rpc import Address
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.results import summary, write_results
from fuzzgen.runner.runner import Options
from fuzzgen.runner.workers import cores
from fuzzgen.suite.batch import find_modules, run_locally
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import installed_version, require_installed


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.jobs
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Instead of runs/<id>/results.json.")
@options.timeout
@click.option("--no-latency", is_flag=True, help="Check values only.")
@options.no_known
@click.option("--platform", type=click.Choice(["a2a3sim", "a5sim", "a2a3", "a5"]), help="A simulator or device.")
@click.option("--device", type=click.IntRange(0), default=0, help="The device's number.")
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
    device: int,
    host: str | None,
    token_file: Path | None,
) -> None:
    """Run generated modules on the compiler."""
    modules, target = find_modules(paths)
    files = list(modules.values())
    settings = Options(timeout, not no_latency, platform=platform, device=device)
    known = load_known(target.name, bugs=not no_known)
    # Cases that share one device would spoil each other's times.
    jobs = jobs or (1 if platform else None)
    if host is None:
        require_installed(target)
        running, compiler = run_locally(files, settings, known, jobs or cores()), installed_version()
    else:
        address, token = Address.parse(host), read_token(token_file)
        refuse_edited(files)
        remote = Remote(address, token, target.name)
        running, compiler = remote.run(files, settings, known, jobs or remote.server.jobs), remote.server.compiler
    outcomes: dict[str, Outcome] = {}
    if output:
        # Before the run rather than after it, so that a path that cannot be written costs nothing.
        check_writable(output)
    try:
        for outcome, name in zip(options.progress(running, len(modules), "Running"), modules, strict=True):
            outcomes[name] = outcome
            if outcome.verdict is not Verdict.PASS:
                click.echo(f"{modules[name]}\n{outcome.story()}\n")
    finally:
        if outcomes:
            click.echo(f"{summary(outcomes)}. Results: {write_results(outcomes, target.name, compiler, output)}")
    verdicts = {outcome.verdict for outcome in outcomes.values()}
    if verdicts == {Verdict.INCONCLUSIVE}:
        raise NothingMeasured("every case was inconclusive")
    if verdicts & {*FAILING, Verdict.ERROR}:
        raise SystemExit(1)
