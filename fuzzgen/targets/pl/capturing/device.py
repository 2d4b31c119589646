"""The mock device: it sees each compilation, runs each launch on the emulator, and keeps the errors."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn

from fuzzgen import emulator
from fuzzgen.emulator.arguments import HOST_SIGNATURE, Signature, read_signature
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import Run, execute, orchestration_files
from fuzzgen.emulator.ranks.host import execute_dispatches
from fuzzgen.targets.activity import doing
from fuzzgen.targets.driver import Failure
from fuzzgen.targets.pl.capturing.assembling import AssembledRun, run_assembled
from fuzzgen.targets.pl.capturing.dispatches import Dispatches, source_name, spoil, tensors_in
from fuzzgen.targets.pl.capturing.host import HostRun
from fuzzgen.targets.pl.capturing.simpler import ChipCallable, TaskArgs
from fuzzgen.targets.pl.capturing.staging import Staged, stage
from fuzzgen.targets.pl.capturing.writes import written_parameters
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.entry import signature_of, words_of
from fuzzgen.targets.pl.running.assembler import has_dropped_instructions, installed_assembler
from fuzzgen.targets.pl.running.emulation import EMULATOR
from fuzzgen.targets.pl.running.failures import late_failure
from fuzzgen.targets.tensors import Arguments, Tensors, as_numpy, tensors_of


@dataclass(frozen=True)
class Compilation:
    program: Any
    """The program before any pass."""
    options: Mapping[str, Any]
    """The keywords of `ir.compile` that change the emitted code."""

    @property
    def backend(self) -> str:
        platform, backend_type = self.options["platform"], getattr(self.options["backend_type"], "name", "")
        return "a5" if (platform.startswith("a5") if platform else backend_type == "Ascend950") else "a2a3"


@dataclass(frozen=True)
class Launch:
    """One finished run of a program. Its arrays may be the caller's own, so whoever keeps them must copy them."""

    folder: Path
    compilation: Compilation | None
    """Returns None if another process compiled the folder."""
    staged: Staged
    writable: set[str]
    """The tensors that the source writes to. Without the source, that may be any."""
    before: Arguments | None
    """What the source starts from. None if NumPy lacks one of the types."""
    faults: list[emulator.Fault]
    seconds: float
    once_assembled: Failure | None = None
    """It is what goes wrong only in the real assembler, or in its IR."""
    timeline: Timeline | None = None
    host: HostRun | None = None
    """It is set for a program for several devices."""
    unbuildable: Failure | None = None
    """It is the failure of a late rule."""
    inherits_windows: bool = False
    """Its windows start with what an earlier launch left in them."""

    @cached_property
    def entry(self) -> str:
        """It is kept, since a harness may remove the folder before it compares the results."""
        return self.host.entry if self.host else entry_of(self.folder)

    @property
    def after(self) -> Tensors:
        return tensors_of({name: as_numpy(value) for name, value in self.staged.arguments.items()})

    @property
    def outputs(self) -> list[str]:
        """Returns the tensors whose new values reach the caller."""
        return [name for name in self.staged.arguments if name in self.writable - self.staged.not_copied_back]


class MockDevice:
    """A fault does not stop the caller, so that its own checks still run. `on_launch` is told of it."""

    def __init__(self, on_launch: Callable[[Launch], None], ignores_profiling: bool = False) -> None:
        """A script asks for profiling files besides its results, but a test goes on to read them."""
        self.on_launch = on_launch
        self.errors: list[emulator.Unsupported | emulator.Malformed] = []
        """Kept as well as raised, because test harnesses turn an exception into a string."""
        self.unfinished: Compilation | None = None
        """One whose passes or code generation raised."""
        self.keeps_timelines = False
        self._ignores_profiling = ignores_profiling
        self._compilations: dict[Path, Compilation] = {}

    def compiled(self, folder: Path, compilation: Compilation) -> None:
        self._compilations[folder.resolve()], self.unfinished = compilation, None

    def compilation_of(self, folder: Path) -> Compilation | None:
        """None if another process compiled the folder. Each of several entries has its own under next_levels/."""
        folder = folder.resolve()
        return self._compilations.get(folder.parents[1] if folder.parent.name == "next_levels" else folder)

    def refuse(self, what: str) -> NoReturn:
        error = emulator.Unsupported(what)
        self.errors.append(error)
        raise error

    def launch(self, program: ChipCallable, given: TaskArgs, with_profiling: bool = False) -> None:
        self._launch(partial(self._run, program, given), with_profiling)

    def launch_on_ranks(self, run: HostRun) -> None:
        self._launch(partial(self._run_on_ranks, run), any(each.with_profiling for each in run.submitted))

    def _launch(self, run: Callable[[], Launch], with_profiling: bool) -> None:
        if with_profiling and not self._ignores_profiling:
            self.refuse("the runtime's profiling and dump files")
        try:
            launch = run()
        except (emulator.Unsupported, emulator.Malformed) as error:
            self.errors.append(error)
            raise
        self.on_launch(launch)

    def _run(self, program: ChipCallable, given: TaskArgs) -> Launch:
        folder, compilation = program.folder, self.compilation_of(program.folder)
        signature = signature_in(folder, compilation)
        parameters, words = signature.parameters, words_of(compilation.program) if compilation else api.emitted_words()
        staged = stage(parameters, program.directions, given)
        writable = {parameter.name for parameter in parameters if parameter.shape is not None}
        if compilation is not None:
            writable = {parameters[n].name for n in written_parameters(compilation.program, entry_of(folder))}
        # The emulator lets an entry that marks no output write to any tensor.
        protects_inputs = any(parameter.direction != "In" for parameter in parameters)
        may_change = writable if protects_inputs else set(staged.arguments)
        before = _starting_values(staged, may_change)
        timelines = {each: Timeline(keep_spans=True) for each in (False, True) if self.keeps_timelines}

        def run(assembled: bool) -> Run:
            arguments, timeline = list(staged.arguments.values()), timelines.get(assembled)
            with doing(EMULATOR):
                return execute(
                    folder,
                    arguments,
                    writable,
                    keep_going=True,
                    signature=signature,
                    words=words,
                    timeline=timeline,
                    assembled=assembled,
                )

        second, changing = AssembledRun(), None if before is None else _views(staged, may_change)
        if assembler := installed_assembler():
            second = run_assembled(assembler, folder, signature.arch, changing, partial(run, assembled=True))
        faults, late, start = [], None, time.process_time()
        try:
            late = run(assembled=False).late_fault
        except emulator.Fault as fault:
            faults = [fault, *fault.later_faults]
        seconds, timeline = time.process_time() - start, timelines.get(second.results is not None)
        failure = second.failure_beside(changing or {})
        stands = late and (late.is_in_header or not assembler or (not failure and has_dropped_instructions(folder)))
        unbuildable = late_failure(late) if late and stands else None
        return Launch(
            folder, compilation, staged, writable, before, faults, seconds, failure, timeline, unbuildable=unbuildable
        )

    def _run_on_ranks(self, run: HostRun) -> Launch:
        compilation, signature = self.compilation_of(run.folder), read_signature(run.folder, HOST_SIGNATURE)
        dispatches, staged = Dispatches(run, compilation and compilation.program), Staged()
        for parameter in signature.parameters:
            tensors = tensors_in(source_name(parameter.name), run.arguments[parameter.name])
            staged.arguments |= tensors
            if parameter.direction == "Out":
                staged.undefined.update(name for name, tensor in tensors.items() if dispatches.spoil_outputs(tensor))
        writable = {name for name, value in staged.arguments.items() if dispatches.writes_to(value)}
        before, inherits_windows = _starting_values(staged, writable), run.has_values_in_windows()
        words = words_of(compilation.program) if compilation else api.emitted_words()
        timeline = Timeline(keep_spans=True) if self.keeps_timelines else None
        faults, late, start = [], None, time.process_time()
        try:
            with doing(EMULATOR):
                late = execute_dispatches(
                    run.folder, dispatches.all, run.contexts, signature.arch, True, words, spoil, timeline
                ).late_fault
        except emulator.Fault as fault:
            faults = [fault, *fault.later_faults]
        seconds, unbuildable = time.process_time() - start, late_failure(late) if late else None
        launch = Launch(run.folder, compilation, staged, writable, before, faults, seconds, timeline=timeline, host=run)
        return replace(launch, unbuildable=unbuildable, inherits_windows=inherits_windows)


def entry_of(folder: Path) -> str:
    return orchestration_files(folder)[0].stem


def signature_in(folder: Path, compilation: Compilation | None) -> Signature:
    """Raises `Malformed` for a folder that has no single entry."""
    if compilation is None or len(orchestration_files(folder)) != 1:
        return read_signature(folder)
    return signature_of(compilation.program, folder, compilation.backend)


def _starting_values(staged: Staged, may_change: set[str]) -> Arguments | None:
    """Only the tensors that may change are copied, because a model's weights take gigabytes."""
    try:
        values = {name: as_numpy(value) for name, value in (staged.arguments | staged.not_copied_in).items()}
    except TypeError:
        return None
    return values | {name: array.copy() for name, array in tensors_of(values).items() if name in may_change}


def _views(staged: Staged, names: set[str]) -> Tensors:
    return tensors_of({name: as_numpy(staged.arguments[name]) for name in names})
