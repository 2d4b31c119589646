"""Checks that the flags and barriers of one core order its pipes, with a vector clock for each pipe."""

from collections.abc import Sequence
from typing import NamedTuple

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.instructions.overlap import REPEAT_BYTES
from fuzzgen.emulator.pipelines.accesses import Conflict, Issued
from fuzzgen.emulator.pipelines.routes import ALL, PIPES, SCALAR, Pipe
from fuzzgen.emulator.signals import merge

EVENT_IDS = 8
"""For each pair of pipes."""
# A vector instruction of this many repeats has written its first one before the next instruction reads it
# (PTOAS, InsertSyncAnalysis.cpp, CanPrunePipeVBarrier).
_CHAINED_REPEATS = 16
_LOADS = ("pto.tload", "pto.tpop")

PipeClock = dict[tuple[int, Pipe], int]
"""How many instructions are known to have ended, for each pipe of each lane of one block."""


class Flag(NamedTuple):
    source: Pipe
    target: Pipe
    event: int

    def __str__(self) -> str:
        return f"event {self.event} from {self.source} to {self.target}"


class Flags:
    """A pipe starts its instructions in order, but does not wait for one to end before it starts the next."""

    def __init__(self, arch: str, lane: int) -> None:
        self._arch, self._lane = arch, lane
        self._issued = dict.fromkeys(PIPES, 0)
        self._known: dict[Pipe, PipeClock] = {pipe: {} for pipe in PIPES}
        self._pending: dict[Flag, tuple[PipeClock, Place]] = {}

    def set(self, flag: Flag, place: Place) -> None:
        if not 0 <= flag.event < EVENT_IDS:
            raise Fault(FaultKind.SYNCHRONISATION, f"no such flag: {flag}. The ids go from 0 to {EVENT_IDS - 1}.")
        if flag in self._pending:
            earlier = self._pending[flag][1]
            raise Fault(FaultKind.SYNCHRONISATION, f"a flag is set twice with no wait between: {flag}, at {earlier}")
        self._pending[flag] = self.drained(flag.source), place

    def wait(self, flag: Flag) -> None:
        if flag not in self._pending:
            raise Fault(FaultKind.SYNCHRONISATION, f"deadlock: it waits for a flag that nothing has set: {flag}")
        self.learn(flag.target, self._pending.pop(flag)[0])

    def order(self, source: Pipe, target: Pipe) -> None:
        """Does what a flag does that is set and awaited at once."""
        self.learn(target, self.drained(source))

    def barrier(self, pipe: Pipe) -> None:
        if pipe == ALL:
            self.learn(SCALAR, self.drained(ALL))
        else:
            self._known[pipe][self._lane, pipe] = self._issued[pipe]

    def issue(self, issued: Issued, conflicts: Sequence[Conflict]) -> Fault | None:
        """Number the instruction, and return its race if it has one."""
        self._issued[issued.pipe] += 1
        issued.number = self._issued[issued.pipe]
        known = self._known[issued.pipe]
        for conflict in conflicts:
            earlier = conflict.earlier
            if earlier.number > known.get((self._lane, earlier.pipe), 0) and not self._keeps_order(issued, conflict):
                return _race(issued, conflict)
        return None

    def end(self) -> None:
        """A flag that stays set would let a wait of the next kernel on this core pass too early."""
        for flag, (_, place) in self._pending.items():
            raise Fault(FaultKind.SYNCHRONISATION, f"a flag is still set when the kernel ends: {flag}", place)

    def drained(self, pipe: Pipe) -> PipeClock:
        """What has ended once all that was issued to `pipe` has."""
        clock: PipeClock = {}
        for each in PIPES if pipe == ALL else (pipe,):
            merge(clock, {**self._known[each], (self._lane, each): self._issued[each]})
        return clock

    def learn(self, pipe: Pipe, clock: PipeClock) -> None:
        # While the scalar pipe waits, it issues nothing to the others.
        for learner in PIPES if pipe == SCALAR else (pipe,):
            merge(self._known[learner], clock)

    def _keeps_order(self, later: Issued, conflict: Conflict) -> bool:
        """Says whether the hardware orders these two accesses of one pipe without a barrier."""
        access, earlier, earlier_access = conflict
        if earlier.pipe != later.pipe:
            return False
        if later.pipe == SCALAR or (later.pipe == "V" and self._arch == "a5"):
            return True
        if later.pipe == "V":
            region = earlier_access.region
            is_long = region.end - region.start > (_CHAINED_REPEATS - 1) * REPEAT_BYTES
            return is_long and access.region == region
        # PTOAS, InsertSyncAnalysis.cpp, isTLoadToTLoadWAWExempt
        return all(each.place.instruction.startswith(_LOADS) for each in (earlier, later))


def _race(later: Issued, conflict: Conflict) -> Fault:
    access, earlier, earlier_access = conflict
    verb, earlier_verb = ("writes" if each.writes else "reads" for each in (access, earlier_access))
    if earlier.pipe == later.pipe:
        cause = f"no barrier of {later.pipe} lies between two instructions that use the same bytes"
    elif later.place.instruction.startswith("pto.tpop"):
        cause = f"a pop refills its slot too early: no flag from {earlier.pipe} to {later.pipe} holds it back"
    else:
        cause = f"no flag from {earlier.pipe} to {later.pipe} orders two instructions that use the same bytes"
    lines = [
        cause,
        f"  {earlier_verb} {_side(earlier, earlier_access.region.start, earlier_access.region.end)}",
        f"  {verb} {_side(later, access.region.start, access.region.end)}",
        f"  in {access.storage.name}",
    ]
    return Fault(FaultKind.SYNCHRONISATION, "\n".join(lines), later.place)


def _side(issued: Issued, start: int, end: int) -> str:
    where = ", ".join([str(issued.place), *(f"{name} = {index}" for name, index in issued.loops)])
    return f"bytes {start} to {end}: {issued.place.instruction} on {issued.pipe} at {where}"
