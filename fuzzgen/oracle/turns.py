"""Runs functions as coroutines, each until it ends or has to wait for another. One may run coroutines of its own."""

from collections.abc import Callable, Iterable
from contextlib import closing
from contextvars import copy_context

from greenlet import getcurrent, greenlet

Condition = Callable[[], object]


class Turns:
    def __init__(self, functions: Iterable[Callable[[], object]] = ()) -> None:
        self._main = getcurrent()
        self.waiting: dict[greenlet, Condition] = {}
        for function in functions:
            self.start(function)

    def start(self, function: Callable[[], object]) -> None:
        coroutine = greenlet(function, self._main)
        coroutine.gr_context = copy_context()
        self.waiting[coroutine] = lambda: True

    def ready(self) -> list[greenlet]:
        return [coroutine for coroutine, may_go_on in self.waiting.items() if may_go_on()]

    def run(self) -> bool:
        """Says whether all have ended. If not, the others wait."""
        while ready := self.ready():
            for coroutine in ready:
                self.waiting[coroutine] = coroutine.switch()
                if coroutine.dead:
                    del self.waiting[coroutine]
        return not self.waiting

    def close(self) -> None:
        for coroutine in self.waiting:
            coroutine.throw()


def take_turns(functions: Iterable[Callable[[], object]]) -> bool:
    """Says whether all have ended. If not, the others wait for each other."""
    with closing(Turns(functions)) as turns:
        return turns.run()


def wait_until(condition: Condition) -> None:
    """It is for a function that `Turns` runs."""
    main = getcurrent().parent
    assert main is not None
    while not condition():
        main.switch(condition)
