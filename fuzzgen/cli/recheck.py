"""`fuzzgen recheck`: runs findings and known bugs again, and reports which are fixed."""

import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import FuzzgenError, NothingMeasured
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Options
from fuzzgen.run.workers import cores, in_order
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.identity import installed_compiler
from fuzzgen.targets.registry import TARGETS, choose, require_installed
from fuzzgen.triage.findings.finding import FINDING_FILE, finding_folders, read_finding
from fuzzgen.triage.known.backlog import named
from fuzzgen.triage.known.files import all_entries
from fuzzgen.triage.rechecking import Reproducer, Status, recheck_here, reproducers_in

_SKIP_THIS_COMMIT = 125


@click.command()
@click.argument("paths", metavar="PATH_OR_ID...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--bisect", is_flag=True, help="Exit as `git bisect run` wants: 0 good, 1 bad, 125 cannot tell.")
@options.jobs
@options.timeout
@options.platform
@options.device
def command(
    paths: tuple[Path, ...],
    bisect: bool,
    jobs: int | None,
    timeout: float,
    platform: str | None,
    devices: tuple[int, ...],
) -> None:
    """Say which bugs the installed compiler has fixed. Name a finding, a folder of them, or a known bug's id."""
    jobs = options.jobs_on(platform, devices, jobs) or cores()
    try:
        counts = _recheck(paths, jobs, Options(timeout, platform=platform, devices=devices))
    except (Exception, SystemExit) as error:
        if not bisect:
            raise
        # git would take any other status for a bad commit, and a compiler may raise anything as it is imported.
        click.echo(f"error: {error if isinstance(error, FuzzgenError) else traceback.format_exc()}", err=True)
        raise SystemExit(_SKIP_THIS_COMMIT) from None
    if counts[Status.STILL_FAILING] or (counts[Status.FAILING_DIFFERENTLY] and not bisect):
        raise SystemExit(1)
    if counts[Status.FIXED] < counts.total():
        raise SystemExit(_SKIP_THIS_COMMIT if bisect else NothingMeasured.exit_status)


def _reproducers(path: Path) -> Iterator[tuple[Path, Reproducer]]:
    if path.exists() or len(path.parts) > 1:
        for folder in finding_folders(path):
            yield from reproducers_in(read_finding(folder), folder)
        return
    (entry,) = named([path.name], all_entries(choose("auto").name), "finding or known bug")
    yield path, Reproducer(entry)


def _confirm(path: Path, outcome: Outcome) -> str:
    """Records on a finding which real tools agree with it, and returns that in words."""
    if not outcome.confirmed_by:
        last_line = outcome.message.rpartition("\n")[2]
        return f"not confirmed: {'it passes' if outcome.verdict is Verdict.PASS else last_line}"
    if (path / FINDING_FILE).is_file():
        finding = read_finding(path)
        finding.outcome = finding.outcome.confirmed(outcome.confirmed_by)
        finding.save(path)
    return f"confirmed by the {' and the '.join(outcome.confirmed_by)}"


def _recheck(paths: Sequence[Path], jobs: int, settings: Options) -> Counter[Status]:
    reproducers = dict(each for path in paths for each in _reproducers(path))
    if not reproducers:
        raise NothingMeasured(f"{paths[0]}: the campaign has no finding")
    for target in {each.bug.target for each in reproducers.values()}:
        require_installed(TARGETS[target])
    counts: Counter[Status] = Counter()
    results = in_order(partial(recheck_here, options=settings), list(reproducers.values()), jobs)
    for (path, reproducer), result in zip(reproducers.items(), results, strict=True):
        status, outcome = result.status, result.outcome
        counts[status] += 1
        click.echo(f"{status.value}: {path}: {reproducer.bug.title}")
        if status is Status.CANNOT_TELL and outcome.verdict is Verdict.PASS:
            click.echo("  It passes, but it did not always fail when it was found.")
        elif status is Status.CANNOT_TELL:
            click.echo(f"  now: {outcome.failure}: {outcome.message.partition(chr(10))[0]}")
        elif status is not Status.STILL_FAILING and outcome.verdict is not Verdict.PASS:
            click.echo(f"  now: {outcome.failure}")
        if result.on_platform:
            click.echo(f"  on {settings.platform}: {_confirm(path, result.on_platform)}")
    totals = ", ".join(f"{counts[status]} {status.value}" for status in Status if counts[status])
    click.echo(f"{totals} on {installed_compiler()}")
    return counts
