"""The signals between the cores of one task, and the order that they give to what those cores do."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

_Key = TypeVar("_Key")

CUBE = -1
"""The lane of a cube core. The two vector cores of a cluster are lanes 0 and 1."""


class CoreId(NamedTuple):
    block: int
    lane: int


Clock = dict[Any, int]
"""A vector clock. A core's own time goes up by one with each signal that it sends.

A core of the same task goes by its `CoreId`. One that a notify tells of goes by its task and its `CoreId`.
"""
ENDED = object()
"""The key under which a clock has the bits of the tasks that notifies have shown to be over."""


class Blocked(Exception):
    """The instruction waits for another core, and is to be tried again. Its argument says for what."""


@dataclass
class Stamp:
    """What a sender that follows its pipes tells of them. It fills this in after the instruction that sends."""

    block: int = 0
    cycle: int = 0
    """When the signal is sent, in modelled time."""
    ended: dict[tuple[int, str], int] = field(default_factory=dict)
    """How many instructions have ended by then, for each pipe of each lane of its block."""


class _Signal(NamedTuple):
    clock: Clock
    payload: Any
    stamps: Sequence[Stamp]


@dataclass
class _Meeting:
    clock: Clock = field(default_factory=dict)
    arrived: list[CoreId] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)


class Signals:
    """Each core has a queue of signals for each channel. Cores start with nothing ordered between them."""

    def __init__(self) -> None:
        self.events = 0
        """How many signals were sent or taken. Cores that all wait while this stands still are in deadlock."""
        self.stamp = Stamp()
        """It goes with what is sent next."""
        self.taken: list[Stamp] = []
        """The stamps of what was received last."""
        self._clocks: dict[CoreId, Clock] = {}
        self._queues: dict[tuple[CoreId, Hashable], deque[_Signal]] = defaultdict(deque)
        self._meetings: dict[tuple[Hashable, int], _Meeting] = defaultdict(_Meeting)
        self._arrivals: Counter[tuple[Hashable, CoreId]] = Counter()
        self._groups: set[Hashable] = set()

    def clock(self, core: CoreId) -> Clock:
        return self._clocks.setdefault(core, {core: 1})

    def send(self, sender: CoreId, receivers: Iterable[CoreId], channel: Hashable, payload: Any = None) -> None:
        self._deliver(_Signal(self._tick(sender), payload, [self.stamp]), receivers, channel)

    def arrive(
        self, sender: CoreId, group: Hashable, size: int, channel: Hashable, receivers: Sequence[CoreId] = ()
    ) -> None:
        """When `size` cores have arrived, a signal goes to `receivers`, or else back to those cores."""
        key = (group, self._arrivals[group, sender])
        self._arrivals[group, sender] += 1
        self._groups.add(group)
        meeting = self._meetings[key]
        merge(meeting.clock, self._tick(sender))
        meeting.arrived.append(sender)
        meeting.stamps.append(self.stamp)
        if len(meeting.arrived) == size:
            del self._meetings[key]
            self._deliver(_Signal(meeting.clock, None, meeting.stamps), receivers or meeting.arrived, channel)

    def has_met(self, group: Hashable) -> bool:
        return group in self._groups

    def receive(self, receiver: CoreId, channels: Sequence[Hashable], awaited: str) -> list[Any]:
        """Returns the payload of one signal from each channel. Raises `Blocked` unless all have one."""
        queues = [self._queues[receiver, channel] for channel in channels]
        if not all(queues):
            raise Blocked(awaited)
        self.events += 1
        signals = [queue.popleft() for queue in queues]
        for signal in signals:
            merge(self.clock(receiver), signal.clock)
        self.taken = [stamp for signal in signals for stamp in signal.stamps]
        return [signal.payload for signal in signals]

    def payloads_left(self) -> list[Any]:
        """Returns what was sent and never received."""
        return [signal.payload for queue in self._queues.values() for signal in queue if signal.payload is not None]

    def _tick(self, sender: CoreId) -> Clock:
        self.events += 1
        clock = self.clock(sender)
        sent = dict(clock)
        clock[sender] += 1
        return sent

    def _deliver(self, signal: _Signal, receivers: Iterable[CoreId], channel: Hashable) -> None:
        for receiver in receivers:
            self._queues[receiver, channel].append(signal)


def merge(clock: dict[_Key, int], other: dict[_Key, int]) -> None:
    for key, time in other.items():
        if key is ENDED:
            clock[key] = clock.get(key, 0) | time
        elif time > clock.get(key, 0):
            clock[key] = time
