"""`fuzzgen check`: runs a hand-written program or script on the emulator."""

import click

from fuzzgen.cli import hand_written, options
from fuzzgen.errors import NothingMeasured
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.scripts.check import check
from fuzzgen.run.scripts.request import CheckRequest
from fuzzgen.targets.driver import Verdict


@click.command()
@hand_written.file_and_options
@options.script_timeout
def command(request: CheckRequest, timeout: float) -> None:
    """Run a hand-written program or script on the emulator."""
    checked = check(request, timeout)
    click.echo(f"{request.path}: {checked.story()}")
    if checked.outcome.verdict is not Verdict.PASS:
        raise SystemExit(1 if checked.outcome.verdict in FAILING else NothingMeasured.exit_status)
