"""Window buffers, which every rank of a communication domain can reach, and the context that gives their addresses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import DTYPES
from fuzzgen.emulator.tensors import THE_PROGRAM, Tensor, check_size
from fuzzgen.emulator.tiles import round_up

# `CommContext` in the runtime's platform_comm/comm_context.h, counted in words of 8 bytes.
MAX_RANKS = 64
_RANK_AND_COUNT, _WINDOWS_IN = 2, 4
_CONTEXT_WORDS = _WINDOWS_IN + 2 * MAX_RANKS
# PyPTO's comm_layout.h, `kCommBufferAlignmentBytes`.
_ALIGNMENT = 32
# The distance between the windows of two ranks. No offset inside a buffer comes near it.
_SPACING = 1 << 40


class WindowBuffer(Storage):
    """One rank's copy of a buffer. It starts as zeros."""

    def __init__(self, name: str, size: int, position: int, copies: Sequence["WindowBuffer"]) -> None:
        check_size([size])
        super().__init__(name, np.zeros(size, np.uint8), written=True)
        self.position = position
        """The number of its rank within the domain."""
        self.copies = copies
        """The buffer on each rank of the domain."""


class Domain:
    """Some ranks, and the window buffers that each of them has."""

    def __init__(self, ranks: Sequence[int], sizes: Mapping[str, int]) -> None:
        if not 1 <= len(ranks) <= MAX_RANKS:
            raise Fault(FaultKind.BROKEN_RULE, f"a domain has 1 to {MAX_RANKS} ranks, got {len(ranks)}")
        self.ranks = list(ranks)
        self.buffers: dict[str, list[WindowBuffer]] = {name: [] for name in sizes}
        for name, copies in self.buffers.items():
            for position, rank in enumerate(ranks):
                source_name = name.partition("__ssa")[0]
                copies.append(WindowBuffer(f"{source_name} of rank {rank}", sizes[name], position, copies))

    def context(self, position: int) -> Tensor:
        """Returns what a kernel reads to learn its rank, the number of ranks and the address of each window."""
        count = len(self.ranks)
        words = np.zeros(_CONTEXT_WORDS, np.int64)
        words[_RANK_AND_COUNT] = position | count << 32
        for first in (_WINDOWS_IN, _WINDOWS_IN + MAX_RANKS):
            words[first : first + count] = np.arange(1, count + 1) * _SPACING
        storage = Storage("the communication context", words.view(np.uint8), written=True)
        return Tensor(storage, 0, DTYPES["i64"], [_CONTEXT_WORDS], [1], input_of=THE_PROGRAM)


def on_rank(tensor: Tensor, position: int) -> Tensor:
    """Returns the same elements in the window of another rank of the domain."""
    buffer = tensor.storage
    if not isinstance(buffer, WindowBuffer):
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"{buffer.name} is no window buffer, so no other rank can reach it")
    if not 0 <= position < len(buffer.copies):
        detail = f"{buffer.name} is addressed on a peer that is not one of the {len(buffer.copies)} ranks"
        raise Fault(FaultKind.OUT_OF_BOUNDS, detail)
    if position == buffer.position:
        return tensor
    # What a task declares about a tensor says nothing of the other ranks' copies.
    return replace(tensor, storage=buffer.copies[position], input_of="")


def with_padding(view: Tensor) -> Tensor:
    """Extends a single row to a whole block. The compiler pads each buffer so that a collective may load that much."""
    if math.prod(view.shapes[:-1]) != 1 or (view.shapes[-1] > 1 and view.strides[-1] != 1):
        return view
    length = round_up(view.shapes[-1], _ALIGNMENT // view.dtype.itemsize)
    return view.relaid([*view.shapes[:-1], length], [*view.strides[:-1], 1])


def followed(pointer: Tensor) -> Tensor:
    """Returns what a pointer points at. A kernel reaches a peer by adding the distance between their windows."""
    ranks_away = (pointer.start + _SPACING // 2) // _SPACING
    if not ranks_away:
        return pointer
    own = pointer.storage.position if isinstance(pointer.storage, WindowBuffer) else 0
    return on_rank(replace(pointer, start=pointer.start - ranks_away * _SPACING), own + ranks_away)
