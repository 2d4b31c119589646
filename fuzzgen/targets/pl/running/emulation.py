"""Runs a build on the emulator, and turns its faults into failures and its cost into metrics."""

from fuzzgen import emulator
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import Run, execute
from fuzzgen.emulator.words import Words
from fuzzgen.oracle.tasks import waits_of
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import COMPILE_TIME, Execution, Metric
from fuzzgen.targets.pl.dialect.entry import signature_of, words_of
from fuzzgen.targets.pl.running.compiler import Build
from fuzzgen.targets.pl.running.failures import emulator_failure, late_failure
from fuzzgen.targets.pl.running.host_code import execute_on_ranks
from fuzzgen.targets.tensors import Arguments, tensors_of

EMULATOR = Activity("the emulator", is_compiler=False)
EMULATOR_CYCLES = Metric("emulator_cycles", "cycles", deterministic=True)
ASSEMBLED_CYCLES = Metric("assembled_cycles", "cycles", deterministic=True)
"""It has a name of its own, so that no run with the assembler is compared with one without."""
EMULATOR_COST = Metric("emulator_cost", "cost units", deterministic=True)
PEAK_MEMORY = Metric("peak_memory", "bytes", deterministic=True)


def _execute_on_one(
    build: Build, arguments: Arguments, words: Words, timeline: Timeline | None, assembled: bool
) -> Run:
    folder, source = build.folder, build.source
    signature = signature_of(source.program, folder, source.backend)
    values = list(arguments.values())
    return execute(
        folder, values, source.writable, signature=signature, words=words, timeline=timeline, assembled=assembled
    )


def emulate(build: Build, arguments: Arguments, timed: bool = False, assembled: bool = False) -> Execution:
    """Raises `Failure`, whose cause is the emulator's own exception."""
    timeline = Timeline() if timed else None
    try:
        with doing(EMULATOR):
            on_its_devices = _execute_on_one if build.source.ranks == 1 else execute_on_ranks
            run = on_its_devices(build, arguments, words_of(build.source.program), timeline, assembled)
    except (emulator.Fault, emulator.Unsupported, emulator.Malformed) as error:
        raise emulator_failure(error) from error
    metrics = {EMULATOR_COST: run.cost.total, PEAK_MEMORY: run.cost.peak_memory, COMPILE_TIME: build.seconds}
    if timeline is not None:
        metrics = {ASSEMBLED_CYCLES if assembled else EMULATOR_CYCLES: timeline.cycles, **metrics}
    samples = {metric: (float(value),) for metric, value in metrics.items()}
    order = waits_of([task.predecessors for task in run.tasks], [task.kernel is None for task in run.tasks])
    unbuildable = late_failure(run.late_fault) if run.late_fault else None
    return Execution(tensors_of(arguments), samples, build.emitted(), build.passes, order, unbuildable)
