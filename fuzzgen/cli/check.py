"""`fuzzgen check`: runs a hand-written program or script with no NPU."""

import json
import time
from pathlib import Path

import click

from fuzzgen.cli import hand_written, options
from fuzzgen.errors import NothingMeasured
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.runner import Options
from fuzzgen.run.scripts.check import check
from fuzzgen.run.scripts.on_platform import check_on_platform
from fuzzgen.run.scripts.request import CheckRequest
from fuzzgen.store.files import check_writable, writing
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.workarounds import with_workaround


@click.command()
@hand_written.file_and_options
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="Write the modelled timeline of the first launch here, for Perfetto.",
)
@click.option(
    "--keep",
    metavar="DIR",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep the emitted files, which messages cite, in this folder.",
)
@click.option(
    "--search",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400),
    callback=options.a_number,
    default=30.0,
    show_default=True,
    help="CPU time for finding a way round a bug of the compiler.",
)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@options.script_timeout
@options.platform
@options.device
def command(
    request: CheckRequest, search: float, form: str, timeout: float, platform: str | None, devices: tuple[int, ...]
) -> None:
    """Run a hand-written program or script with no NPU, and say whose fault a failure is.

    Exit status: 0 for a pass, 1 for a failure, 2 if the file fails before it reaches the compiler, and 3 for
    `inconclusive`: something is not supported, or an output has no reference.
    """
    if request.trace:
        check_writable(request.trace)
    if request.keep:
        with writing(request.keep):
            request.keep.mkdir(parents=True, exist_ok=True)
    start, doing = time.monotonic(), [""]
    with options.live_view(lambda: f"{request.path}: {doing[0]} ({time.monotonic() - start:.0f} s)") as show:

        def progress(text: str) -> None:
            doing[0] = text
            show()

        checked = with_workaround(request, check(request, timeout, progress), search, progress)
        checked = check_on_platform(request, checked, Options(timeout, platform=platform, devices=devices))
    if form == "json":
        click.echo(json.dumps({"file": str(request.path), **checked.to_json()}, indent=2))
    else:
        click.echo(f"{request.path}: {checked.story()}")
    if checked.outcome.verdict is not Verdict.PASS:
        raise SystemExit(1 if checked.outcome.verdict in FAILING else NothingMeasured.exit_status)
