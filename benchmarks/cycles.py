"""The rank correlation of the modelled cycles of single kernels with those of pto-isa's Perf-Sim.

python benchmarks/cycles.py COMMAND [--config all] [--count 500] [--seed 1]

COMMAND gets a kernel's C++ file, the name of its function and its number of pointers. It prints Perf-Sim's cycles, or
ends with a status other than 0 if Perf-Sim lacks an instruction. Only a2a3 kernels that take no scalar are tried.
"""

import re
import shlex
import subprocess
from functools import partial

import click
import numpy as np
from assembler import assemble, cases, failure_of, in_batches, require_assembler

from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import execute

PARAMETERS = re.compile(r"func\.func @\w+\((.*?)\)")


def modelled(subject, build):
    """Returns the cycles of each kernel's first run."""
    timeline = Timeline(keep_spans=True)
    try:
        arguments = list(subject.arguments().values())
        execute(build.folder, arguments, build.source.writable, timeline=timeline, assembled=True)
    except EmulatorError:
        return {}
    return {span.name: span.end - span.start for span in reversed(timeline.spans) if span.pipe is None}


def measure(command, config, seed, numbers):
    pairs = []
    for _, subject, build in cases(seed, numbers, config):
        if build.source.backend != "a2a3" or failure_of(partial(assemble, build)):
            continue
        ours = modelled(subject, build)
        for file in build.folder.glob("kernels/ai[cv]/*.pto"):
            parameters = PARAMETERS.search(file.read_text())[1].split(", ")
            if file.stem in ours and all("!pto.ptr" in each for each in parameters):
                words = [*shlex.split(command), str(file.with_suffix(".cpp")), file.stem, str(len(parameters))]
                done = subprocess.run(words, capture_output=True, text=True)
                if done.returncode == 0:
                    pairs.append((ours[file.stem], int(done.stdout)))
    return pairs


def ranks(values):
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")


@click.command(help=__doc__)
@click.argument("command")
@click.option("--config", default="all")
@click.option("--count", default=500)
@click.option("--seed", default=1)
def main(command, config, count, seed):
    print(require_assembler().identity)
    ours, theirs = np.array(list(in_batches(partial(measure, command, config, seed), count))).T
    low, middle, high = np.percentile(ours / theirs, [5, 50, 95])
    print(f"{len(ours)} kernels of {theirs.min()} to {theirs.max()} cycles")
    print(f"rank correlation {np.corrcoef(ranks(ours), ranks(theirs))[0, 1]:.3f}")
    print(f"ours over theirs: median {middle:.2f}, and 90% lie from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()
