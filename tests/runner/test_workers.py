"""Waiting for workers, and being interrupted while doing so."""

import signal
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from fuzzgen.runner.stopping import sigterm_interrupts
from fuzzgen.runner.workers import finished_soon


def test_only_the_finished_futures_come_back():
    finished, pending = Future(), Future()
    finished.set_result(None)
    assert finished_soon([finished, pending]) == {finished}
    assert finished_soon([pending]) == set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_future_locked(number):
    future = Future()
    acquire = future._condition.acquire

    def acquire_and_interrupt():
        acquire()
        signal.raise_signal(number)

    future._condition.acquire = acquire_and_interrupt
    with pytest.raises(KeyboardInterrupt), sigterm_interrupts():
        finished_soon([future])
    with ThreadPoolExecutor() as other_thread:
        assert other_thread.submit(acquire, blocking=False).result()
