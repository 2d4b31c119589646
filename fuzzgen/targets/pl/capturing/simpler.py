"""Mocks of the classes that PyPTO takes from `simpler`, its device runtime. Device memory is host memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from fuzzgen.emulator.ordering import Direction
from fuzzgen.targets.pl.capturing.garbage import fresh_memory

Number = int | float


@dataclass(frozen=True)
class ChipCallable:
    """A compiled program that is ready to launch."""

    folder: Path
    directions: Sequence[str]
    """`IN`, `OUT` or `INOUT` for each tensor. Passes change these, so they may differ from the source's."""


@dataclass
class TaskArgs:
    """The arguments of a launch. The runtime keeps tensors and scalars in two lists."""

    tensors: list[Any] = field(default_factory=list)
    """Each is a torch tensor, or the emulator's view of a window."""
    scalars: list[Number] = field(default_factory=list)
    on_device: set[int] = field(default_factory=set)
    """The positions of the tensors that stay in device memory, and so are not copied in or out."""
    tags: list[Direction] = field(default_factory=list)
    """What host code declares for each tensor."""

    def add_tensor(self, tensor: Any, tag: Direction = "inout") -> None:
        self.tags.append(tag)
        if isinstance(tensor, Tensor):
            self.on_device.add(len(self.tensors))
            tensor = tensor.values
        self.tensors.append(tensor)

    def add_scalar(self, value: Number) -> None:
        self.scalars.append(value)


@dataclass(frozen=True)
class Tensor:
    """A tensor in device memory."""

    values: torch.Tensor

    @staticmethod
    def make(data: Any, shapes: Sequence[int], dtype: torch.dtype, child_memory: bool) -> Any:
        """Older host code makes a window so."""
        return data.tensor(shapes, dtype)


class CallConfig:
    """PyPTO sets the options of a launch as attributes. Only the request for profiling files matters here."""

    def __init__(self) -> None:
        self.output_prefix = ""
        self.aicpu_thread_num = 0
        self.runtime_env = SimpleNamespace()


class Buffer:
    """Device memory."""

    def __init__(self, size: int) -> None:
        self.data = fresh_memory(size)
        self.base = self.data.data_ptr()

    def tensor(self, shapes: Sequence[int], dtype: torch.dtype) -> Tensor:
        size = math.prod(shapes) * dtype.itemsize
        return Tensor(self.data[:size].view(dtype).reshape(tuple(shapes)))


Launch = Callable[[ChipCallable, TaskArgs, bool], None]
"""The last argument says whether the caller asks for profiling or dump files."""


class Worker:
    """One chip. `launch` runs a program on the given arguments, and `refuse` raises an error."""

    def __init__(self, launch: Launch, refuse: Callable[[str], None]) -> None:
        self._launch = launch
        self._refuse = refuse

    def register(self, program: ChipCallable) -> ChipCallable:
        return program

    def run(self, program: ChipCallable, arguments: TaskArgs, config: CallConfig) -> None:
        self._launch(program, arguments, bool(config.output_prefix))

    def malloc(self, size: int) -> Buffer:
        return Buffer(size)

    def copy_to(self, buffer: Buffer, host: Any) -> None:
        buffer.data[: len(host)] = torch.frombuffer(host, dtype=torch.uint8)

    def copy_from(self, host: Any, buffer: Buffer) -> None:
        torch.frombuffer(host, dtype=torch.uint8)[:] = buffer.data[: len(host)]

    def _nothing_to_do(self, *_arguments: object, **_options: object) -> None:
        """There is no chip to start or stop, and Python frees the memory."""

    init = close = unregister = free = _nothing_to_do

    @property
    def aicpu_dlopen_count(self) -> None:
        self._refuse("the runtime's count of loaded libraries")

    host_dlopen_count = aicpu_dlopen_count
