import ctypes
import errno
import mmap
import os
import resource
import shutil
import signal
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from fuzzgen.errors import NothingMeasured
from fuzzgen.run.child import Caps
from fuzzgen.run.isolate import Child, isolated
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Failure

GIB = 1 << 30
STOPS = {
    "timeout": lambda: time.sleep(60),
    "death": lambda: ctypes.string_at(0),
    "memory": lambda: bytearray(2 * GIB),
}


def failure_of(function, seconds=30, memory=GIB):
    with pytest.raises(Failure) as raised:
        isolated(function, seconds, memory)
    return raised.value


@pytest.mark.parametrize("stop", STOPS)
@pytest.mark.parametrize("activity", [Activity("SomePass"), Activity("the emulator", is_compiler=False)])
def test_only_the_compilers_stops_are_blamed_on_it(stop, activity):
    def work():
        with doing(activity):
            STOPS[stop]()

    failure = failure_of(work, 0.5 if stop == "timeout" else 30)
    if activity.is_compiler:
        assert (failure.verdict, failure.stage) == ("timeout" if stop == "timeout" else "crash", "SomePass")
    else:
        assert failure.verdict == "inconclusive" and "the emulator" in failure.message


def test_a_kill_from_outside_is_inconclusive():
    assert failure_of(lambda: os.kill(os.getpid(), signal.SIGKILL)).verdict == "inconclusive"


def test_memory_that_runs_out_below_the_cap_is_the_machines():
    assert failure_of(lambda: bytearray(1 << 60), memory=None).verdict == "inconclusive"


def test_a_failure_on_a_full_disk_proves_nothing(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    assert isolated(lambda: 1, 30) == 1
    with pytest.raises(NothingMeasured, match=r"16 MiB is free.*TMPDIR"):
        isolated(STOPS["death"], 30)


def test_a_write_that_finds_no_room_stops_the_run():
    def write():
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    with pytest.raises(NothingMeasured, match="quota"):
        isolated(write, 30)


def test_each_request_gets_its_own_folder_and_memory_cap():
    kept = []

    def handle(size):
        kept.append(mmap.mmap(-1, size))
        return os.getpid(), os.getcwd()  # noqa: PTH109

    with closing(Child(handle, Caps(GIB))) as child:
        processes, folders = zip(*(child.call(GIB // 2, 30) for _ in range(3)), strict=True)
    assert len(set(processes)) == 1 and len(set(folders)) == 3


def test_a_child_that_grows_is_not_used_again(monkeypatch):
    monkeypatch.setattr("fuzzgen.run.isolate._MOST_GROWTH", 20 << 20)
    kept = []
    with closing(Child(lambda size: kept.append(b"x" * size))) as child:
        child.call(1, 30)
        assert child.is_usable
        child.call(40 << 20, 30)
        assert not child.is_usable


def test_with_a_grace_period_a_child_that_hangs_gets_to_clean_up(tmp_path):
    def hang(_):
        try:
            time.sleep(60)
        finally:
            (tmp_path / "reset").write_text(str(resource.getrlimit(resource.RLIMIT_AS)))

    with pytest.raises(Failure, match="no answer"):
        Child(hang, Caps(memory=None, grace=30)).call(None, 1)
    assert (tmp_path / "reset").read_text() == str(resource.getrlimit(resource.RLIMIT_AS))
