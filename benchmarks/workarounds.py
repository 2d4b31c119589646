"""For docs/figures.md: `fuzzgen check` on the shipped reproducers of wrong code, as plain scripts.

python benchmarks/workarounds.py [BUG...] [--count N] [--first N]

A script launches its program on the reproducer's inputs, and has no golden and no checks.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path

import click
import torch

from fuzzgen.run.generated import oracle_arguments
from fuzzgen.run.scripts.check import check
from fuzzgen.run.scripts.request import CheckRequest
from fuzzgen.targets.driver import Harm
from fuzzgen.targets.pl.writing.options import OPTIONS
from fuzzgen.targets.tensors import as_torch
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import source_of
from fuzzgen.triage.workarounds import with_workaround

LAUNCH = """
from unittest import mock

import torch
from pypto import ir
from pypto.runtime import RunConfig

arguments = torch.load(__file__ + ".pt")
if "main" in globals():
    if "EARLIER" in globals():
        with mock.patch.dict(globals(), EARLIER):
            main(*arguments, config=RunConfig(platform=BACKEND))
    main(*arguments, config=RunConfig(platform=BACKEND))
else:
    ir.compile(Program if "Program" in globals() else make_program(), platform=BACKEND)(*arguments)
"""


def request_for(bug, folder):
    program, path = bug.reproducer(), folder / f"{bug.id}.py"
    text = source_of(program)
    path.write_text(text + LAUNCH)
    torch.save(list(map(as_torch, oracle_arguments(program).values())), f"{path}.pt")
    planner = text.partition('PLANNER = "')[2].partition('"')[0]
    return CheckRequest(path, settings={"memory_planner": planner} | {name: True for name in OPTIONS if name in text})


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--count", default=30, show_default=True, help="Take this many, evenly spaced in the order of their ids.")
@click.option("--search", default=30.0, show_default=True, help="CPU seconds for each workaround.")
@click.option("--first", default=0, help="Start at this position, for another sample.")
def main(ids, count, search, first):
    wrong = [each for each in load_known("pl").entries if each.harm is Harm.WRONG_CODE and not each.needs_an_assembler]
    wrong.sort(key=lambda bug: bug.id)
    bugs = [each for each in wrong if each.id in ids] or [wrong[first + n * len(wrong) // count] for n in range(count)]
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for bug in bugs:
            request, start = request_for(bug, Path(folder)), sum(os.times()[:4])
            checked = with_workaround(request, check(request, 300, lambda _: None), search, lambda _: None)
            counts[checked.blame.party.value if checked.blame else checked.outcome.verdict.value] += 1
            counts["with a workaround"] += checked.workaround is not None
            counts["named"] += checked.workaround is not None and bug.id in checked.workaround.known_bugs
            print(f"== {bug.id}, {sum(os.times()[:4]) - start:.0f} CPU seconds\n{checked.story()}", flush=True)
    print(f"Of {len(bugs)} of the {len(wrong)}:", dict(counts))


if __name__ == "__main__":
    main()
