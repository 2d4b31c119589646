"""How Ctrl-C, SIGTERM and SIGHUP stop a command: all in the same way, and only where it can save what it has."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LIKE_CTRL_C = (signal.SIGTERM, signal.SIGHUP)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, and so does SIGHUP, which a closed terminal sends.

    What the host program or `nohup` has set is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    free = [number for number in _LIKE_CTRL_C if is_main and signal.getsignal(number) is signal.SIG_DFL]
    for number in free:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in free:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def interrupts_postponed() -> Iterator[None]:
    """These signals take effect when the block ends. Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: arrived.append(number))
        for number in (signal.SIGINT, *_LIKE_CTRL_C)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in arrived:
            signal.raise_signal(each)
