"""`fuzzgen bugs`: lists, shows and exports the known bugs."""

import json
from functools import partial
from pathlib import Path

import click

from fuzzgen.cli import options
from fuzzgen.errors import InputError
from fuzzgen.run.runner import Options
from fuzzgen.run.workers import cores, in_order
from fuzzgen.store.files import check_writable, write_text
from fuzzgen.targets.driver import Harm
from fuzzgen.targets.identity import installed_compiler
from fuzzgen.targets.registry import TARGETS, choose, require_installed
from fuzzgen.templating import template
from fuzzgen.text import printable
from fuzzgen.triage.findings.issue import plain
from fuzzgen.triage.known.backlog import Ranked, by_cause, named
from fuzzgen.triage.known.export import export
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import source_of


@click.group()
def command() -> None:
    """List, show and export the known bugs."""


@command.command("list")
@options.target
@click.option("--harm", "harms", type=click.Choice([each.value for each in Harm]), multiple=True, help="Only these.")
@click.option("--stage", "stages", multiple=True, help="Only bugs with this first bad stage, such as MemoryReuse.")
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text", show_default=True)
def list_bugs(target: str, harms: tuple[str, ...], stages: tuple[str, ...], form: str) -> None:
    """List the bugs by root cause, the most harmful first."""
    name = choose(target).name
    entries = [each for each in load_known(name).entries if each.kind == "bug"]
    known_stages = sorted({stage for each in entries for stage in each.stages})
    for stage in (each for each in stages if each not in known_stages):
        raise InputError(f"no bug of {name} has the stage {stage!r:.60}. They have: {', '.join(known_stages)}.")

    def is_wanted(ranked: Ranked) -> bool:
        return (not harms or ranked.bug.harm in harms) and (not stages or bool({*stages} & {*ranked.bug.stages}))

    wanted = (list(filter(is_wanted, cause)) for cause in by_cause(entries))
    causes = sorted(filter(None, wanted), key=lambda cause: cause[0].rank)
    if form == "json":
        click.echo(json.dumps([[_as_json(each) for each in cause] for cause in causes], indent=1))
    else:
        page = template("report/bugs.md.j2" if form == "markdown" else "report/bugs.txt.j2")
        click.echo(page.render(causes=causes, target=name, plain=plain, printable=printable, links={}), nl=False)


def _as_json(ranked: Ranked) -> dict[str, object]:
    return ranked.bug.model_dump(mode="json", exclude={"case"}) | {"options": ranked.options}


@command.command()
@click.argument("name", metavar="ID")
@options.target
def show(name: str, target: str) -> None:
    """Show all that is known of one bug, and its program."""
    by_preference = sorted(TARGETS, key=lambda each: each == choose(target).name)
    (bug,) = named([name], [entry for each in by_preference for entry in load_known(each).entries])
    cause = next(each for each in by_cause(load_known(bug.target).entries) if any(one.bug.id == name for one in each))
    ranked = next(each for each in cause if each.bug.id == name)
    others = [each.bug.id for each in cause if each is not ranked]
    page = template("report/bug.txt.j2").render(ranked=ranked, bug=bug, others=others, printable=printable)
    click.echo(f"{page}\n{source_of(bug.reproducer())}" if bug.case else page)


@command.command("export")
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new or empty folder.")
@options.jobs
@options.timeout
def export_bugs(names: tuple[str, ...], out: Path, jobs: int | None, timeout: float) -> None:
    """Write an issue for each root cause, and tests that are expected to fail. It runs each bug's program."""
    target = choose("auto")
    require_installed(target)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: the folder is not empty. Give a new one, so that no test of a fixed bug is left.")
    check_writable(out / "README.md")
    entries = [each for each in load_known(target.name).entries if each.kind == "bug"]
    chosen = {each.id for each in named(names, entries) or entries}
    causes = list(filter(None, ([each for each in cause if each.bug.id in chosen] for cause in by_cause(entries))))
    work = [[each.bug for each in cause] for cause in causes]
    results = in_order(partial(export, options=Options(timeout)), work, jobs or cores())
    links: dict[str, str] = {}
    for cause, exported in zip(causes, options.progress(results, len(causes), "Exporting"), strict=True):
        for ranked, each in zip(cause, exported, strict=True):
            name = ranked.bug.id
            if each.left_out:
                click.echo(f"left out {name}: {each.left_out}")
            for path, text in (each.tests | ({f"issues/{name}.md": each.issue} if each.issue else {})).items():
                write_text(out / path, text)
            links[name] = f"issues/{name}.md" if each.issue else next(iter(each.tests), "")
    written = [kept for cause in causes if (kept := [each for each in cause if links[each.bug.id]])]
    index = template("report/bugs.md.j2").render(causes=written, target=installed_compiler(), plain=plain, links=links)
    write_text(out / "README.md", index)
    click.echo(f"{out}/README.md lists the issues ({len(written)}) and their tests ({sum(map(len, written))}).")
