"""`fuzzgen fuzz`: runs a campaign that finds, reduces and de-duplicates bugs."""

import json
from functools import partial
from pathlib import Path

import click

from fuzzgen.campaign.fuzz.check import OneCompiler
from fuzzgen.campaign.fuzz.folder import campaign_folder
from fuzzgen.campaign.fuzz.gate import LEAST_HARM, Gate
from fuzzgen.campaign.fuzz.report import write_report
from fuzzgen.campaign.fuzz.schedule import Fuzz
from fuzzgen.campaign.fuzz.state import Settings
from fuzzgen.campaign.fuzz.status import closing_text, live_text
from fuzzgen.campaign.fuzz.verdict import RunVerdict, unstarted_files
from fuzzgen.campaign.loop import Loop
from fuzzgen.campaign.pools import on_cluster, on_this_machine
from fuzzgen.campaign.sources import Generated, Source
from fuzzgen.cli import budget, options
from fuzzgen.errors import INTERRUPTED, FuzzgenError, NothingMeasured
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.whole_cases.requested import withheld_features
from fuzzgen.run.runner import Options
from fuzzgen.run.workers import cores
from fuzzgen.store.files import write_text
from fuzzgen.targets.driver import Harm, backend_of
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
@options.out(default="campaign", help="The campaign's folder.")
@options.no_known
@options.target
@options.timeout
@options.platform
@options.device
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--baseline", metavar="PYTHON", help="Runs Python with an earlier build. What fails there too is no news."
)
@click.option(
    "--fail-on",
    type=click.Choice([each.value for each in Harm]),
    default=LEAST_HARM.value,
    show_default=True,
    help="The least harm that fails the job.",
)
@options.form
@options.junit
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
    platform: str | None,
    devices: tuple[int, ...],
    scheduler: str | None,
    baseline: str | None,
    fail_on: str,
    form: str,
    junit: Path | None,
) -> None:
    """Run a campaign that finds, reduces and de-duplicates bugs. The same command goes on after a stop.

    Exit status: 0 if every finding is fixed, is in known_bugs.json or is no news. 1 if one is none of those, or a
    failure still waits to be reduced. 3 for no compiler, a fault of the machine or a lost cluster, or if half of this
    run's cases could not be checked.
    """
    budget.check_programs(programs, paths)
    compiler = choose(target)
    config = load_config(config_name, compiler).reseeded(seed).aimed_at(passes)
    config = config.on_backend(backend_of(platform)) if platform else config
    jobs = options.jobs_on(platform, devices, jobs)
    known = load_known(compiler.name, bugs=not no_known)
    source: Source = Generated(config, compiler.name)
    if not programs:
        for sentence in withheld_features(config.entries, compiler, known.avoid):
            click.echo(sentence, err=True)
    if not scheduler:
        require_installed(compiler)
    open_pool = partial(on_cluster, scheduler) if scheduler else partial(on_this_machine, jobs or cores())
    each_case = Options(timeout, latency=False, locate=False, platform=platform, devices=devices)
    check = OneCompiler(compiler.name, each_case, gate=Gate(baseline, Harm(fail_on)))
    settings = Settings(target=compiler.name, config=source.digest, no_known=no_known)
    failing: list[Failing] = []
    failing_scripts = 0
    stopped: str | None = "it has not ended"
    say = partial(click.echo, err=form != "text")
    with campaign_folder(out, settings) as folder:
        # Whatever ends this run, the verdict on an earlier one must not be taken for its own.
        _write(out, junit, *unstarted_files("it has not ended"))
        try:
            if programs:
                # LibCST is slow to import, and other runs may not need it.
                from fuzzgen.campaign import variants

                captured = variants.capture_in_a_worker(compiler.name, paths, out)
                say(captured.story())
                source, failing = variants.Variants.of(captured, config), variants.failing_as_they_are(captured)
                failing_scripts = len(captured.failed) - len(failing)
            schedule = Fuzz(source, check, budget.of(seconds, count, _DEFAULT_SECONDS), folder, say, failing)
            with options.live_view(partial(live_text, folder)) as schedule.show:
                Loop(schedule).run(open_pool)
            stopped = None
        except FuzzgenError as error:
            stopped = options.first_line(error)
            raise
        except KeyboardInterrupt:
            stopped = "it was stopped"
            click.echo("Stopped. The same command goes on from here.", err=True)
            raise SystemExit(INTERRUPTED) from None
        finally:
            verdict = RunVerdict(folder, known, stopped, failing_scripts)
            if folder.state.runs:
                folder.save()
                _report(verdict, junit, form)
    if verdict.reasons:
        raise SystemExit(1)
    if folder.state.run.is_mostly_unchecked:
        raise NothingMeasured("half of this run's cases or more could not be checked")


def _report(verdict: RunVerdict, junit: Path | None, form: str) -> None:
    folder = verdict.folder
    page = write_report(folder)
    _write(folder.path, junit, verdict.as_markdown(), verdict.as_junit())
    if form == "text":
        click.echo(f"{closing_text(folder, verdict.words)}\nReport: {page}")
    else:
        click.echo(verdict.as_markdown() if form == "markdown" else json.dumps(verdict.as_json(), indent=1))


def _write(out: Path, junit: Path | None, markdown: str, xml: str) -> None:
    write_text(out / "summary.md", markdown)
    if junit:
        write_text(junit, xml)
