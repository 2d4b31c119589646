"""The mock device: it sees each compilation, runs each launch on the emulator, and keeps the errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch

from fuzzgen import emulator
from fuzzgen.emulator.arguments import read_signature
from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.targets.pl.mock.simpler import ChipCallable, TaskArgs
from fuzzgen.targets.pl.mock.writes import written_parameters


@dataclass(frozen=True)
class Compilation:
    program: Any
    """The program before any pass."""
    options: Mapping[str, Any]
    """The keywords of `ir.compile` that change the emitted code."""


class MockDevice:
    def __init__(self) -> None:
        self.errors: list[EmulatorError] = []
        """Kept as well as raised, because test harnesses turn an exception into a string."""
        self.unfinished: Compilation | None = None
        """One whose passes or code generation raised."""
        self.not_copied_in: set[str] = set()
        """Plain tensors that a pass made outputs. They keep their values here, as their source means."""
        self._compilations: dict[Path, Compilation] = {}

    def compiling(self, folder: Path, compilation: Compilation) -> None:
        self._compilations[folder.resolve()] = self.unfinished = compilation

    def compilation_of(self, folder: Path) -> Compilation | None:
        """None if another process compiled the folder. Each of several entries has its own under next_levels/."""
        folder = folder.resolve()
        return self._compilations.get(folder.parents[1] if folder.parent.name == "next_levels" else folder)

    def warnings(self) -> list[str]:
        return [
            f"the compiler makes the plain tensor {name} an output, so a device does not get its values. "
            "If the program needs them, declare it pl.InOut."
            for name in sorted(self.not_copied_in)
        ]

    def refuse(self, what: str) -> NoReturn:
        error = emulator.Unsupported(what)
        self.errors.append(error)
        raise error

    def profile(self) -> None:
        """A test that asks for these files goes on to read them."""
        self.refuse("the runtime's profiling and dump files")

    def launch(self, program: ChipCallable, given: TaskArgs, with_profiling: bool) -> None:
        if with_profiling:
            self.profile()
        try:
            self.run(program.folder, _staged(program, given, self.not_copied_in))
        except EmulatorError as error:
            self.errors.append(error)
            raise

    def run(self, folder: Path, arguments: dict[str, Any]) -> None:
        emulator.run(folder, *arguments.values(), writable=self.writable(folder, arguments))

    def writable(self, folder: Path, arguments: Mapping[str, Any]) -> set[str]:
        """The tensors that the source writes to. Without the source, that may be any."""
        compilation = self.compilation_of(folder)
        if compilation is None:
            return set(arguments)
        names = list(arguments)
        return {names[position] for position in written_parameters(compilation.program, entry_of(folder))}


def entry_of(folder: Path) -> str:
    return next(folder.glob("orchestration/*.cpp")).stem


def _staged(program: ChipCallable, given: TaskArgs, not_copied_in: set[str]) -> dict[str, Any]:
    """The arguments by name, in the entry's order, as the device gets them."""
    parameters = read_signature(program.folder).parameters
    tensor_count = sum(parameter.shape is not None for parameter in parameters)
    if (len(given.tensors), len(given.scalars)) != (tensor_count, len(parameters) - tensor_count):
        raise ValueError(
            f"the entry takes {tensor_count} tensors and {len(parameters) - tensor_count} scalars, "
            f"not {len(given.tensors)} and {len(given.scalars)}"
        )
    directions = {n: direction for n, direction in enumerate(program.directions) if n not in given.on_device}
    tensors, scalars = enumerate(given.tensors), iter(given.scalars)
    arguments: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.shape is None:
            arguments[parameter.name] = next(scalars)
            continue
        position, tensor = next(tensors)
        # The runtime copies no input back, and no output in (runtime_maker.cpp, stage_device_args).
        if directions.get(position) == "IN":
            tensor = tensor.clone()
        elif directions.get(position) == "OUT" and parameter.direction != "Out":
            not_copied_in.add(parameter.name)
        elif directions.get(position) == "OUT":
            # The runtime promises nothing of new memory, but many scripts of pypto-lib count on zeros.
            tensor.view(-1).view(torch.uint8).zero_()
        arguments[parameter.name] = tensor
    return arguments
