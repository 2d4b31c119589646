"""A second judge of the assembler's flags, which looks at values and not at addresses or clocks.

One pipe runs each instruction as soon as its flags allow, and every other pipe as late as they allow. A device may do
the same, so if the outputs change, a flag is missing. It shares only the table of pipes with the emulator's check.
"""

from collections import deque
from functools import partial
from unittest import mock

from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.pipelines.routes import ALL, PIPES, SCALAR, route_of
from fuzzgen.emulator.signals import CUBE


class LazyCore(Core):
    def __init__(self, eager, running, id, kernel, *_timing):
        super().__init__(running, id, kernel.arch, kernel.places, kernel.loops)
        self._eager, self._set_after = eager, {}
        self._queues, self._issued = {pipe: deque() for pipe in PIPES}, dict.fromkeys(PIPES, 0)
        self._steps = [*kernel.steps, lambda _: self._finish(ALL)]
        for position, operation in kernel.operations.items():
            self._steps[position] = partial(LazyCore._follow, step=kernel.steps[position], operation=operation)

    def resume(self, steps):
        return super().resume(self._steps)

    def _follow(self, step, operation):
        given = operation.attributes
        match operation.form:
            case "set_flag":
                self._set_after[self._flag(operation)] = self._issued[given["source"]]
            case "wait_flag":
                count = self._set_after.pop(self._flag(operation))
                self._issue(given["target"], partial(self._run, given["source"], count))
            case "barrier":
                if given["pipe"] == ALL:
                    self._finish(ALL)
            case "tpush" | "tpop" | "tfree" | "event" | "syncall":
                self._finish(self._pipe_that_signals(operation))
                step(self)
            case _:
                self._work(step, route_of(operation.form, self.arch, operation.memories, given))

    def _flag(self, operation):
        return operation.attributes["source"], operation.attributes["target"], *self.known(operation.slots)

    def _pipe_that_signals(self, operation):
        is_cube = self.id.lane == CUBE
        reader = "MTE2" if self.arch == "a2a3" else "MTE1" if is_cube else "V"
        pipes = {"tpush": "FIX" if is_cube else "MTE3", "tpop": reader, "tfree": reader}
        return pipes.get(operation.form) or operation.attributes.get("pipe", ALL)

    def _work(self, step, route):
        for source, target in route.before:
            self._issue(target, partial(self._run, source, self._issued[source]))
        values = self.values if route.pipe == SCALAR else list(self.values)
        self._issue(route.pipe, partial(self._execute, step, values, self.position))
        if route.scalar_part:
            self._finish(route.pipe)
        for source, target in route.after:
            self._issue(target, partial(self._run, source, self._issued[source]))

    def _execute(self, step, values, position):
        now = self.values, self.position
        self.values, self.position = values, position
        step(self)
        self.values, self.position = now

    def _issue(self, pipe, work):
        self._queues[pipe].append(work)
        self._issued[pipe] += 1
        if pipe in (SCALAR, self._eager):
            self._finish(pipe)

    def _finish(self, pipe):
        for each in PIPES if pipe == ALL else [pipe]:
            self._run(each, self._issued[each])

    def _run(self, pipe, count):
        """Runs the pipe until the first `count` of its instructions are done."""
        queue = self._queues[pipe]
        while self._issued[pipe] - len(queue) < count:
            queue.popleft()()


def lazy_but(eager):
    """Inside this context, the assembler's IR runs on such cores."""
    return mock.patch("fuzzgen.emulator.launch.PipelinedCore", partial(LazyCore, eager))
