"""Goes through the accesses to one tensor, for races and for elements that are not written or not read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fuzzgen.targets.pl.auditing.flaws import Flaw, Kind, short
from fuzzgen.targets.pl.auditing.tasks import Task, ancestors_of
from fuzzgen.targets.pl.interpreter.table import Access
from fuzzgen.targets.pl.interpreter.team import Core
from fuzzgen.targets.pl.interpreter.values import Array

NOBODY = -1
_CACHE_LINE = 64
_WRITES = (Access.WRITE, Access.REPEAT)


class Record(NamedTuple):
    access: Access
    view: Array
    where: Any
    line: str
    core: Core
    phase: tuple[int, int]
    """The numbers of the barriers that have been passed, and of the `split_aiv` regions that have begun."""


@dataclass
class Tensor:
    name: str
    line: str
    data: Array
    undefined_because: str = ""
    """It is empty if the tensor starts with values."""
    records: list[Record] = field(default_factory=list)

    def marks(self, whole: Array, record: Record) -> Array:
        """`whole` has one mark for each element. Returns the marks of the record's view."""
        view, size = record.view, self.data.itemsize
        strides = [stride // size * whole.itemsize for stride in view.strides]
        start = (view.ctypes.data - self.data.ctypes.data) // size * whole.itemsize
        return np.ndarray(view.shape, whole.dtype, whole, start, strides)

    def last_writers(self) -> Array:
        """Returns the position of a record for each element, or `NOBODY`."""
        writers = np.full(self.data.shape, NOBODY, np.int32)
        for number, record in enumerate(self.records):
            if record.access is not Access.READ:
                self.marks(writers, record)[record.where] = number
        return writers


def extent(name: str, mask: Array) -> str:
    """Names the smallest box around the marked elements, such as `y[32:64, :]`."""
    parts, inside = [], 1
    for axis, size in enumerate(mask.shape):
        marked = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        start, stop = marked[0], marked[-1] + 1
        parts.append(":" if stop - start == size else f"{start}:{stop}")
        inside *= stop - start
    box, count = name if inside == mask.size else f"{name}[{', '.join(parts)}]", np.count_nonzero(mask)
    return box if count == inside else f"{count} of the {inside} elements of {box}"


def unread(tensor: Tensor) -> Iterator[Flaw]:
    """It is for an input."""
    missed = np.ones(tensor.data.shape, bool)
    for record in tensor.records:
        tensor.marks(missed, record)[record.where] = False
    if missed.any():
        line = tensor.records[-1].line if tensor.records else tensor.line
        yield Flaw(Kind.UNREAD_INPUT, line, f"Nothing reads {extent(tensor.name, missed)}.")


class Conflicts:
    def __init__(self, tasks: Sequence[Task], writes_back_lines: bool) -> None:
        """With `writes_back_lines`, a scalar store writes its whole cache line, as on a2a3."""
        self._tasks, self._ancestors, self._writes_back_lines = tasks, ancestors_of(tasks), writes_back_lines

    def of(self, tensor: Tensor) -> Iterator[Flaw]:
        if tensor.undefined_because or any(record.access is not Access.READ for record in tensor.records):
            yield from self._with_earlier_writes(tensor)
            yield from self._with_later_writes(tensor)
            if self._writes_back_lines:
                yield from self._in_cache_lines(tensor)

    def _with_earlier_writes(self, tensor: Tensor) -> Iterator[Flaw]:
        writers, is_read = np.full(tensor.data.shape, NOBODY, np.int32), set[int]()
        for number, record in enumerate(tensor.records):
            marks = tensor.marks(writers, record)
            for writer in _distinct(marks[record.where]):
                if writer != NOBODY:
                    earlier = tensor.records[writer]
                    yield from self._race(tensor, earlier, record)
                    if record.access is not Access.WRITE:
                        is_read.add(writer)
                    elif writer not in is_read and earlier.line == record.line:
                        text = f"stores to the same elements of {tensor.name} again, before anything has read them"
                        yield Flaw(Kind.OVERWRITTEN, record.line, f"{short(record.line).capitalize()} {text}.")
                elif tensor.undefined_because and record.access not in _WRITES:
                    text = f"{record.access.value} elements of {tensor.name} that have no value yet"
                    sentence = f"{short(record.line).capitalize()} {text}. {tensor.undefined_because}"
                    yield Flaw(Kind.UNWRITTEN, record.line, sentence)
            if record.access is not Access.READ:
                marks[record.where] = number

    def _with_later_writes(self, tensor: Tensor) -> Iterator[Flaw]:
        writers = np.full(tensor.data.shape, NOBODY, np.int32)
        for number, record in reversed(list(enumerate(tensor.records))):
            marks = tensor.marks(writers, record)
            if record.access is not Access.READ:
                marks[record.where] = number
                continue
            for writer in _distinct(marks[record.where]):
                if writer != NOBODY:
                    yield from self._race(tensor, record, tensor.records[writer])

    def _in_cache_lines(self, tensor: Tensor) -> Iterator[Flaw]:
        last: dict[int, Record] = {}
        for record in tensor.records:
            if record.access in _WRITES and all(isinstance(index, int) for index in record.where):
                offset = record.view.ctypes.data - tensor.data.ctypes.data + np.dot(record.where, record.view.strides)
                earlier, last[offset // _CACHE_LINE] = last.get(offset // _CACHE_LINE), record
                if earlier and self._are_unordered(earlier, record):
                    yield Flaw(
                        Kind.RACE,
                        record.line,
                        f"At {short(record.line)}, several cores write scalars to one {_CACHE_LINE}-byte cache line "
                        f"of {tensor.name}, and each writes back the whole line. Give each core lines of its own, "
                        "or store a tile.",
                    )

    def _are_unordered(self, earlier: Record, later: Record) -> bool:
        one, other = earlier.core, later.core
        if not (one.task and other.task):
            return False
        if one.task != other.task:
            both_write = earlier.access in _WRITES and later.access in _WRITES
            is_parallel = both_write and self._tasks[one.task].runs_beside(self._tasks[other.task])
            return is_parallel or not self._ancestors[other.task] >> one.task & 1
        if one.block != other.block:
            return earlier.phase[0] == later.phase[0]
        return {one.lane, other.lane} == {0, 1} and earlier.phase == later.phase

    def _race(self, tensor: Tensor, earlier: Record, later: Record) -> Iterator[Flaw]:
        is_one_task = earlier.core.task == later.core.task
        is_harmless = earlier.access is later.access is Access.ADD or (is_one_task and later.access is Access.REPEAT)
        if is_harmless or not self._are_unordered(earlier, later):
            return
        first, second = self._tasks[earlier.core.task], self._tasks[later.core.task]
        if not is_one_task:
            sides = str(first), "another run of that task" if first.line == second.line else str(second)
        elif earlier.core.block != later.core.block:
            sides = f"block {earlier.core.block} of {first}", f"block {later.core.block}"
        else:
            sides = f"lane {earlier.core.lane} of {first}", f"lane {later.core.lane}"
        conflict = (
            f"At {short(earlier.line)}, {sides[0]} {_verb(earlier)} elements of {tensor.name}. "
            f"At {short(later.line)}, {sides[1]} {_verb(later)} them."
        )
        if is_one_task or (first.runs_beside(second) and Access.READ not in (earlier.access, later.access)):
            advice = "They run at the same time, so give each its own elements, or add atomically."
            yield Flaw(Kind.RACE, later.line, f"{conflict} {advice}")
            return
        wanted = f"`{first.id_name}`" if first.id_name else "the id of the first"
        why = " A write waits for no earlier read by itself." * (earlier.access is Access.READ and not second.is_manual)
        yield Flaw(
            Kind.RACE, second.line, f"{conflict}{why} A dependency is missing: add {wanted} to the second's deps=."
        )


def _verb(record: Record) -> str:
    return (Access.WRITE if record.access in _WRITES else record.access).value


def _distinct(marks: Array) -> list[int]:
    if not marks.size:
        return []
    return [int(marks.min())] if marks.min() == marks.max() else list(map(int, np.unique(marks)))
