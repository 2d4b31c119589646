"""`fuzzgen fuzz`: runs a campaign that finds, reduces and de-duplicates bugs."""

from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.fuzz.check import OneCompiler
from fuzzgen.campaign.fuzz.folder import campaign_folder
from fuzzgen.campaign.fuzz.report import write_report
from fuzzgen.campaign.fuzz.schedule import Fuzz
from fuzzgen.campaign.fuzz.state import Settings
from fuzzgen.campaign.fuzz.status import closing_text, live_text
from fuzzgen.campaign.loop import Loop
from fuzzgen.campaign.pools import on_cluster, on_this_machine
from fuzzgen.campaign.sources import Generated, Source
from fuzzgen.cli import budget, options
from fuzzgen.errors import INTERRUPTED, NothingMeasured
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.drawing.requested import withheld_features
from fuzzgen.run.runner import Options
from fuzzgen.run.workers import cores
from fuzzgen.targets.registry import choose, require_installed
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.known.files import load_known

_DEFAULT_SECONDS = 600.0


@click.command()
@budget.config
@budget.time("10m")
@budget.count
@options.seed
@budget.passes
@budget.programs
@options.jobs
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="campaign", show_default=True)
@options.no_known
@options.target
@options.timeout
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def command(
    config_name: str,
    seconds: float | None,
    count: int | None,
    seed: int | None,
    passes: tuple[str, ...],
    programs: bool,
    paths: tuple[Path, ...],
    jobs: int | None,
    out: Path,
    no_known: bool,
    target: str,
    timeout: float,
    scheduler: str | None,
) -> None:
    """Run a campaign that finds, reduces and de-duplicates bugs. The same command goes on after a stop."""
    budget.check_programs(programs, paths)
    compiler = choose(target)
    config = load_config(config_name, compiler).reseeded(seed).aimed_at(passes)
    known = load_known(compiler.name, bugs=not no_known)
    source: Source = Generated(config, compiler.name)
    if not programs:
        for sentence in withheld_features(config.entries, compiler, known.avoid):
            click.echo(sentence, err=True)
    if not scheduler:
        require_installed(compiler)
    open_pool = partial(on_cluster, scheduler) if scheduler else partial(on_this_machine, jobs or cores())
    check = OneCompiler(compiler.name, Options(timeout, latency=False, locate=False))
    settings = Settings(target=compiler.name, config=source.digest, no_known=no_known)
    failing: list[Failing] = []
    has_failing_scripts = False
    with campaign_folder(out, settings) as folder:
        try:
            if programs:
                # LibCST is slow to import, and other runs may not need it.
                from fuzzgen.campaign import variants

                captured = variants.capture_in_a_worker(compiler.name, paths, out)
                click.echo(captured.story())
                source, failing = variants.Variants.of(captured, config), variants.failing_as_they_are(captured)
                has_failing_scripts = len(failing) < len(captured.failed)
            schedule = Fuzz(source, check, budget.of(seconds, count, _DEFAULT_SECONDS), folder, click.echo, failing)
            with options.live_view(partial(live_text, folder)) as schedule.show:
                Loop(schedule).run(open_pool)
        except KeyboardInterrupt:
            click.echo("Stopped. The same command goes on from here.", err=True)
            raise SystemExit(INTERRUPTED) from None
        finally:
            if folder.state.runs:
                folder.save()
                click.echo(f"{closing_text(folder)}\nReport: {write_report(folder)}")
    if has_failing_scripts or folder.needs_attention(known):
        raise SystemExit(1)
    if folder.state.run.is_mostly_unchecked:
        raise NothingMeasured("half of this run's cases or more could not be checked")
