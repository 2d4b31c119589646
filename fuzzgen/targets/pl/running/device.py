"""Runs and times a case on a device or simulator, through the assembler and PyPTO's runtime."""

import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pypto import ir, runtime

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import (
    ASSEMBLER,
    RUNTIME,
    Execution,
    Failure,
    Metric,
    Subject,
    Verdict,
    backend_of,
    is_simulator,
)
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.rules.limits import A5_ACCUMULATOR_BYTES
from fuzzgen.targets.pl.running.assembler import find_assembler
from fuzzgen.targets.pl.running.compiler import Build, Source, build, parse
from fuzzgen.targets.pl.running.failures import ENTRY, runtime_failure
from fuzzgen.targets.pl.running.probe import probe
from fuzzgen.targets.pl.running.simulator_differences import wrong_instructions
from fuzzgen.targets.tensors import Arguments, as_torch, tensors_of

DEVICE_TIME = Metric("device_time", "us", deterministic=False)
ROUNDS = 20
WARM_UP_ROUNDS = 3
_SIMULATOR = Activity("the simulator or its C++ compiler", is_compiler=False, dies_of_wrong_code=True)

T = TypeVar("T")
Launch = Callable[[Any, list[Any], Any], T]
"""Takes the compiled program, its arguments and a `RunConfig`."""


def execute(subject: Subject, platform: str) -> Execution:
    """It comes without metrics: the first would be taken for the latency wherever `measure` gives none."""
    arguments = subject.arguments()
    built, _ = _run(subject, platform, arguments, _call)
    execution = Execution(tensors_of(arguments), emitted=built.emitted())
    if not subject.agrees(execution.tensors):
        _rule_out_the_simulator(platform, built, "Its values are wrong")
    return execution


def measure(subject: Subject, platform: str) -> Mapping[Metric, tuple[float, ...]]:
    # A simulator reports 0, which is no latency.
    if is_simulator(platform):
        return {}
    _, times = _run(subject, platform, subject.arguments(), _benchmark)
    return {DEVICE_TIME: times} if times else {}


def _rule_out_the_simulator(platform: str, built: Build, what_happens: str) -> None:
    if is_simulator(platform) and (faults := " and ".join(wrong_instructions(built.emitted()))):
        raise Failure(
            Verdict.INCONCLUSIVE, f"the simulator {faults}", f"{what_happens}, which says nothing of a device."
        )


def _callable(built: Build) -> Any:
    """PyPTO takes the signature of a plain `@pl.function` only if it is the one function of its program."""
    program, compiled = built.source.program, built.compiled
    entry = program.get_function(ENTRY)
    if entry is None or entry.func_type.name != "Opaque":
        return compiled
    alone = ir.Program([entry], program.name, program.span)
    return type(compiled)(alone, compiled.output_dir, backend_type=compiled.backend_type, platform=compiled.platform)


def _call(compiled: Any, arguments: list[Any], config: Any) -> None:
    # With directions, the runtime copies no output in and no input back, so neither the poison in the outputs nor a
    # write to an input would show. Without them it copies each tensor both ways (runtime_maker.cpp, stage_device_args).
    with Path(compiled.output_dir, "kernel_config.py").open("a", encoding="utf-8") as settings:
        settings.write('\nORCHESTRATION.pop("signature", None)\n')
    compiled(*arguments, config=config)


def _benchmark(compiled: Any, arguments: list[Any], config: Any) -> tuple[float, ...]:
    stats = runtime.benchmark(compiled, arguments, rounds=ROUNDS, warmup=WARM_UP_ROUNDS, config=config)
    return tuple(float(time) for time in stats.device_wall_us if time > 0)


def _run(subject: Subject, platform: str, arguments: Arguments, launch: Launch[T]) -> tuple[Build, T]:
    _require_tools(platform)
    source = parse(subject)
    if source.backend != backend_of(platform):
        # The back ends differ in buffer sizes and dtypes, so the program may be invalid on the other.
        message = f"the case is for the {source.backend} back end, and the platform is {platform}"
        raise Failure(Verdict.INCONCLUSIVE, "made for another back end", message)
    if source.ranks > 1:
        message = (
            f"the case needs {source.ranks} devices, and a job has one. `fuzzgen emit --harness` writes it for more."
        )
        raise Failure(Verdict.INCONCLUSIVE, "made for several devices", message)

    if platform == "a5sim":
        # By default its memories have the sizes of a2a3 (pto-isa's cpu/NPUMemoryModel.hpp).
        os.environ.setdefault("PTO_CPU_SIM_L0C_BYTES", str(A5_ACCUMULATOR_BYTES))

    def attempt(source: Source, arguments: Arguments) -> tuple[Build, T]:
        built = build(source, platform=platform)
        config = api.call("runtime.RunConfig", platform=platform, device_id=subject.device)
        try:
            with doing(_SIMULATOR if is_simulator(platform) else Activity(RUNTIME)):
                return built, launch(_callable(built), [as_torch(value) for value in arguments.values()], config)
        except Exception as error:
            raise runtime_failure(str(error)) from None

    try:
        return attempt(source, arguments)
    except Failure as of_case:
        if of_case.stage not in (ASSEMBLER, RUNTIME):
            raise
        # A missing device or toolchain raises the same classes as a bad kernel. Only a good one can tell.
        try:
            attempt(*probe(source.backend))
        except Failure as of_probe:
            raise NothingMeasured(
                f"platform {platform}, device {subject.device}, cannot run even a smallest program: "
                f"{of_probe.message}\nThe case itself ended with: {of_case.message}"
            ) from None
        raise


def _require_tools(platform: str) -> None:
    way_out = "Without a platform, cases run on the emulator."
    if find_assembler() is None:
        raise NothingMeasured(
            f"platform {platform} needs the assembler ptoas: put it on PATH, or set PTOAS_ROOT to the folder "
            f"that holds it. {way_out}"
        )
    try:
        importlib.import_module("pypto.runtime.device_runner")
    except (ImportError, OSError) as error:
        raise NothingMeasured(
            f"platform {platform} needs PyPTO's runtime, which does not load ({error}). "
            f"PyPTO's README says how to install it. {way_out}"
        ) from None
