"""Which lines of the pl compiler the generated cases execute, and how many cases each pass changes.

python benchmarks/reach.py BUILD [--count 5000]

Run it with a PyPTO that g++ compiled with `-O0 --coverage`. BUILD is the folder that has its `.gcno` files.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from fuzzgen.campaign.focus import Coverage
from fuzzgen.campaign.sources import Drawn, Generated
from fuzzgen.campaign.variants import Variants
from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.run.generated import program_job
from fuzzgen.run.job import OpenJob
from fuzzgen.run.runner import in_sample
from fuzzgen.targets.driver import Failure
from fuzzgen.targets.registry import TARGETS

COUNTED = re.compile(r"src/(ir/transforms|codegen|backend)/.*")
DISTRIBUTED = re.compile(r"dist|comm_|collective|allreduce")
"""These are counted apart."""
LEFT_OUT = re.compile(r"python_printer|structural_")
"""The printing and comparing of IR."""
CASES_IN_A_CHILD = 25
SECONDS_FOR_A_CHILD = 600
PL = TARGETS["pl"]


def generated_job(source, focus, is_valid, number):
    """By default a case aims at an op or at a pair of features, as at the start of a campaign."""
    left_out = GROUPS[Group.BROKEN_RULES.value] if is_valid else ()
    focus = tuple(name for name in focus or source.focus(number, Coverage()) if name not in left_out)
    drawn = source.draw(number, focus, ())
    return program_job(drawn.program) if isinstance(drawn, Drawn) else None


def variant_job(variants, number):
    return variants.draw(number, (), ()).program.job()


def compile_cases(job_of, numbers, log):
    """Writes a line for each case that compiles: whether each pass changed it. A campaign's sample gets all checks."""
    from fuzzgen.targets.pl.running import compiler

    for job in filter(None, map(job_of, numbers)):
        with tempfile.TemporaryDirectory() as scratch, suppress(Failure):
            os.chdir(scratch)
            built = compiler.build(compiler.parse(OpenJob(job).subject))
            print(json.dumps(built.passes), file=log, flush=True)
            if in_sample(job.name, PL.full_checks_every):
                PL.driver().full_checks(OpenJob(job).subject)


def compile_in_children(job_of, count, log, jobs):
    """A child that the compiler kills takes only its own counts with it."""
    starts, running = list(range(0, count, CASES_IN_A_CHILD)), 0
    while starts or running:
        if not starts or running == jobs:
            os.wait()
            running -= 1
            continue
        start = starts.pop(0)
        running += 1
        if os.fork() == 0:
            try:
                signal.alarm(SECONDS_FOR_A_CHILD)
                compile_cases(job_of, range(start, min(start + CASES_IN_A_CHILD, count)), log)
            finally:
                # Unlike `os._exit`, C's `exit` writes the counters.
                ctypes.CDLL(None).exit(0)


def executed_lines(build, counters, jobs):
    """For each source file, whether each of its lines ran."""

    def report(notes):
        copy = counters / notes.relative_to(notes.anchor)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(notes)
        command = ["gcov", "--json-format", "--stdout", copy]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["files"]

    lines = defaultdict(lambda: defaultdict(bool))
    with ThreadPoolExecutor(jobs) as pool:
        for files in pool.map(report, build.rglob("*.gcno")):
            for file in files:
                if name := counted_name(file["file"]):
                    for line in file["lines"]:
                        lines[name][line["line_number"]] |= line["count"] > 0
    return lines


def counted_name(path):
    found = COUNTED.search(path)
    return found[0] if found and not LEFT_OUT.search(found[0]) else None


def missed_ranges(lines):
    runs = ((ran, list(run)) for ran, run in groupby(sorted(lines), key=lines.get))
    return " ".join(f"{run[0]}-{run[-1]}" for ran, run in runs if not ran)


def print_lines(lines, ranges):
    print("| File | Lines | Missed | Executed |\n| --- | --: | --: | --: |")
    missed = {name: sum(not ran for ran in each.values()) for name, each in lines.items()}
    for name in sorted(lines, key=missed.get, reverse=True):
        print(f"| {name} | {len(lines[name])} | {missed[name]} | {1 - missed[name] / len(lines[name]):.0%} |")
        if ranges:
            print(f"    {missed_ranges(lines[name])}")
    total = sum(map(len, lines.values()))
    print(f"| All | {total} | {sum(missed.values())} | {1 - sum(missed.values()) / total:.1%} |")


def print_passes(log, count):
    compiled = [json.loads(line) for line in log.read_text().splitlines()]
    changed = Counter()
    for passes in compiled:
        changed.update({name: int(did) for name, did in passes.items()})
    print(f"\n{len(compiled)} of {count} cases compiled.\n\n| Pass | Cases that it changed |\n| --- | --: |")
    for name, number in reversed(changed.most_common()):
        print(f"| {name} | {number / count:.1%} |")


@click.command()
@click.argument("build", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--config", default="all", show_default=True)
@click.option("--count", type=click.IntRange(1), default=5000, show_default=True)
@click.option("--seed", type=int)
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True)
@click.option("--focus", multiple=True, help="A feature that every case gets.")
@click.option("--valid", is_flag=True, help="No case breaks a rule.")
@click.option(
    "--counters", type=click.Path(resolve_path=True, path_type=Path), help="Add to the counts in this folder."
)
@click.option("--ranges", is_flag=True, help="List the lines that did not run.")
@click.option(
    "--programs",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A folder of `fuzz --programs`. Compile its programs and their variants instead.",
)
def main(build, config, count, seed, jobs, focus, valid, counters, ranges, programs):
    if not any(build.rglob("*.gcno")):
        raise click.ClickException(f"{build} has no .gcno files")
    # The compiler writes the counters of this process when it ends, so the folder outlives it.
    counters = counters or Path(tempfile.mkdtemp(prefix="reach-"))
    counters.mkdir(parents=True, exist_ok=True)
    os.environ["GCOV_PREFIX"] = str(counters)
    PL.driver().prepare()
    log = counters / "passes.jsonl"
    job_of = partial(generated_job, Generated(load_config(config).reseeded(seed), PL.name), focus, valid)
    if programs:
        job_of = partial(variant_job, Variants(sorted(programs.glob("programs/*/[!.]*/")), "", seed or 0))
    with log.open("w") as file:
        compile_in_children(job_of, count, file, jobs)
    lines = executed_lines(build, counters, jobs)
    for is_distributed in (False, True):
        if part := {name: each for name, each in lines.items() if bool(DISTRIBUTED.search(name)) == is_distributed}:
            print_lines(part, ranges)
    print_passes(log, count)


if __name__ == "__main__":
    main()
