"""Finds the files of a compiled program, and runs its entry."""

import gc
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzgen.emulator.arguments import bind, read_signature
from fuzzgen.emulator.cost import Cost
from fuzzgen.emulator.errors import Fault, Malformed, Place, Source, Unsupported
from fuzzgen.emulator.machine import Machine, SubmittedTask, Watch
from fuzzgen.emulator.memory import marks_of
from fuzzgen.emulator.orchestration.statements import parse_entry
from fuzzgen.emulator.orchestration.values import EntryArguments
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.pto.parser import parse_module
from fuzzgen.emulator.tensors import Tensor


class _KernelFiles:
    """Parses each `.pto` file once, when the orchestration first names it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, list[Kernel]] = {}

    def _module(self, file: str) -> list[Kernel]:
        if file not in self._modules:
            self._modules[file] = parse_module(Source.read(self._folder, file))
        return self._modules[file]

    def find(self, name: str, core: str) -> Sequence[Kernel]:
        # A group has its file one level up, unless all that it holds is one vector kernel.
        # A build that went through the assembler has them all in ptoas/.
        for file in (f"kernels/{name}.pto", f"kernels/{core or 'aiv'}/{name}.pto", f"ptoas/{name}.pto"):
            if os.path.isfile(self._folder / file):  # noqa: PTH113 (Path.is_file raises for a long name)
                kernels = self._module(file)
                if core and len(kernels) != 1:
                    raise Malformed(f"{file} holds {len(kernels)} functions, not one")
                return kernels
        # A kernel that a group calls too stands only in the group's file.
        for path in sorted(self._folder.glob("kernels/**/*.pto")):
            members = self._module(path.relative_to(self._folder).as_posix())
            if named := [kernel for kernel in members if kernel.name == name]:
                return named
        raise Unsupported(f"the kernel {name[:80]} has no `.pto` file, as with an external kernel")


def _orchestration(folder: Path) -> Source:
    files = sorted((folder / "orchestration").glob("*.cpp"))
    if len(files) == 1:
        return Source.read(folder, f"orchestration/{files[0].name}")
    if (folder / "next_levels").is_dir():
        raise Unsupported("a program with several orchestrations. Run each folder in next_levels/.")
    place = Place(Source("orchestration", ()), 0)
    raise Malformed(f"expected one `.cpp` file in {folder / 'orchestration'}, found {len(files)}", place)


def _check_written(machine: Machine, tensor: Tensor) -> None:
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
def _without_collections() -> Iterator[None]:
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


def run(
    output_dir: str | os.PathLike[str], *args: object, writable: Collection[str] = (), keep_going: bool = False
) -> Cost:
    """Run the program that `ir.compile` wrote to `output_dir`.

    `args` are the entry's arguments in order: NumPy arrays or torch tensors, which are updated in place, and
    numbers for scalars. `writable` names the plain tensor parameters that the program may write to. Raises `Fault`,
    `Unsupported` or `Malformed` for the emitted code, and `ValueError` for arguments that do not fit the entry.
    With `keep_going`, the first fault is raised at the end, and has the others in `later_faults`.
    """
    return execute(Path(output_dir), args, writable, keep_going).cost


def execute(
    folder: Path,
    arguments: Sequence[object],
    writable: Collection[str] = (),
    keep_going: bool = False,
    watch: Watch | None = None,
) -> Run:
    """As `run`, and it also tells which tasks were submitted."""
    with np.errstate(all="ignore"), _without_collections():
        entry = parse_entry(_orchestration(folder), _KernelFiles(folder).find)
        signature = read_signature(folder)
        bound, scalars = bind(signature.parameters, arguments, writable)
        machine = Machine(signature.arch, keep_going, watch)
        try:
            entry(machine, EntryArguments([argument.tensor for argument in bound], scalars))
        except Fault as fault:
            machine.report(fault)
        except (Unsupported, Malformed):
            # A fault that was found before it is still a fault.
            if not machine.faults:
                raise
        else:
            for argument in bound:
                argument.copy_back()
            for argument in bound:
                _check_written(machine, argument.tensor)
    if machine.faults:
        first, *later = machine.faults.values()
        first.later_faults = later
        raise first
    return Run(Cost(machine.instructions, machine.bytes_moved, machine.peak_memory), machine.tasks)
