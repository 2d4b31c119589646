"""`fuzzgen serve`: runs cases sent by `fuzzgen run --host` from another machine."""

from contextlib import suppress
from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import NothingMeasured
from fuzzgen.run.remote.protocol import MAX_QUEUE, TOKEN_VARIABLE, read_token
from fuzzgen.run.remote.rpc import Address
from fuzzgen.run.remote.server import Settings, serve
from fuzzgen.run.workers import cores
from fuzzgen.targets.registry import installed, installed_version


@click.command()
@click.option("--bind", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT", help="Port 0 is any port.")
@click.option("--token-file", type=click.Path(path_type=Path), help=f"Holds the token, instead of {TOKEN_VARIABLE}.")
@options.jobs
@click.option("--queue", type=click.IntRange(0, MAX_QUEUE), default=32, show_default=True, help="Cases that may wait.")
@click.option(
    "--max-timeout",
    type=click.IntRange(1, 86_400),
    default=600,
    show_default=True,
    help="The longest --timeout that a client may ask for.",
)
def command(bind: str, token_file: Path | None, jobs: int | None, queue: int, max_timeout: int) -> None:
    """Run cases for `fuzzgen run --host`."""
    settings = Settings(Address.parse(bind, lowest_port=0), read_token(token_file), jobs or cores(), queue, max_timeout)
    target = installed()
    if target is None:
        raise NothingMeasured("no compiler is installed, so no case could run. `fuzzgen doctor` says how to get one.")

    def ready(address: Address) -> None:
        click.echo(f"Serving {target.name} (pypto {installed_version()}) at {address}")

    with suppress(KeyboardInterrupt):
        serve(target.name, settings, ready)
