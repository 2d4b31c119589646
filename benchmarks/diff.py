"""For docs/figures.md: the installed compiler against itself, and against each planted change.

python benchmarks/diff.py [--itself COUNT] [--jobs N] [--keep DIR] [CHANGE...]
"""

import ctypes
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click
import planted_changes

from fuzzgen.targets.registry import installed

FUZZGEN = [sys.executable, "-m", "fuzzgen"]
MOST_CPU_SECONDS = 360
"""Three minutes on two cores."""
MOST_CASES = {"pl": 2000, "cann": 280}
"""About as many as fit into that time."""
SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """The two sides end after the command does, and their time must count too."""
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)


def cpu_of_ended_processes():
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def diff(new, count, jobs, out, *flags):
    """Its report, and the CPU seconds of all its processes."""
    start = cpu_of_ended_processes()
    options = ["--old", sys.executable, "--new", new, "--count", count, "--jobs", jobs, "--out", out]
    done = subprocess.run([*FUZZGEN, "diff", *map(str, options), "--format", "json", *flags], stdout=subprocess.PIPE)
    report = json.loads(done.stdout)
    assert done.returncode == report["worse"]
    return report, cpu_of_ended_processes() - start


def python_with(change, folder):
    script = folder / f"python-{change}"
    command = shlex.join([sys.executable, planted_changes.__file__, installed().name, change])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script


def against_itself(count, jobs, folder):
    report, seconds = diff(sys.executable, count, jobs, folder / "itself")
    counts = {change: number for change, number in report["counts"].items() if number}
    return (
        f"itself: exit {report['worse']:d}, {counts}, code changed in {report['code']['changed']}, {seconds:.0f} CPU s"
    )


def against_change(change, jobs, folder):
    count = MOST_CASES[installed().name]
    report, seconds = diff(python_with(change, folder), count, jobs, folder / change, "--fail-fast")
    named = report["worse"] and seconds <= MOST_CPU_SECONDS
    lines = [f"{change}: {'named' if named else 'MISSED'} after {report['cases']} cases, {seconds:.0f} CPU s"]
    lines += [f"  brings back {each['id']}" for each in report["known_bugs"]["brought_back"]]
    lines += [f"  {group['cases']} cases: {group['title']}" for group in report["newly_failing"]]
    lines += [f"  {each['worse_cases']} cases: worse {each['name']}" for each in report["metrics"] if each["worse"]]
    return "\n".join(lines)


@click.command()
@click.option("--itself", type=int, metavar="COUNT", help="Compare the compiler with itself instead.")
@click.option("--jobs", default=2, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), metavar="DIR", help="Keep the findings in this folder.")
@click.argument("changes", nargs=-1)
def main(itself, jobs, keep, changes):
    adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if itself:
            click.echo(against_itself(itself, jobs, folder))
            return
        for change in changes or planted_changes.CHANGES[installed().name]:
            click.echo(against_change(change, jobs, folder))
        if findings := list(folder.glob("*/findings")):
            click.echo("Each finding must be `fixed` on the compiler without the change:")
            subprocess.run([*FUZZGEN, "recheck", "--jobs", str(jobs), *findings])


if __name__ == "__main__":
    main()
