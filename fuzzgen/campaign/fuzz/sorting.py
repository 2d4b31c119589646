"""The last tasks of a run with `--baseline` or `--fail-on`: they sort what still fails into news and the rest."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from fuzzgen.campaign.fuzz.check import OneCompiler
from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.state import Standing
from fuzzgen.campaign.loop import Task
from fuzzgen.errors import InputError
from fuzzgen.triage.checking import Failing
from fuzzgen.triage.findings.finding import program_path
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.programs import read_program
from fuzzgen.triage.rechecking import Reproducer


def sorting_tasks(folder: Folder, check: OneCompiler, known: Known) -> Iterator[Task[Any]]:
    """A failure whose program cannot be read gets no standing, and so counts as news."""
    run, gate = folder.state.run, check.gate
    if gate.lets_nothing_pass:
        return

    def sort(name: str, failing: Failing, is_sure: bool) -> Task[Standing]:
        return Task(partial(check.standing, failing, is_sure), partial(run.standings.__setitem__, name))

    def take_bug(name: str, is_back: bool) -> None:
        run.brought_back += [name] * is_back

    for finding in folder.unsettled_findings(known):
        path = folder.folders[finding.id]
        is_sure = not gate.baseline or not (
            Reproducer.of_finding(finding, path).is_flaky or finding.outcome.harm is None
        )
        with suppress(InputError):
            yield sort(finding.id, Failing(read_program(program_path(path)), finding.outcome), is_sure)
    for name in folder.state.waiting:
        with suppress(InputError):
            yield sort(name, folder.read_waiting(name), False)
    for bug in (
        each for each in known.entries if gate.baseline and each.kind == "bug" and each.id not in folder.findings
    ):
        yield Task(partial(check.is_brought_back, bug), partial(take_bug, bug.id))
