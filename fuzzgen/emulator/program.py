"""Finds the files of a compiled program, and runs its entry."""

import gc
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzgen.emulator.arguments import Signature, bind, read_signature
from fuzzgen.emulator.cost import Cost
from fuzzgen.emulator.errors import OWN_WORDS, Fault, Malformed, Place, Source, Unsupported
from fuzzgen.emulator.machine import Machine, SubmittedTask, Watch
from fuzzgen.emulator.memory import marks_of
from fuzzgen.emulator.orchestration.statements import parse_entry
from fuzzgen.emulator.orchestration.tokens import ENTRY
from fuzzgen.emulator.orchestration.values import EntryArguments
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.pto.parser import parse_assembled, parse_module
from fuzzgen.emulator.rules.table import LateFault, only_rules
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.words import Words

ASSEMBLED_SUFFIX = ".mlir"
"""Of the file beside each `.pto` that holds the assembler's IR."""
_RUNTIME_FILE = "kernel_config.py"
_ON_HOST = re.compile(r'\s*"runtime": "host_build_graph"')
Entry = Callable[[Machine, EntryArguments], None]


class _KernelFiles:
    """Parses each `.pto` file once."""

    def __init__(self, folder: Path, words: Words, assembled: bool) -> None:
        self._folder, self._words, self._assembled = folder, words, assembled
        self._modules: dict[str, list[Kernel]] = {}

    def _module(self, file: str) -> list[Kernel]:
        if file not in self._modules:
            source = Source.read(self._folder, file, self._words)
            if self._assembled:
                ir = Source.read(self._folder, file.removesuffix(".pto") + ASSEMBLED_SUFFIX, self._words)
                self._modules[file] = parse_assembled(ir, source)
            else:
                self._modules[file] = parse_module(source)
        return self._modules[file]

    def _files(self) -> list[str]:
        return [path.relative_to(self._folder).as_posix() for path in sorted(self._folder.rglob("*.pto"))]

    def check_rules(self) -> None:
        """Raises the first fault that the text of any kernel shows. One that is never called must build too."""
        for file in self._files():
            with suppress(Unsupported, Malformed):
                self._module(file)

    def find(self, name: str, core: str) -> Sequence[Kernel]:
        # A group has its file one level up, unless all that it holds is one vector kernel.
        # A build that went through the assembler has them all in ptoas/.
        for file in (f"kernels/{name}.pto", f"kernels/{core or 'aiv'}/{name}.pto", f"ptoas/{name}.pto"):
            if os.path.isfile(self._folder / file):  # noqa: PTH113 (Path.is_file raises for a long name)
                kernels = self._module(file)
                if core and len(kernels) != 1:
                    raise Malformed(f"{file} holds {len(kernels)} functions, not one")
                return kernels
        for file in self._files():
            if not core and Path(file).stem == name:
                return self._module(file)
        # A kernel that a group calls too stands only in the group's file.
        for file in self._files():
            if named := [kernel for kernel in self._module(file) if kernel.name == name]:
                return named
        return ()


def orchestration_files(folder: Path) -> list[Path]:
    """Returns those in orchestration/, or else any C++ near the top that has an entry function."""
    anywhere = (path for pattern in ("*.cpp", "*/*.cpp") for path in folder.glob(pattern))
    entries = (path for path in anywhere if ENTRY.search(path.read_text(encoding="utf-8", errors="replace")))
    return sorted(folder.glob("orchestration/*.cpp")) or sorted(entries)


def _orchestration(folder: Path, words: Words) -> Source:
    files = orchestration_files(folder)
    if len(files) == 1:
        return Source.read(folder, files[0].relative_to(folder).as_posix(), words)
    if (folder / "next_levels").is_dir():
        raise Unsupported("a program with several orchestrations. Run each folder in next_levels/.")
    place = Place(Source("orchestration", ()), 0)
    raise Malformed(f"expected one `.cpp` file in {folder / 'orchestration'}, found {len(files)}", place)


def _runs_on_host(folder: Path) -> bool:
    """Only a build for a platform has the file that names its runtime."""
    return (folder / _RUNTIME_FILE).is_file() and any(map(_ON_HOST.match, Source.read(folder, _RUNTIME_FILE).lines))


def load_entry(folder: Path, words: Words, assembled: bool) -> tuple[Entry, LateFault | None]:
    """Code that breaks a late rule is loaded all the same."""
    try:
        return _load_entry(folder, words, assembled), None
    except LateFault as fault:
        with only_rules(lambda rule: not rule.is_late):
            return _load_entry(folder, words, assembled), fault


def _load_entry(folder: Path, words: Words, assembled: bool) -> Entry:
    kernels = _KernelFiles(folder, words, assembled)
    kernels.check_rules()
    return parse_entry(_orchestration(folder, words), kernels.find)


@contextmanager
def raising_faults(machine: Machine) -> Iterator[None]:
    """At its end it raises the first fault that the machine was told of."""
    try:
        yield
    except Fault as fault:
        machine.report(fault)
    except (Unsupported, Malformed):
        # A fault that was found before it is still a fault.
        if not machine.faults:
            raise
    if machine.faults:
        first, *later = machine.faults.values()
        first.later_faults = later
        raise first


def check_written(machine: Machine, tensor: Tensor) -> None:
    if not tensor.input_of and np.count_nonzero(tensor.storage.shadow):
        marks = marks_of(tensor.window().shadow)
        first = np.argwhere(marks)[0]
        fault = machine.origins.fault(
            int(marks[tuple(first)]),
            f"the result reaches {np.count_nonzero(marks)} elements of the output {tensor.storage.name}, "
            f"first {first.tolist()}",
        )
        machine.report(fault)


@contextmanager
def without_collections() -> Iterator[None]:
    """A run keeps nearly all the objects that it makes, so looking for garbage among them is lost time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass(frozen=True)
class Run:
    cost: Cost
    tasks: Sequence[SubmittedTask]
    late_fault: LateFault | None
    """It is set for code that runs well here, but would not build."""


def run(
    output_dir: str | os.PathLike[str], *args: object, writable: Collection[str] = (), keep_going: bool = False
) -> Cost:
    """Runs the program that `ir.compile` wrote to `output_dir`.

    `args` are the entry's arguments in order: NumPy arrays or torch tensors, which are updated in place, and
    numbers for scalars. `writable` names the plain tensor parameters that the program may write to. Raises `Fault`,
    `Unsupported` or `Malformed` for the emitted code, and `ValueError` for arguments that do not fit the entry.
    With `keep_going`, the first fault is raised at the end, and has the others in `later_faults`.
    """
    done = execute(Path(output_dir), args, writable, keep_going)
    if done.late_fault:
        raise done.late_fault
    return done.cost


def execute(
    folder: Path,
    arguments: Sequence[object],
    writable: Collection[str] = (),
    keep_going: bool = False,
    watch: Watch | None = None,
    signature: Signature | None = None,
    words: Words = OWN_WORDS,
    timeline: Timeline | None = None,
    assembled: bool = False,
) -> Run:
    """Does what `run` does, but returns the fault of a late rule, and also tells which tasks were submitted.

    With a `timeline` it models cycles. With `assembled` it runs the assembler's IR and checks its flags.
    """
    with np.errstate(all="ignore"), without_collections():
        entry, late_fault = load_entry(folder, words, assembled)
        signature = signature or read_signature(folder)
        bound, scalars = bind(signature.parameters, arguments, writable)
        machine = Machine(signature.arch, keep_going, watch, timeline, _runs_on_host(folder))
        with raising_faults(machine):
            entry(machine, EntryArguments([argument.tensor for argument in bound], scalars))
            for argument in bound:
                argument.copy_back()
            for argument in bound:
                check_written(machine, argument.tensor)
    return Run(Cost(machine.instructions, machine.bytes_moved, machine.peak_memory), machine.tasks, late_fault)
