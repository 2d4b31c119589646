"""Runs a build on the emulator, and turns its faults into failures and its cost into metrics."""

from fuzzgen import emulator
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Execution, Metric
from fuzzgen.targets.pl.compiler import Build
from fuzzgen.targets.pl.failures import emulator_failure
from fuzzgen.targets.tensors import Arguments, tensors_of

EMULATOR = Activity("the emulator", is_compiler=False)
EMULATOR_COST = Metric("emulator_cost", "cost units", deterministic=True)
PEAK_MEMORY = Metric("peak_memory", "bytes", deterministic=True)
COMPILE_TIME = Metric("compile_time", "s", deterministic=False)


def emulate(build: Build, arguments: Arguments) -> Execution:
    """Raises `Failure`, whose cause is the emulator's own exception."""
    try:
        with doing(EMULATOR):
            cost = emulator.run(build.folder, *arguments.values(), writable=build.writable)
    except (emulator.Fault, emulator.Unsupported, emulator.Malformed) as error:
        raise emulator_failure(error) from error
    metrics = {EMULATOR_COST: cost.total, PEAK_MEMORY: cost.peak_memory, COMPILE_TIME: build.seconds}
    samples = {metric: (float(value),) for metric, value in metrics.items()}
    return Execution(tensors_of(arguments), samples, build.emitted(), build.passes)
