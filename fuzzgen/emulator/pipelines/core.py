"""A core that follows its pipes while it runs: it checks the assembler's flags, or models time, or both."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from fuzzgen.emulator.machine import Core, RunningTask, Step
from fuzzgen.emulator.memory import Marks, Storage, Window
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.pipelines.accesses import Access, AccessLog, Issued
from fuzzgen.emulator.pipelines.cycles import cycles_of
from fuzzgen.emulator.pipelines.flags import Flag, Flags
from fuzzgen.emulator.pipelines.routes import ALL, SCALAR, Pipe, Route, route_of
from fuzzgen.emulator.pipelines.timeline import Seat, Span
from fuzzgen.emulator.pipelines.timing import PipeTimes
from fuzzgen.emulator.pto.builder import Kernel, Operation
from fuzzgen.emulator.signals import CUBE, CoreId, Stamp
from fuzzgen.emulator.tiles import Shape, Tile, TileType


class PipelinedCore(Core):
    """Without flags in its kernel, an instruction waits for just those that it conflicts with."""

    def __init__(self, running: RunningTask, id: CoreId, kernel: Kernel, seat: Seat | None, start: int) -> None:
        """`seat` is None if the run has no timeline."""
        super().__init__(running, id, kernel.arch, kernel.places, kernel.loops)
        self._kernel, self._seat, self._start = kernel, seat, start
        self._flags = Flags(kernel.arch, id.lane) if kernel.has_flags else None
        self._times = PipeTimes(start) if seat else None
        self._followers: list[Flags | PipeTimes] = [each for each in (self._flags, self._times) if each]
        self._log = AccessLog()
        self._touched: list[tuple[Window, bool]] = []
        self._own_memories: dict[tuple[int, int], Storage] = {}
        if not kernel.followed_steps:
            kernel.followed_steps = _followed(kernel)

    def resume(self, steps: Sequence[Step]) -> bool:
        if not super().resume(self._kernel.followed_steps):
            return False
        if self._flags:
            self._flags.end()
        if self._times and self._seat and self.machine.timeline:
            end = self._times.drained(ALL)
            self.machine.timeline.end_kernel(self.running.task, self._seat, end)
            self._keep_span(None, self._start, end, self._kernel.name)
        return True

    def read(self, window: Window) -> tuple[Array, Marks]:
        self._touched.append((window, False))
        return super().read(window)

    def write(self, window: Window, values: Any, marks: Marks = None) -> None:
        self._touched.append((window, True))
        super().write(window, values, marks)

    def spoil(self, window: Window) -> None:
        self._touched.append((window, True))
        super().spoil(window)

    def tile_with_own_memory(self, type: TileType, valid: Shape, slot: int = 0) -> Tile:
        """The assembler's planner gives a line one address, so the next iteration must wait for this one's readers."""
        storage = self._own_memories.get((self.position, slot))
        if storage is None:
            storage = self._own_memories[self.position, slot] = super().tile_with_own_memory(type, valid).storage
        storage.forget(0, type.size)
        return Tile(type, storage, 0, valid, type)

    def follow_work(self, step: Step, operation: Operation, route: Route) -> None:
        self._touched.clear()
        step(self)
        self._issue_parts(operation, route)

    def follow_flag(self, step: Step, operation: Operation) -> None:
        flag = Flag(operation.attributes["source"], operation.attributes["target"], *self.known(operation.slots))
        for follower in self._followers:
            if operation.form == "set_flag":
                follower.set(flag, self.place)
            else:
                follower.wait(flag)

    def follow_barrier(self, step: Step, operation: Operation) -> None:
        for follower in self._followers:
            follower.barrier(operation.attributes["pipe"])

    def follow_signal(self, step: Step, operation: Operation) -> None:
        """Follow an operation that waits for another core or signals one, and may move a tile too."""
        signals = self.running.signals
        signals.stamp, signals.taken = Stamp(self.id.block), []
        self._touched.clear()
        step(self)
        pipe = self._pipe_of_signal(operation)
        # On a2a3 it is the scalar pipe that waits, and so all that comes later.
        waiting = SCALAR if self.arch == "a2a3" or pipe == ALL else pipe
        for stamp in signals.taken:
            if self._times:
                self._times.hold(waiting, stamp.cycle)
            if self._flags and stamp.block == self.id.block:
                self._flags.learn(waiting, stamp.ended)
        if operation.form == "syncall":
            for follower in self._followers:
                follower.barrier(ALL)
        elif operation.form == "tpush":
            self._issue_parts(operation, Route(pipe))
        elif (operation.form, self.arch) == ("tpop", "a2a3"):
            # It loads only the valid part of the tile from the slot in global memory (a2a3/TPush.hpp:390).
            self._touched = [(self.values[operation.slots[0]].region, True)]
            self._issue_parts(operation, Route(pipe))
        if self._times:
            signals.stamp.cycle = self._times.drained(pipe)
        if self._flags:
            signals.stamp.ended = self._flags.drained(pipe)

    def _pipe_of_signal(self, operation: Operation) -> Pipe:
        is_cube = self.id.lane == CUBE
        if operation.form == "tpush":
            return "FIX" if is_cube else "MTE3"
        if operation.form in ("tpop", "tfree"):
            # On a5 the producer has written the tile into place, and the pipe that reads it waits (a5/TPush.hpp).
            return "MTE2" if self.arch == "a2a3" else "MTE1" if is_cube else "V"
        return operation.attributes.get("pipe", ALL)

    def _issue_parts(self, operation: Operation, route: Route) -> None:
        touched = [each for each in self._touched if each[0].nbytes]
        parts = [(route.pipe, touched)]
        if route.scalar_part == "first read" and (reads := [each for each in touched if not each[1]]):
            touched.remove(reads[0])
            parts.insert(0, (SCALAR, reads[:1]))
        elif route.scalar_part == "last write" and touched:
            parts.append((SCALAR, [touched.pop()]))
        self._order(route.before)
        issued = [self._issue(operation, pipe, windows) for pipe, windows in parts]
        for each in issued:
            self._log.add(each)
        self._order(route.after)

    def _order(self, pairs: Sequence[tuple[Pipe, Pipe]]) -> None:
        for source, target in pairs:
            for follower in self._followers:
                follower.order(source, target)

    def _issue(self, operation: Operation, pipe: Pipe, touched: Sequence[tuple[Window, bool]]) -> Issued:
        accesses = [Access.of(window, writes) for window, writes in touched]
        issued = Issued(pipe, self.place, self.loop_indices(), accesses)
        conflicts = list(self._log.conflicts(issued))
        if self._flags and (race := self._flags.issue(issued, conflicts)):
            self.machine.report(race)
        if self._times:
            tiles = [self.values[slot] for slot in operation.slots]
            cycles = cycles_of(operation.form, pipe, tiles, [window for window, _ in touched])
            after = [] if self._flags else [conflict.earlier.end for conflict in conflicts]
            issued.end = self._times.run(pipe, cycles, after)
            self._keep_span(pipe, issued.end - cycles, issued.end, operation.form)
        return issued

    def _keep_span(self, pipe: Pipe | None, start: int, end: int, name: str) -> None:
        timeline = self.machine.timeline
        if self._seat and timeline and timeline.spans is not None:
            place = self.place if pipe else self.running.place
            timeline.spans.append(Span(self._seat, pipe, start, end, name, place))


def _follower(operation: Operation, arch: str) -> Callable[..., None]:
    match operation.form:
        case "set_flag" | "wait_flag":
            return PipelinedCore.follow_flag
        case "barrier":
            return PipelinedCore.follow_barrier
        case "tpush" | "tpop" | "tfree" | "event" | "syncall":
            return PipelinedCore.follow_signal
    route = route_of(operation.form, arch, operation.memories, operation.attributes)
    return partial(PipelinedCore.follow_work, route=route)


def _followed(kernel: Kernel) -> list[Step]:
    steps = list(kernel.steps)
    for position, operation in kernel.operations.items():
        steps[position] = partial(_follower(operation, kernel.arch), step=steps[position], operation=operation)
    return steps
