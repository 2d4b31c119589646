"""The order that a source gives its tasks, by the rules of docs/internals/emulator.md."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fuzzgen.targets.pl.auditing.flaws import short
from fuzzgen.targets.pl.interpreter.values import Array


@dataclass
class Task:
    name: str = ""
    line: str = ""
    is_manual: bool = False
    iterations: Mapping[int, int] = field(default_factory=dict)
    """The index of each `pl.parallel` loop around it, by the number of that loop's run."""
    id_name: str = ""
    """The variable that holds its id, if its statement names one."""
    deps: set[int] = field(default_factory=set)
    untracked: set[int] = field(default_factory=set)
    """The tensors for which it asks for no dependency."""
    arguments: dict[tuple[int, object], tuple[Array, bool]] = field(default_factory=dict)
    """The views that it uses, and whether it writes to each. A key is a tensor and a place in it."""

    def __str__(self) -> str:
        return f"the task `{self.name}` of {short(self.line)}" if self.name else f"the task of {short(self.line)}"

    def runs_beside(self, other: "Task") -> bool:
        """The source has promised that the iterations of a `pl.parallel` loop are independent."""
        return any(other.iterations.get(loop, index) != index for loop, index in self.iterations.items())


def ancestors_of(tasks: Sequence[Task]) -> list[int]:
    """Returns a bit set for each task, of those that it waits for. Task 0 is the orchestration function."""
    ancestors = [0]
    writers: dict[int, dict[object, tuple[Array, int]]] = defaultdict(dict)
    for number, task in enumerate(tasks[1:], 1):
        tracked = {} if task.is_manual else {k: v for k, v in task.arguments.items() if k[0] not in task.untracked}
        direct = _union(1 << each for each in task.deps)
        for (tensor, _), (view, _) in tracked.items():
            direct |= _union(bits for other, bits in writers[tensor].values() if np.may_share_memory(view, other))
        known = 0
        while rest := direct & ~known:
            latest = rest.bit_length() - 1
            known |= 1 << latest | ancestors[latest]
        ancestors.append(known)
        for (tensor, place), (view, writes) in tracked.items():
            if writes:
                writers[tensor][place] = view, writers[tensor].get(place, (view, 0))[1] | 1 << number
    return ancestors


def _union(sets: Iterable[int]) -> int:
    union = 0
    for bits in sets:
        union |= bits
    return union
