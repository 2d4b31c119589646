"""Mocks the `simpler` worker of a host with several devices. It collects what the emitted host code submits."""

import ctypes
import math
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from fuzzgen.emulator.ranks.host import HOST_FILE
from fuzzgen.emulator.ranks.windows import Domain, WindowBuffer
from fuzzgen.emulator.tensors import Tensor, dense_strides
from fuzzgen.targets.pl.capturing import simpler
from fuzzgen.targets.tensors import numpy_dtype

_TORCH_NAMES = "float32 float16 bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
DATA_TYPES = SimpleNamespace(**{n.upper(): getattr(torch, n) for n in _TORCH_NAMES.split() if hasattr(torch, n)})
TAGS = SimpleNamespace(INPUT="input", OUTPUT="output", OUTPUT_EXISTING="output", INOUT="inout", NO_DEP="no_dep")


class BufferSpec(NamedTuple):
    name: str
    dtype: str
    count: int  # type: ignore[assignment]
    nbytes: int


TASK_INTERFACE = {
    **{name: getattr(simpler, name) for name in ("CallConfig", "ChipCallable", "TaskArgs", "Tensor")},
    "CommBufferSpec": BufferSpec,
    "DataType": DATA_TYPES,
    "TensorArgType": TAGS,
}
"""What host code imports from the runtime."""


def make_tensor_arg(*worker_and_tensor: Any) -> Any:
    return worker_and_tensor[-1]


class Submitted(NamedTuple):
    program: simpler.ChipCallable | Callable[[Any], None]
    arguments: simpler.TaskArgs
    rank: int | None
    line: int
    with_profiling: bool = False


@dataclass
class HostRun:
    """One execution of the host code. It is the `orch` that this code is given."""

    contexts: Mapping[int, Tensor]
    _worker: "HostWorker"
    submitted: list[Submitted] = field(default_factory=list)
    folder: Path = Path()
    entry: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """By the names that the host code has for them. Its intermediate tensors are among them."""

    @property
    def ranks(self) -> int:
        return self._worker.ranks

    def has_values_in_windows(self) -> bool:
        given = (tensor for each in self.submitted for tensor in each.arguments.tensors)
        return any(tensor.storage.data.any() for tensor in given if isinstance(tensor, Tensor))

    def allocate_domain(self, name: str, workers: Sequence[int], buffers: Sequence[BufferSpec], **_: int) -> "_Domain":
        return self._worker.new_domain(name, workers, {buffer.name: buffer.nbytes for buffer in buffers})

    def submit_next_level(
        self, program: simpler.ChipCallable, arguments: simpler.TaskArgs, config: simpler.CallConfig, worker: int
    ) -> None:
        if not 0 <= worker < self.ranks:
            raise ValueError(f"the host code dispatches to rank {worker}, and there are {self.ranks} devices")
        self.submitted.append(Submitted(program, arguments, int(worker), _host_line(), bool(config.output_prefix)))

    def submit_sub(self, function: Callable[[Any], None], arguments: simpler.TaskArgs) -> None:
        self.submitted.append(Submitted(function, arguments, None, _host_line()))

    def copy_to(self, target: "_Window", source: simpler.Buffer) -> None:
        target.buffer.data[:] = source.data.numpy()


def _host_line() -> int:
    frame: Any = sys._getframe()
    while frame is not None and not frame.f_code.co_filename.endswith(HOST_FILE):
        frame = frame.f_back
    return 0 if frame is None else int(frame.f_lineno)


@dataclass(frozen=True)
class _Window:
    buffer: WindowBuffer

    @property
    def nbytes(self) -> int:
        return self.buffer.data.size

    def tensor(self, shapes: Sequence[int], dtype: torch.dtype) -> Tensor:
        extents = [int(extent) for extent in shapes]
        if math.prod(extents) * dtype.itemsize > self.nbytes:
            raise ValueError(
                f"a window of {extents} {dtype} does not fit the {self.nbytes} bytes of {self.buffer.name}"
            )
        return Tensor(self.buffer, 0, numpy_dtype(dtype), extents, dense_strides(extents))


@dataclass(eq=False)
class _Domain(AbstractContextManager["_Domain"]):
    name: str
    members: dict[int, SimpleNamespace]
    freed: bool = False

    @property
    def workers(self) -> list[int]:
        return list(self.members)

    def __getitem__(self, rank: int) -> SimpleNamespace:
        return self.members[rank]

    def release(self) -> None:
        self.freed = True

    def __exit__(self, *_error: object) -> None:
        self.release()


class HostWorker:
    """A run has ended by the time that `submit` returns."""

    def __init__(
        self, launch: Callable[[HostRun], None], refuse: Callable[[str], None], device_ids: Sequence[int] = (0,)
    ) -> None:
        self.ranks = len(device_ids)
        self._launch_on_ranks, self._refuse = launch, refuse
        self._contexts: dict[int, Tensor] = {}
        self._next_alloc_id = 0
        """The number of domains so far, under the name by which PyPTO's tests read it."""
        # PyPTO takes a domain out of these to keep its windows from one run to the next.
        self._live_domains: dict[str, _Domain] = {}
        self._building_run_resources = SimpleNamespace(live_domains={}, domain_lock=threading.Lock())

    def new_run(self) -> HostRun:
        return HostRun(self._contexts, self)

    def submit(self, host_code: Callable[[HostRun, None, None], None]) -> SimpleNamespace:
        run = self.new_run()
        host_code(run, None, None)
        if not run.entry:
            self._refuse("direct calls to the simpler runtime")
        self._launch_on_ranks(run)
        return SimpleNamespace(result=self._nothing_to_do)

    run = submit

    def register(self, program: object) -> object:
        return program

    def new_domain(self, name: str, ranks: Sequence[int], sizes: Mapping[str, int]) -> _Domain:
        self._next_alloc_id += 1
        domain, members = Domain(ranks, sizes), {}
        for position, rank in enumerate(ranks):
            address = len(self._contexts) + 1
            self._contexts[address] = domain.context(position)
            windows = {name: _Window(copies[position]) for name, copies in domain.buffers.items()}
            members[rank] = SimpleNamespace(
                buffers=windows,
                buffer_ptrs=windows,
                device_ctx=address,
                domain_size=len(ranks),
                actual_window_size=sum(sizes.values()),
            )
        self._live_domains[name] = self._building_run_resources.live_domains[name] = _Domain(name, members)
        return self._live_domains[name]

    def alloc_child_tensor(self, _rank: int, shapes: Sequence[int], dtype: torch.dtype) -> simpler.Buffer:
        return simpler.Buffer(math.prod(shapes) * dtype.itemsize)

    def create_buffer(self, size: int) -> simpler.Buffer:
        return simpler.Buffer(size)

    def copy_to(self, target: simpler.Buffer, source: simpler.Buffer) -> None:
        size = min(len(target.data), len(source.data))
        target.data[:size] = source.data[:size]

    copy_from = copy_to

    def _nothing_to_do(self, *_arguments: object, **_options: object) -> None:
        """There is no chip to start, stop or wait for, and Python frees the memory."""

    init = close = unregister = free = release_buffer = _nothing_to_do


def host_memory(address: int, size: int, *_identity: object, **_options: object) -> SimpleNamespace:
    """Returns a buffer on the caller's own memory."""
    memory = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
    return SimpleNamespace(data=torch.from_numpy(memory))


def announcing(load: Callable[[Path], tuple[Any, Any]], folder: Path) -> tuple[Any, Any]:
    """Wraps PyPTO's loader of host code, so that the code tells a `HostRun` its folder and its arguments."""
    entry, allocate = load(folder)

    def announced(run: HostRun, *others: Any, _domain_provider: Any = None, **options: Any) -> None:
        run.folder, run.entry, run.arguments = Path(folder), entry.__name__, dict(options["tensors"])
        entry(run, *others, **options, **({"_domain_provider": _domain_provider} if _domain_provider else {}))

    return announced, allocate
