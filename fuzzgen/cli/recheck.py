"""`fuzzgen recheck`: runs findings again and reports which are fixed."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.finding import finding_folders, read_finding
from fuzzgen.campaign.rechecking import Status, of_finding, reproduce, status_of
from fuzzgen.cli import options
from fuzzgen.errors import FuzzgenError, NothingMeasured
from fuzzgen.runner.stopping import sigterm_interrupts
from fuzzgen.runner.workers import cores, in_order
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import installed_compiler
from fuzzgen.targets.registry import TARGETS, require_installed

_SKIP_THIS_COMMIT = 125


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--bisect", is_flag=True, help="Exit as `git bisect run` wants: 0 good, 1 bad, 125 cannot tell.")
@options.jobs
@options.timeout
def command(paths: tuple[Path, ...], bisect: bool, jobs: int | None, timeout: float) -> None:
    """Run findings on the installed compiler, and say which are fixed. A PATH is a finding or a folder of them."""
    try:
        with sigterm_interrupts():
            counts = _recheck(paths, jobs or cores(), timeout)
    except FuzzgenError as error:
        if bisect:
            # git would take any other status for a bad commit.
            error.exit_status = _SKIP_THIS_COMMIT
        raise
    if counts[Status.STILL_FAILING] or (counts[Status.FAILING_DIFFERENTLY] and not bisect):
        raise SystemExit(1)
    if counts[Status.FIXED] < counts.total():
        raise SystemExit(_SKIP_THIS_COMMIT if bisect else NothingMeasured.exit_status)


def _recheck(paths: Sequence[Path], jobs: int, timeout: float) -> Counter[Status]:
    folders = list(dict.fromkeys(folder for path in paths for folder in finding_folders(path)))
    if not folders:
        raise NothingMeasured(f"{paths[0]}: the campaign has no finding")
    findings = [read_finding(folder) for folder in folders]
    for finding in findings:
        require_installed(TARGETS[finding.target])
    reproducers = list(map(of_finding, findings, folders))
    counts: Counter[Status] = Counter()
    outcomes = in_order(partial(reproduce, timeout=timeout), reproducers, jobs)
    for finding, folder, outcome in zip(findings, folders, outcomes, strict=True):
        status = status_of(finding, outcome)
        counts[status] += 1
        click.echo(f"{status.value}: {folder}: {finding.title}")
        if status is Status.CANNOT_TELL and outcome.verdict is Verdict.PASS:
            click.echo("  It passes, but it also did when it was found.")
        elif status in (Status.CANNOT_TELL, Status.FAILING_DIFFERENTLY):
            click.echo(f"  now: {outcome.failure}")
    totals = ", ".join(f"{counts[status]} {status.value}" for status in Status if counts[status])
    click.echo(f"{totals} on {installed_compiler()}")
    return counts
