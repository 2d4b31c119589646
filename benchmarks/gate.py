"""Measures whether `diff` and `fuzz --baseline` are red when they should be, and only then.

It builds nothing. For each name that `commits` or FIXES gives, FOLDER/NAME/bin/python must be a built environment.

python benchmarks/gate.py commits CHECKOUT REFERENCE
python benchmarks/gate.py seeds CHECKOUT REFERENCE FOLDER
python benchmarks/gate.py fixes CHECKOUT OLD_PYTHON FOLDER
python benchmarks/gate.py nights
"""

import json
import subprocess
import sys
from pathlib import Path

import click
from diff import FUZZGEN, MOST_CPU_SECONDS, adopt_orphans, cpu_of_ended_processes, python_with

COMMITS = 15
SEEDS = (1, 2, 3)
FIXES = (
    *("79a52f1c6", "ba0ace891", "672871bd9", "9eaaa3e3e", "ec1baa88c"),
    *("ef892376d", "35ebf521a", "1589d7e54", "12aa8bdb2", "1784c635b"),
)
"""Each is a fix of hw-native-sys/pypto. Its environment has the reference commit with that fix undone."""
CODE = ("src", "include", "python")
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
out_option = click.option("--out", type=click.Path(path_type=Path), default="gate", show_default=True)
jobs_option = click.option("--jobs", default=2, show_default=True)


def git(checkout, *words):
    return subprocess.run(["git", "-C", checkout, *words], capture_output=True, text=True, check=True).stdout


def chosen(checkout, reference):
    """The rule: the last 15 commits up to the reference, by first parents, that change the compiler's code."""
    lines = git(checkout, "log", "--first-parent", f"-{COMMITS}", "--abbrev=9", "--format=%h", reference, "--", *CODE)
    return [(git(checkout, "rev-parse", "--short=9", f"{each}^1").strip(), each) for each in lines.split()]


def run(*words):
    """Returns the report, and the CPU seconds of all processes."""
    start = cpu_of_ended_processes()
    done = subprocess.run([*FUZZGEN, *map(str, words), "--format", "json"], stdout=subprocess.PIPE)
    return json.loads(done.stdout), cpu_of_ended_processes() - start


def diff(checkout, before, after, old, new, out, *words):
    out.mkdir(parents=True, exist_ok=True)
    (out / "changes.diff").write_text(git(checkout, "diff", before, after))
    return run("diff", "--old", old, "--new", new, "--changes", out / "changes.diff", "--out", out, *words)


def python_in(folder, name):
    return folder / name / "bin" / "python"


@click.group()
def main():
    adopt_orphans()


@main.command()
@click.argument("checkout", type=FOLDER)
@click.argument("reference")
def commits(checkout, reference):
    """Print the commits that `seeds` needs."""
    click.echo("\n".join(dict.fromkeys(each for pair in chosen(checkout, reference) for each in reversed(pair))))


@main.command()
@click.argument("checkout", type=FOLDER)
@click.argument("reference")
@click.argument("folder", type=FOLDER)
@click.argument("names", nargs=-1)
@click.option("--time", "seconds", default="2m", show_default=True, help="For the cases of each run.")
@jobs_option
@out_option
def seeds(checkout, reference, folder, names, seconds, jobs, out):
    """Check each commit against its first parent with three seeds, or only those that are named."""
    steady, pairs = 0, [pair for pair in chosen(checkout, reference) if not names or pair[1] in names]
    for before, after in pairs:
        sides, words = (python_in(folder, before), python_in(folder, after)), ("--time", seconds, "-j", jobs)
        runs = (diff(checkout, before, after, *sides, out / f"{after}-{n}", "--seed", n, *words) for n in SEEDS)
        verdicts = [report["verdict"] for report, _ in runs]
        steady += len(set(verdicts)) == 1
        click.echo(f"{after}: {', '.join(verdicts)}")
    click.echo(f"{steady} of {len(pairs)} commits have one verdict.")


@main.command()
@click.argument("checkout", type=FOLDER)
@click.argument("old")
@click.argument("folder", type=FOLDER)
@click.argument("names", nargs=-1)
@jobs_option
@out_option
def fixes(checkout, old, folder, names, jobs, out):
    """Check a change that undoes one past fix, for each of them or for those that are named."""
    for fix in names or FIXES:
        words = ("--fail-fast", "--time", f"{MOST_CPU_SECONDS // jobs}", "-j", jobs)
        report, seconds = diff(checkout, fix, f"{fix}^", old, python_in(folder, fix), out / fix, *words)
        is_stopped = report["worse"] and seconds <= MOST_CPU_SECONDS
        click.echo(f"{fix}: {'stopped' if is_stopped else 'MISSED'} after {report['cases']} cases, {seconds:.0f} CPU s")
        for group in report["newly_failing"]:
            click.echo(f"  {group['title']}")


@main.command()
@click.argument("numbers", type=int, nargs=-1)
@click.option("--count", default=10_000, show_default=True, help="Cases in each night.")
@jobs_option
@out_option
def nights(numbers, count, jobs, out):
    """Fuzz the installed compiler for five nights against itself, and for a sixth with a planted miscompile."""
    out.mkdir(parents=True, exist_ok=True)
    planted = python_with("wrong_op", out.absolute())
    for seed, python in enumerate([sys.executable] * 5 + [planted], 1):
        if numbers and seed not in numbers:
            continue
        words = ["fuzz", "--baseline", sys.executable, "--seed", seed, "--count", count, "-j", jobs]
        words += ["--out", out / f"night-{seed}", "--format", "json"]
        code = f"from fuzzgen.cli import main; main({list(map(str, words))})"
        done = subprocess.run([python, "-c", code], stdout=subprocess.PIPE)
        report = json.loads(done.stdout)
        click.echo(f"night {seed}: exit {done.returncode}. {report['conclusion']}")
        for finding in report["findings"]["news"]:
            click.echo(f"  {finding['title']}")


if __name__ == "__main__":
    main()
