"""Takes each event out of the assembler's IR in turn, and counts how often the emulator reports it.

python benchmarks/lost_flags.py [--count 200] [--seed 1] [--keep FOLDER]

An event is all the lines of one function that set or await one flag. Some are never needed: they stand in a branch
that does not run, or other flags give the same order. So each one that is not reported must be read.
"""

import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import click
from assembler import assemble, cases, failure_of, in_batches, require_assembler

from fuzzgen.emulator.program import ASSEMBLED_SUFFIX

FLAG = re.compile(r"pto\.(?:set|wait)_flag\[(.*)\]")


def without_each_event(text):
    """Yields the name of each event, and the text in which its lines are blank."""
    lines, events, function = text.split("\n"), {}, 0
    for number, line in enumerate(lines):
        function += "func.func" in line
        if found := FLAG.search(line):
            events.setdefault((function, found[1]), []).append(number)
    for (_, flag), numbers in events.items():
        left = ("" if number in numbers else line for number, line in enumerate(lines))
        yield f"{flag} on lines {[number + 1 for number in numbers]}", "\n".join(left)


def remove_events(seed, keep, numbers):
    from fuzzgen.targets.pl.running.emulation import emulate

    def run():
        emulate(build, subject.arguments(), assembled=True)

    results = []
    for number, subject, build in cases(seed, numbers):  # noqa: B007 (`run` reads it)
        if failure_of(partial(assemble, build)) or failure_of(run):
            continue
        for file in sorted(build.folder.rglob(f"*{ASSEMBLED_SUFFIX}")):
            whole = file.read_text()
            for event, text in without_each_event(whole):
                file.write_text(text)
                failure = failure_of(run)
                results.append((f"{number}/{file.relative_to(build.folder)}: {event}", failure and failure.symptom))
            file.write_text(whole)
        if keep:
            shutil.copytree(build.folder, keep / str(number), dirs_exist_ok=True)
    return results


@click.command(help=__doc__)
@click.option("--count", default=200)
@click.option("--seed", default=1)
@click.option("--keep", type=click.Path(path_type=Path, resolve_path=True), help="Gets the builds.")
def main(count, seed, keep):
    print(require_assembler().identity)
    counts = Counter()
    for event, symptom in in_batches(partial(remove_events, seed, keep), count):
        is_reported = bool(symptom) and symptom.startswith("synchronisation")
        counts[is_reported] += 1
        if not is_reported:
            print(f"not reported: {event}")
    print(f"{counts[True]} of {counts.total()} removed events are reported")


if __name__ == "__main__":
    main()
