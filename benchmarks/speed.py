"""The speed figures of docs/figures.md.

python benchmarks/speed.py [--nnsmith PYTHON] [PART...]

The parts `share`, `reducing` and `jobs` use the installed compiler, so run them once in each compiler's environment.
"""

import itertools
import multiprocessing
import pickle
import resource
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial, wraps
from pathlib import Path
from random import Random
from unittest import mock

import click
from commands import fuzzgen

from fuzzgen.campaign.focus import Coverage
from fuzzgen.campaign.fuzz.check import Checked, OneCompiler
from fuzzgen.campaign.sources import Generated
from fuzzgen.campaign.worker import Result, Setup, run_spellings
from fuzzgen.generate.config.load import Config, load_config
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.respelling import spellings
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.walk import walk
from fuzzgen.run.generated import program_job
from fuzzgen.run.isolate import close_children
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.registry import TARGETS, installed
from fuzzgen.triage.attribution import Failing
from fuzzgen.triage.checking import Checker
from fuzzgen.triage.known.entries import Known
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.triage import triage

HERE = Path(__file__).parent
INSIDE_THE_COMPILER = {
    "cann": ["fuzzgen.targets.cann.running.wheel.Wheel.compile"],
    "pl": [
        f"fuzzgen.targets.pl.running.{name}"
        for name in ("recompiling.require_new_build", "compiler.parse", "compiler.build", "checks.check_each_pass")
    ],
}


def cpu():
    """Of this process and of the children that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def wall_seconds(folder, *words):
    start = time.perf_counter()
    fuzzgen(folder, *words)
    return time.perf_counter() - start


def two_kernels(ops, *features):
    features = ["reductions", "broadcasts", *features]
    return Entry(name="speed", shape=(32, 32), num_kernels=2, num_ops_range=ops // 2, features=features, planner="any")


def median_seconds(programs):
    """To make a program's text, inputs and golden values."""
    seconds, start = [], time.process_time()
    for program in programs:
        program_job(program)
        seconds.append(time.process_time() - start)
        start = time.process_time()
    return statistics.median(seconds)


def case_seconds(ops, count, target):
    """Also returns the ops that a case really has."""
    entry = two_kernels(ops)
    bodies = [kernel.body for instance in range(20) for kernel in generate(entry, instance, target).case.kernels]
    seconds = median_seconds(generate(entry, instance, target) for instance in range(count))
    return seconds, sum(isinstance(each, Apply) for body in bodies for each in walk(body)) / 20


def spelling_seconds(ops, count, target):
    plain, rewritten, dialect = two_kernels(ops), two_kernels(ops, "rewrites"), dialect_of(target.name)
    cases = [generate(plain, instance, target) for instance in range(count)]
    return median_seconds(next(spellings(each, rewritten, Random(each.name), (), dialect)) for each in cases)


def generating(folder, nnsmith):
    peers = []
    # The first is the size of our tensors, and the second is NNSmith's default.
    for elements in ("1024", "65536") if nnsmith else ():
        peers.append(float(subprocess.check_output([nnsmith, HERE / "nnsmith_peer.py", "100", elements]).split()[-1]))
        yield f"NNSmith, 20 ops, tensors of up to {elements} elements: {peers[-1] * 1e3:.1f} ms"
    for target in TARGETS.values():
        (small, ops), (large, many) = case_seconds(18, 300, target), case_seconds(200, 30, target)
        ratio = f", {min(peers) / small:.1f} times faster than NNSmith" if peers else ""
        yield f"{target.name}, {ops:.1f} ops: {small * 1e3:.1f} ms{ratio}"
        yield f"{target.name}, {many:.0f} ops: {large / small:.1f} times as long"
        yield f"{target.name}, another spelling of the small case: {spelling_seconds(18, 300, target) * 1e3:.1f} ms"


def timed(function, total):
    @wraps(function)
    def wrapper(*arguments, **keywords):
        start = cpu()
        try:
            return function(*arguments, **keywords)
        finally:
            total.value += cpu() - start

    return wrapper


def timing(stack, paths):
    """A total, shared with forked children, of the CPU time spent in these functions."""
    total = multiprocessing.RawValue("d")
    for path in paths:
        patch = mock.patch(path)
        stack.enter_context(mock.patch(path, timed(patch.get_original()[0], total)))
    return total


def campaign_seconds(target, config, programs, most):
    """The CPU seconds of a campaign, without triage, for each program, and those inside the compiler."""
    source, coverage, options = Generated(config, target.name), Coverage(), Options(latency=False, locate=False)
    packed = Setup(source, OneCompiler(target.name, options), load_known(target.name)).packed()
    runner_for(target.name)
    run_spellings(packed, 0, (), most, Checked.has_passed)
    # The child that the cases share must start with the timers, and end before its time is counted.
    close_children()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(OneCompiler, "_attributed", return_value=None))
        compiler, done, numbers, start = timing(stack, INSIDE_THE_COMPILER[target.name]), 0, itertools.count(), cpu()
        while done < programs:
            number = next(numbers)
            work = partial(run_spellings, packed, number, source.focus(number, coverage), most, Checked.has_passed)
            for result in sent(sent(work)()):
                if isinstance(result, Result):
                    coverage.count(result.features, result.ops, result.observed.passes)
                    done += 1
        close_children()
        return (cpu() - start) / done, compiler.value / done


def sent(value):
    return pickle.loads(pickle.dumps(value))


def share(folder, _):
    target = installed()
    for most in (1, 2, 4):
        total, compiler = campaign_seconds(target, load_config("all", target), 200, most)
        ours = f"{1 - compiler / total:.0%} outside the compiler"
        yield f"{target.name}, `all`, up to {most} spellings: {total * 1e3:.0f} ms a program, {ours}"
    entry = Entry(name="line", shape=(32, 64), num_kernels=(3, 5), mode="mixed", enable_advanced_ops=True)
    total, compiler = campaign_seconds(target, Config((entry,)), 200, target.spellings)
    yield f"{target.name}, straight-line: {total * 1e3:.0f} ms a case, {total / compiler:.2f} times the compiler's part"
    with mock.patch("fuzzgen.run.runner.in_sample", return_value=False):
        _, alone = campaign_seconds(target, Config((entry,)), 200, target.spellings)
    yield f"{target.name}, straight-line: {total / alone:.2f} times one compile, without the sampled full checks"


def reducing(folder, _):
    """The first failures of cases that avoid no bug, from the failing case to the evidence for its finding."""
    target, config = installed(), load_config("all")
    runner, options, seconds = runner_for(target.name), Options(latency=False, locate=False), []
    programs = (generate(*config.place(number), target) for number in itertools.count())
    while len(seconds) < 15:
        program = next(programs)
        outcome = runner.check(program_job(program), options)
        if outcome.verdict in FAILING:
            close_children()
            start = cpu()
            failing = Failing(program, outcome)
            triage(failing, Checker.of(failing, runner, options), Known())
            close_children()
            seconds.append(cpu() - start)
    yield f"{target.name}: median reduction {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"


def jobs(folder, _):
    rates = []
    for count in ("1", "2"):
        # The second half alone, since each start imports the compiler.
        short, long = (
            wall_seconds(folder, "fuzz", "-j", count, "--count", n, "--out", count + n) for n in ("2", "202")
        )
        rates.append(200 / (long - short))
        yield f"{installed().name}, {count} jobs: {rates[-1]:.1f} cases a second"
    yield f"2 jobs against 1: {rates[1] / rates[0]:.2f} times"


PARTS = {part.__name__: part for part in (generating, jobs, share, reducing)}


@click.command()
@click.option("--nnsmith", metavar="PYTHON", help="The interpreter of an environment with nnsmith==0.1.0 and torch.")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(nnsmith, parts):
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for line in PARTS[name](folder, nnsmith):
                click.echo(line)


if __name__ == "__main__":
    main()
