"""Takes each event out of the assembler's IR in turn, and counts how many of those that matter the emulator reports.

python benchmarks/lost_flags.py [--count 200] [--seed 1] [--keep FOLDER]

An event is all the lines of one function that set or await one flag. Some are never needed: they stand in a branch
that does not run, or other flags give the same order. One matters if lazy_pipes.py then gets other outputs.
"""

import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import click
from assembler import assemble, cases, failure_of, in_batches, require_assembler
from lazy_pipes import lazy_but

from fuzzgen.emulator.program import ASSEMBLED_SUFFIX
from fuzzgen.targets.driver import Failure

FLAG = re.compile(r"pto\.(?:set|wait)_flag\[(.*)\]")
PIPE = re.compile(r"<PIPE_(\w+)>")
CAUGHT, MISSED = "events matter, and are reported", "events matter, and are not reported"
REPORTED, HARMLESS = "events change no output, but are reported", "events change no output, and are not reported"
DISPUTED = "cases are left out, since the judge fails them with every event in place"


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


def outputs(subject, build):
    from fuzzgen.targets.pl.running.emulation import emulate

    return [tensor.tobytes() for tensor in emulate(build, subject.arguments(), assembled=True).tensors.values()]


def changes_outputs(run, right, eager):
    try:
        with lazy_but(eager):
            return run() != right
    except Failure:
        return True


def judged_events(subject, build):
    """Yields what became of each event, and its name."""
    run = partial(outputs, subject, build)
    if failure_of(partial(assemble, build)) or failure_of(run):
        return
    texts = {file: file.read_text() for file in sorted(build.folder.rglob(f"*{ASSEMBLED_SUFFIX}"))}
    pipes = {file: set(PIPE.findall(text)) - {"ALL"} for file, text in texts.items()}
    changes = partial(changes_outputs, run, run())
    if any(map(changes, set().union(*pipes.values()))):
        yield DISPUTED, ""
        return
    for file, whole in texts.items():
        for event, text in without_each_event(whole):
            file.write_text(text)
            failure, waiting = failure_of(run), PIPE.findall(event)[1]
            is_reported = failure and failure.symptom.startswith("synchronisation")
            matters = any(map(changes, [waiting, *sorted(pipes[file] - {waiting})]))
            if_reported, if_not = (CAUGHT, MISSED) if matters else (REPORTED, HARMLESS)
            yield if_reported if is_reported else if_not, f"{file.relative_to(build.folder)}: {event}"
        file.write_text(whole)


def remove_events(seed, keep, numbers):
    results = []
    for number, subject, build in cases(seed, numbers):
        results += [(group, f"case {number} {event}") for group, event in judged_events(subject, build)]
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
    for group, event in in_batches(partial(remove_events, seed, keep), count):
        counts[group] += 1
        if group in (MISSED, DISPUTED):
            print(f"{'not reported' if group == MISSED else 'left out'}: {event}")
    for group in (CAUGHT, MISSED, REPORTED, HARMLESS, DISPUTED):
        print(f"{counts[group]:5}  {group}")


if __name__ == "__main__":
    main()
