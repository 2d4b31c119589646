"""Runs functions as coroutines, each until it ends or has to wait for another."""

from collections.abc import Callable, Iterable
from contextvars import copy_context

from greenlet import getcurrent, greenlet


def take_turns(functions: Iterable[Callable[[], object]]) -> bool:
    """Says whether all have ended. If not, the others wait for each other."""
    coroutines = list(map(greenlet, functions))
    for coroutine in coroutines:
        coroutine.gr_context = copy_context()
    waiting: dict[greenlet, Callable[[], bool]] = dict.fromkeys(coroutines, lambda: True)
    try:
        while ready := [coroutine for coroutine, may_go_on in waiting.items() if may_go_on()]:
            for coroutine in ready:
                waiting[coroutine] = coroutine.switch()
                if coroutine.dead:
                    del waiting[coroutine]
    finally:
        for coroutine in coroutines:
            coroutine.throw()
    return not waiting


def wait_until(condition: Callable[[], bool]) -> None:
    """It is for a function that `take_turns` runs."""
    main = getcurrent().parent
    assert main is not None
    while not condition():
        main.switch(condition)
