"""`fuzzgen check`: runs a hand-written program or script on the emulator."""

from pathlib import Path

import click

from fuzzgen.cli import hand_written, options
from fuzzgen.errors import NothingMeasured
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.scripts.check import check
from fuzzgen.run.scripts.request import CheckRequest
from fuzzgen.store.files import check_writable
from fuzzgen.targets.driver import Verdict


@click.command()
@hand_written.file_and_options
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="Write the modelled timeline of the first launch here, for Perfetto.",
)
@options.script_timeout
def command(request: CheckRequest, timeout: float) -> None:
    """Run a hand-written program or script on the emulator."""
    if request.trace:
        check_writable(request.trace)
    checked = check(request, timeout)
    click.echo(f"{request.path}: {checked.story()}")
    if checked.outcome.verdict is not Verdict.PASS:
        raise SystemExit(1 if checked.outcome.verdict in FAILING else NothingMeasured.exit_status)
