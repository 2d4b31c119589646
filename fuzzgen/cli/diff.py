"""`fuzzgen diff`: runs the same cases on two compiler builds and reports the differences."""

import json
from pathlib import Path

import click

from fuzzgen.campaign.focus import require_passes
from fuzzgen.campaign.plan import Plan
from fuzzgen.cli import budget, options
from fuzzgen.config.load import load_config
from fuzzgen.diff.loop import Diff, Work
from fuzzgen.diff.report import as_json, as_junit, as_markdown, as_text
from fuzzgen.diff.sides import Pythons, identify
from fuzzgen.errors import NothingMeasured
from fuzzgen.files import check_writable, write_json, write_text
from fuzzgen.runner.stopping import sigterm_interrupts
from fuzzgen.runner.workers import cores, reliable_workers
from fuzzgen.targets.registry import TARGETS

_DEFAULT_SECONDS = 120.0


@click.command()
@click.option("--old", required=True, metavar="PYTHON", help="Runs Python with fuzzgen and the compiler before.")
@click.option("--new", required=True, metavar="PYTHON", help="The same, with the compiler after the change.")
@budget.config
@budget.time("2m")
@budget.count
@options.seed
@budget.passes
@budget.programs
@click.option("--fail-fast", is_flag=True, help="Start no more cases once something is worse.")
@options.jobs
@options.short_timeout
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="diff", show_default=True)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text", show_default=True)
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write JUnit XML to this file.")
def command(
    old: str,
    new: str,
    config_name: str,
    seconds: float | None,
    count: int | None,
    seed: int | None,
    passes: tuple[str, ...],
    programs: bool,
    paths: tuple[Path, ...],
    fail_fast: bool,
    jobs: int | None,
    timeout: float,
    out: Path,
    form: str,
    junit: Path | None,
) -> None:
    """Run the same cases on two compilers, and say what the change between them broke, fixed or made slower."""
    budget.check_programs(programs, paths)
    pythons, jobs = Pythons(old, new), jobs or cores()
    if seconds is None and count is None:
        seconds = _DEFAULT_SECONDS
    for path in filter(None, (out / "diff.json", junit)):
        check_writable(path)
    with sigterm_interrupts(), reliable_workers(jobs) as executor:
        # One for each worker, so that they all import their compilers at the same time.
        identity, *_ = executor.map(identify, [pythons] * jobs)
        target = TARGETS[identity.target]
        config = load_config(config_name, target).reseeded(seed).aimed_at(passes)
        require_passes(config.passes, sorted({*identity.old.passes, *identity.new.passes}))
        plan, work = Plan(config, target, seconds, count, timeout=timeout), Work()
        if programs:
            # LibCST is slow to import, and other runs may not need it.
            from fuzzgen.handwritten import fuzzing

            captured = executor.submit(fuzzing.capture_on_old_side, pythons, paths, out).result()
            click.echo(captured.story(), err=True)
            plan, work = fuzzing.VariantPlan(**vars(plan)), fuzzing.Variants(captured.folders).diff_work()
        diff = Diff(plan, pythons, identity, executor, jobs, work)
        with options.live_view(diff.progress) as show:
            summary = diff.run(out, fail_fast, show)

    write_json(out / "diff.json", as_json(summary))
    write_text(out / "diff.md", as_markdown(summary, config.passes))
    if junit:
        write_text(junit, as_junit(summary))
    if form == "json":
        click.echo(json.dumps(as_json(summary), indent=1))
    else:
        click.echo((as_text if form == "text" else as_markdown)(summary, config.passes), nl=False)
    if summary.is_worse:
        raise SystemExit(1)
    if summary.is_mostly_unchecked:
        raise NothingMeasured("half of the cases or more could not be checked")
