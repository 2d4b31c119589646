"""`fuzzgen fuzz`: runs a campaign that finds, reduces and de-duplicates bugs."""

from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.folder import campaign_folder
from fuzzgen.campaign.loop import Campaign, Work
from fuzzgen.campaign.plan import Plan
from fuzzgen.campaign.pools import on_cluster, on_this_machine
from fuzzgen.campaign.report import write_report
from fuzzgen.campaign.status import closing_text, live_text
from fuzzgen.cli import budget, options
from fuzzgen.config.load import load_config
from fuzzgen.errors import INTERRUPTED, NothingMeasured
from fuzzgen.generate.requested import withheld_features
from fuzzgen.known.entries import load_known
from fuzzgen.runner.stopping import sigterm_interrupts
from fuzzgen.runner.workers import cores
from fuzzgen.targets.registry import choose, require_installed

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
    if seconds is None and count is None:
        seconds = _DEFAULT_SECONDS
    compiler = choose(target)
    config = load_config(config_name, compiler).reseeded(seed).aimed_at(passes)
    plan = Plan(config, compiler, seconds, count, no_known, timeout)
    if programs:
        # LibCST is slow to import, and other runs may not need it.
        from fuzzgen.handwritten import fuzzing

        plan = fuzzing.VariantPlan(**vars(plan))
    else:
        for sentence in withheld_features(config.entries, compiler, load_known(compiler.name, bugs=not no_known)):
            click.echo(sentence, err=True)
    if not scheduler:
        require_installed(plan.target)
    open_pool = partial(on_cluster, scheduler) if scheduler else partial(on_this_machine, jobs or cores())
    with sigterm_interrupts(), campaign_folder(out, plan.settings) as folder:
        try:
            work = Work()
            if programs:
                captured = fuzzing.capture_in_a_worker(compiler.name, paths, out)
                click.echo(captured.story())
                work = Work(fuzzing.Variants(captured.folders).run_case)
            with options.live_view(partial(live_text, folder)) as show:
                Campaign(plan, folder, work, say=click.echo).run(open_pool, show)
        except KeyboardInterrupt:
            click.echo("Stopped. The same command goes on from here.", err=True)
            raise SystemExit(INTERRUPTED) from None
        finally:
            if folder.state.runs or folder.state.done:
                click.echo(f"{closing_text(folder)}\nReport: {write_report(folder)}")
    if folder.needs_attention(load_known(compiler.name, bugs=not no_known)):
        raise SystemExit(1)
    if not folder.state.verdicts.keys() - {"inconclusive"}:
        raise NothingMeasured("no case could be checked")
