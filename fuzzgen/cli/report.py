"""`fuzzgen report`: writes a campaign's report page again."""

from pathlib import Path

import click

from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.report import write_report


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write a campaign's report page again."""
    click.echo(write_report(Folder.read(folder)))
