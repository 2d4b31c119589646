"""Compares fuzzgen's rules with the real assembler both ways, and counts the alarms of the check of its flags.

python benchmarks/assembler.py [--count 2000] [--seed 1] [--headers COMMAND] [--keep FOLDER]

It needs the pl compiler and ptoas. COMMAND gets a back end and C++ files, compiles them against the device's
headers, and ends with a status other than 0 if those refuse one.
"""

import re
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from fuzzgen.emulator import Fault, FaultKind
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.generated import program_job
from fuzzgen.run.isolate import isolated
from fuzzgen.run.job import OpenJob
from fuzzgen.run.scripts.check import pl_runner
from fuzzgen.targets.driver import Failure
from fuzzgen.targets.pl.running.assembler import has_dropped_instructions, installed_assembler
from fuzzgen.targets.pl.running.failures import plain_words
from fuzzgen.targets.pl.target import PL
from fuzzgen.triage.known.files import load_known

BATCH = 50
SECONDS_FOR_A_BATCH = 3600
FIRST_ERROR = re.compile(r"error: (.*)")


def cases(seed, numbers, config="all"):
    """Yields each case that compiles, as a campaign would draw it, with its number and its build."""
    from fuzzgen.targets.pl.running import compiler

    drawn, avoid = load_config(config, PL).reseeded(seed), list(load_known(PL.name).avoid)
    for number in numbers:
        subject = OpenJob(program_job(generate(*drawn.place(number), PL, avoid))).subject
        try:
            build = compiler.build(compiler.parse(subject))
        except Failure:
            continue
        yield number, subject, build


def in_batches(work, count):
    """Each batch has a process and a scratch folder of its own, and gives a list."""
    pl_runner()
    for first in range(0, count, BATCH):
        yield from isolated(partial(work, range(first, min(first + BATCH, count))), SECONDS_FOR_A_BATCH, memory=None)


def require_assembler():
    if (assembler := installed_assembler()) is None:
        raise click.ClickException("no ptoas was found. Put it on PATH, or set PTOAS_ROOT.")
    return assembler


def assemble(build):
    require_assembler().assemble(build.folder, build.source.backend, build.source.planner == "PTOAS")


def failure_of(step):
    try:
        step()
    except Failure as failure:
        return failure
    return None


@dataclass(frozen=True)
class Result:
    number: int
    group: str
    reason: str = ""


PASSES, OTHER = "passes with every tool", "fails for another reason than a rule"
REFUSED, HEADERS_REFUSE = "passes, but the assembler refuses it", "passes, but the headers refuse it"
ALARM, DIFFERS = "passes, but its IR has a fault", "passes, but its IR gives other values"
CONFIRMED, UNCONFIRMED = "breaks a rule that a real tool has", "breaks a rule that the tools given do not have"


def refusal_of_headers(command, backend, folders):
    if not (command and folders):
        return None
    files = [str(file.with_suffix(".cpp")) for folder in folders for file in folder.rglob("*.pto")]
    done = subprocess.run([*shlex.split(command), backend, *files], capture_output=True, text=True)
    error = FIRST_ERROR.search(done.stdout + done.stderr)
    return (plain_words(error[1]) if error else "no message") if done.returncode else None


def refused_by_headers(command, backend, folders):
    """Yields each folder with its reason. One compile of many is much quicker, and they seldom fail."""
    reason = refusal_of_headers(command, backend, folders)
    if reason and len(folders) == 1:
        yield folders[0], reason
    elif reason:
        for half in (folders[::2], folders[1::2]):
            yield from refused_by_headers(command, backend, half)


def compare(subject, build, headers):
    from fuzzgen.targets.pl.running.emulation import emulate

    try:
        plain = emulate(build, subject.arguments())
        if not subject.agrees(plain.tensors):
            return OTHER, ""
        if plain.unbuildable:
            raise plain.unbuildable
    except Failure as ours:
        if not (isinstance(ours.__cause__, Fault) and ours.__cause__.kind is FaultKind.ASSEMBLER_RULE):
            return OTHER, ""
        is_real = (
            failure_of(partial(assemble, build))
            or ("while" in ours.symptom and has_dropped_instructions(build.folder))
            or refusal_of_headers(headers, build.source.backend, [build.folder])
        )
        return CONFIRMED if is_real else UNCONFIRMED, ours.symptom
    if refusal := failure_of(partial(assemble, build)):
        return REFUSED, refusal.symptom
    try:
        assembled = emulate(build, subject.arguments(), assembled=True)
    except Failure as alarm:
        return ALARM, alarm.symptom
    return PASSES if subject.agrees(assembled.tensors) else DIFFERS, ""


def compare_all(seed, headers, keep, numbers):
    results, passing = {}, defaultdict(list)
    for number, subject, build in cases(seed, numbers):
        results[build.folder] = Result(number, *compare(subject, build, headers))
        if results[build.folder].group == PASSES:
            passing[build.source.backend].append(build.folder)
    for backend, folders in passing.items():
        for folder, reason in refused_by_headers(headers, backend, folders):
            results[folder] = Result(results[folder].number, HEADERS_REFUSE, reason)
    for folder, result in results.items():
        if keep and result.group not in (PASSES, OTHER, CONFIRMED):
            shutil.copytree(folder, keep / str(result.number), dirs_exist_ok=True)
    return list(results.values())


@click.command(help=__doc__)
@click.option("--count", default=2000)
@click.option("--seed", default=1)
@click.option("--headers", metavar="COMMAND")
@click.option("--keep", type=click.Path(path_type=Path, resolve_path=True), help="Gets the builds that differ.")
def main(count, seed, headers, keep):
    print(require_assembler().identity)
    groups, start = defaultdict(lambda: defaultdict(list)), time.monotonic()
    for result in in_batches(partial(compare_all, seed, headers, keep), count):
        groups[result.group][result.reason].append(result.number)
    for group in (PASSES, REFUSED, HEADERS_REFUSE, ALARM, DIFFERS, CONFIRMED, UNCONFIRMED, OTHER):
        print(f"{sum(map(len, groups[group].values())):5}  {group}")
        for reason, numbers in sorted(groups[group].items(), key=lambda item: -len(item[1])):
            if group not in (PASSES, OTHER):
                print(f"{len(numbers):9}  {reason} (cases {', '.join(map(str, numbers[:5]))})")
    print(f"{count} cases in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
