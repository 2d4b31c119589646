"""`fuzzgen diff`: runs the same cases on two compiler builds and reports the differences."""

import json
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path

import click

from fuzzgen.campaign.diff.reach import reach_of
from fuzzgen.campaign.diff.report import as_json, as_junit, as_markdown, as_text, unstarted_files
from fuzzgen.campaign.diff.schedule import Diff
from fuzzgen.campaign.diff.sides import Pythons, identify
from fuzzgen.campaign.diff.summary import Conclusion, Summary
from fuzzgen.campaign.diff.waivers import read_waivers
from fuzzgen.campaign.focus import require_passes
from fuzzgen.campaign.loop import Loop
from fuzzgen.campaign.pools import WorkerPool
from fuzzgen.campaign.sources import Generated, Source
from fuzzgen.cli import budget, options
from fuzzgen.errors import FuzzgenError, NothingMeasured
from fuzzgen.generate.config.load import Config, load_config
from fuzzgen.generate.losses import loss_report
from fuzzgen.run.stopping import interrupts_postponed
from fuzzgen.run.workers import cores, reliable_workers
from fuzzgen.store.files import write_json, write_text
from fuzzgen.targets.registry import TARGETS

_DEFAULT_SECONDS = 120.0
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--old", required=True, metavar="PYTHON", help="Runs Python with fuzzgen and the compiler before.")
@click.option("--new", required=True, metavar="PYTHON", help="The same, with the compiler after the change.")
@click.option("--old-toml", type=_FILE, help="The fuzzgen.toml of the old side, if it cannot find its own.")
@click.option("--new-toml", type=_FILE, help="The same, for the new side.")
@click.option("--old-assembler", type=_FOLDER, metavar="FOLDER", help="Holds the old side's ptoas, as PTOAS_ROOT does.")
@click.option("--new-assembler", type=_FOLDER, metavar="FOLDER", help="The same, for the new side.")
@click.option("--changes", metavar="FILE|A..B", help="Aim at this diff, list of paths or range of git.")
@budget.config
@budget.time("2m")
@budget.count
@options.seed
@budget.passes
@budget.programs
@click.option("--fail-fast", is_flag=True, help="Start no more cases once something is worse.")
@options.jobs
@options.short_timeout
@options.out(default="diff", help="It gets the report and the findings.")
@options.form
@options.junit
def command(
    old: str,
    new: str,
    old_toml: Path | None,
    new_toml: Path | None,
    old_assembler: Path | None,
    new_assembler: Path | None,
    changes: str | None,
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
    pythons, jobs = Pythons(old, new, timeout, old_toml, new_toml, old_assembler, new_assembler), jobs or cores()
    # Whatever ends this run, the report of an earlier one must not be taken for its own.
    _write(out, junit, *unstarted_files("it has not ended"))
    with reliable_workers(jobs) as executor:
        try:
            # One call goes to each worker, so that they all import their compilers at the same time.
            identity, *_ = executor.map(identify, [pythons] * jobs)
            click.echo(identity.warning, err=True, nl=bool(identity.warning))
            for line in loss_report(TARGETS[identity.target], identity.dialect) if identity.dialect else ():
                click.echo(line, err=True)
            config = load_config(config_name, TARGETS[identity.target]).reseeded(seed).aimed_at(passes)
            require_passes(config.passes, sorted({*identity.old.passes, *identity.new.passes}))
            waivers = executor.submit(read_waivers, pythons).result()
            reach = executor.submit(reach_of, changes, pythons, identity).result() if changes is not None else None
            source = (
                _variants(executor, pythons, paths, out, config)
                if programs
                else Generated(config, identity.target, dialect=identity.dialect)
            )
        except FuzzgenError as error:
            _write(out, junit, *unstarted_files(options.first_line(error)))
            raise
        summary = Summary(identity, waivers, reach, config.passes)
        diff = Diff(source, pythons, budget.of(seconds, count, _DEFAULT_SECONDS), summary, out, fail_fast)
        try:
            with options.live_view(diff.progress) as diff.show:
                Loop(diff).run(lambda: nullcontext(WorkerPool(executor, lambda: jobs)))
            summary.stopped = None
        except (FuzzgenError, KeyboardInterrupt) as error:
            summary.stopped = options.first_line(error) or "it was stopped"
            raise
        finally:
            with interrupts_postponed():
                diff.write_findings()
                _report(summary, out, junit, form)
    if summary.is_worse:
        raise SystemExit(1)
    if summary.conclusion is Conclusion.NOT_CHECKED:
        raise NothingMeasured("half of the cases or more could not be checked")
    if summary.conclusion is Conclusion.NOT_REACHED:
        raise SystemExit(NothingMeasured.exit_status)


def _variants(executor: Executor, pythons: Pythons, paths: Sequence[Path], out: Path, config: Config) -> Source:
    # LibCST is slow to import, and other runs may not need it.
    from fuzzgen.campaign import variants

    captured = executor.submit(variants.capture_on_old_side, pythons, paths, out).result()
    click.echo(captured.story(), err=True)
    return variants.Variants.of(captured, config)


def _report(summary: Summary, out: Path, junit: Path | None, form: str) -> None:
    _write(out, junit, as_json(summary), as_markdown(summary), as_junit(summary))
    if form == "json":
        click.echo(json.dumps(as_json(summary), indent=1))
    else:
        click.echo((as_text if form == "text" else as_markdown)(summary), nl=False)


def _write(out: Path, junit: Path | None, document: object, markdown: str, xml: str) -> None:
    write_json(out / "diff.json", document)
    write_text(out / "diff.md", markdown)
    if junit:
        write_text(junit, xml)
