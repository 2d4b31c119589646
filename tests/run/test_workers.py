"""Waiting for workers, and being interrupted while doing so."""

import errno
import multiprocessing
import os
import signal
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fuzzgen.errors import NothingMeasured
from fuzzgen.run.isolate import isolated
from fuzzgen.run.stopping import sigterm_interrupts
from fuzzgen.run.workers import finished_soon, in_order, local_workers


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


def threads_of_a_product():
    np.ones((2, 2)) @ np.ones((2, 2))
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_worker_multiplies_in_one_thread():
    with threadpool_limits(2, user_api="blas"), local_workers(1) as workers:
        assert workers.submit(threads_of_a_product).result() == {1}


def miss_a_signal_and_wait(started):
    stop = signal.getsignal(signal.SIGTERM)
    signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, stop))
    started.touch()
    time.sleep(30)


def test_a_worker_that_misses_its_signal_is_ended_all_the_same(tmp_path):
    started = tmp_path / "started"
    before = set(multiprocessing.active_children())
    with local_workers(1) as workers:
        waiting = workers.submit(miss_a_signal_and_wait, started)
        while not started.exists():
            time.sleep(0.01)
    assert waiting.exception() is not None
    assert set(multiprocessing.active_children()) <= before


def leave_while_a_large_task_is_on_its_way():
    with local_workers(1) as workers:
        workers.submit(time.sleep, 30)
        large = workers.submit(len, bytes(1 << 20))
        while not large.running():
            time.sleep(0.01)
    return large.done()


def test_a_task_that_no_worker_will_read_does_not_block_the_end():
    assert isolated(leave_while_a_large_task_is_on_its_way, 20)


def refuse(error):
    def call(*_):
        raise error

    return call


@pytest.mark.parametrize(
    ("name", "stand_in", "cause"),
    [
        ("os.fork", refuse(BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")), "temporarily"),
        ("threading.Thread.start", refuse(RuntimeError("can't start new thread")), "new thread"),
        ("fuzzgen.run.workers.multiply_in_one_thread", lambda: os._exit(1), "one died at once"),
    ],
)
def test_workers_that_cannot_start_give_the_cause_and_leave_nothing(monkeypatch, tmp_path, name, stand_in, cause):
    before = set(multiprocessing.active_children())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(name, stand_in)
    with pytest.raises(NothingMeasured, match=f"could not start: .*{cause}"):
        list(in_order(abs, range(1000), 2))
    assert set(multiprocessing.active_children()) <= before
    assert list(tmp_path.iterdir()) == []


def lose_a_worker_after_a_task_was_cancelled():
    with local_workers(1) as workers:
        running, *_, cancelled, last = [workers.submit(time.sleep, 30) for _ in range(8)]
        assert cancelled.cancel()
        for worker in multiprocessing.active_children():
            worker.kill()
        return [type(each.exception()).__name__ for each in (running, last)]


def test_a_lost_worker_fails_every_task_though_one_was_cancelled():
    assert isolated(lose_a_worker_after_a_task_was_cancelled, 10) == ["BrokenProcessPool"] * 2
