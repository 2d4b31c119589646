"""The collectives that host code dispatches. Their kernels are C++ that comes with PyPTO, so they are modelled.

Each follows the loads, stores and signals of its kernel in pypto/runtime/builtins/collectives/. It moves all its data
at once where the kernel moves one tile after another.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind, Place, Unsupported
from fuzzgen.emulator.machine import Core, Machine, Step
from fuzzgen.emulator.memory import Marks, merge
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.orchestration.tasks import State, submit
from fuzzgen.emulator.orchestration.values import EntryArguments, TaskArguments
from fuzzgen.emulator.pipelines.core import PipelinedCore
from fuzzgen.emulator.pipelines.routes import ALL, route_of
from fuzzgen.emulator.pto.builder import Kernel, Operation
from fuzzgen.emulator.ranks.rank import rank_of
from fuzzgen.emulator.ranks.windows import WindowBuffer, on_rank
from fuzzgen.emulator.tensors import Tensor

_PREFIX = "builtin.tensor."
# The kernels return at once, and do nothing, if there are more (`kMaxSupportedRanks`).
_MAX_RANKS = 16
_REDUCTIONS: dict[str, Callable[..., Any]] = {"sum": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}


def _flat(tensor: Tensor, first: int, count: int) -> Tensor:
    return tensor.relaid([count], [1], tensor.start + first * tensor.dtype.itemsize)


class _Collective:
    """One rank's part in one call. Each public method is a collective, and takes the tensors of its dispatch."""

    def __init__(self, core: Core, variant: Sequence[str], window: Tensor, count: int) -> None:
        assert isinstance(window.storage, WindowBuffer)
        self._core, self._rank, self._variant = core, rank_of(core), variant
        self._me, self._count = window.storage.position, count
        self._peers = [peer for peer in range(count) if peer != self._me]

    def barrier(self, signal: Tensor) -> None:
        self._meet(signal, 1)
        self._reset(signal, 1)

    def allreduce(self, data: Tensor, signal: Tensor) -> None:
        whole, stride = _flat(data, 0, math.prod(data.shapes)), math.prod(signal.shapes[1:2])
        self._meet(signal, 1, stride)
        reduced = self._reduced(whole)
        self._meet(signal, 2, stride)
        self._store(whole, *reduced)
        self._reset(signal, 2, stride)

    def allreduce_ring(self, data: Tensor, signal: Tensor) -> None:
        me, count = self._me, self._count
        size, rest = divmod(math.prod(data.shapes), count)
        rounds, (rows, columns) = 2 * count - 1, [1, *signal.shapes][-2:]
        if count == 1 or rest or rows < rounds or columns < count:
            return
        for step in range(1, rounds + 1):
            self._meet(signal.element((step - 1) * columns), 1)
            chunk = _flat(data, (me - step - 1 if step < count else me - step - 1 + count) % count * size, size)
            if step < count:
                self._store(chunk, *self._reduced(chunk, [(me - 1) % count]))
            elif step < rounds:
                self._store(chunk, *self._load(on_rank(chunk, (me - 1) % count)))
        for row in range(rounds):
            self._reset(signal.element(row * columns), 1)

    def broadcast(self, data: Tensor, signal: Tensor) -> None:
        root, whole = int(self._variant[0].removeprefix("root")), _flat(data, 0, math.prod(data.shapes))
        if root >= self._count:
            return
        self._meet(signal, 1)
        if self._me != root:
            self._store(whole, *self._load(on_rank(whole, root)))
        self._reset(signal, 1)

    def reduce_scatter(self, data: Tensor, signal: Tensor) -> None:
        if len(data.shapes) < 2 or data.shapes[0] < self._count:
            return
        row = _flat(data, self._me * data.shapes[-1], data.shapes[-1])
        self._meet(signal, 1)
        self._store(row, *self._reduced(row))
        self._meet(signal, 2)
        self._reset(signal, 2)

    def allgather(self, source: Tensor, target: Tensor, signal: Tensor) -> None:
        self._scatter(source, target, math.prod(target.shapes[1:]), is_the_same_for_all=True)
        self.barrier(signal)

    def all_to_all(self, source: Tensor, target: Tensor, signal: Tensor) -> None:
        self._scatter(source, target, math.prod(target.shapes[1:]))
        self.barrier(signal)

    def all_to_all_v(self, source: Tensor, target: Tensor, signal: Tensor, sent: Tensor, received: Tensor) -> None:
        most = target.shapes[0] // self._count
        for peer, rows in enumerate(self._load(_flat(sent, 0, self._count))[0].tolist()):
            self._notify(on_rank(received.element(self._me), peer), min(rows, most), adds=False)
        self._scatter(source, target, most * math.prod(target.shapes[1:]))
        self.barrier(signal)

    def _scatter(self, source: Tensor, target: Tensor, size: int, is_the_same_for_all: bool = False) -> None:
        for peer in range(self._count):
            part = self._load(_flat(source, 0 if is_the_same_for_all else peer * size, size))
            self._store(on_rank(_flat(target, self._me * size, size), peer), *part)

    def _reduced(self, part: Tensor, peers: Sequence[int] | None = None) -> tuple[Array, Marks]:
        values, marks = self._load(part)
        for peer in self._peers if peers is None else peers:
            theirs, their_marks = self._load(on_rank(part, peer))
            values, marks = _REDUCTIONS[self._variant[0]](values, theirs), merge(marks, their_marks)
        return values, marks

    def _load(self, part: Tensor) -> tuple[Array, Marks]:
        loaded: list[tuple[Array, Marks]] = []
        self._timed("tload", lambda core: loaded.append(core.read(core.access("reads", part))))
        return loaded[0][0].copy(), loaded[0][1]

    def _store(self, part: Tensor, values: Array, marks: Marks) -> None:
        self._timed("tstore", lambda core: core.write(core.access("writes", part), values, marks))
        self._rank.fence(self._core)

    def _notify(self, cell: Tensor, value: int, adds: bool) -> None:
        self._timed("syncall", lambda core: self._rank.notify(core, cell, value, adds))

    def _timed(self, form: str, step: Step) -> None:
        """Runs `step` as one instruction. If time is modelled, the next one starts when it has ended."""
        core, operation = self._core, Operation(form, (), (), {"pipe": ALL})
        self._rank.instructions += 1
        if not isinstance(core, PipelinedCore):
            step(core)
        elif form == "syncall":
            core.follow_signal(step, operation)
        else:
            core.follow_work(step, operation, route_of(form, core.arch, ["vec"], {}))
            core.follow_barrier(step, operation)

    def _meet(self, signal: Tensor, expected: int, stride: int = 1) -> None:
        for peer in self._peers:
            self._notify(on_rank(signal.element(self._me * stride), peer), 1, adds=True)
        for peer in self._peers:
            self._timed(
                "syncall", partial(self._rank.wait_alone, signal=signal.element(peer * stride), expected=expected)
            )

    def _reset(self, signal: Tensor, meetings: int, stride: int = 1) -> None:
        for peer in self._peers:
            self._notify(signal.element(peer * stride), -meetings, adds=True)


def builtin_collective(folder: Path, place: Place) -> Callable[[Machine, EntryArguments], None] | None:
    """Returns the collective of a folder such as `builtin.tensor.allreduce__sum__fp32`, or None for any other."""
    if not folder.name.startswith(_PREFIX):
        return None
    name, *variant = folder.name.removeprefix(_PREFIX).split("__")
    if name.startswith("_") or not hasattr(_Collective, name):
        raise Unsupported(f"the collective {name[:80]}")
    return partial(_run, name, variant, place)


def _run(name: str, variant: Sequence[str], place: Place, machine: Machine, arguments: EntryArguments) -> None:
    # Newer compilers add a tensor of the host, which only keeps the dispatches of one rank in order.
    tensors = [tensor for tensor in arguments.tensors if isinstance(tensor.storage, WindowBuffer)]
    count, _context, *blocks = arguments.scalars
    if count > _MAX_RANKS:
        raise Fault(FaultKind.BROKEN_RULE, f"{name} does nothing on more than {_MAX_RANKS} ranks, got {count}")

    def step(core: Core) -> None:
        if core.id.block == 0:
            getattr(_Collective(core, variant, tensors[-1], count), name)(*tensors)

    kernel = Kernel(name, machine.arch, is_cube=False, steps=[step], places=[place])
    launch = TaskArguments(blocks=blocks[0] if blocks else 1, sync_start=bool(blocks))
    submit(name, {0: kernel}, State(machine, place, []), launch)
