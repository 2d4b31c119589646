"""Counts the lines of a small C library that stands for a compiler."""

import ctypes
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from fuzzgen.errors import NothingMeasured
from fuzzgen.run import gcov
from fuzzgen.run.isolate import isolated
from fuzzgen.run.job import Given, Job
from fuzzgen.targets.registry import TARGETS

pytestmark = pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("gcov")), reason="needs gcc and gcov")

SOURCE = """int start(void) { return 0; }
// A comment.
int compile(int kind) {
  if (kind == 1)
    return 10;
  if (kind == 2)
    return 20;
  return 30;
}
"""


@pytest.fixture
def library(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/pass.c").write_text(SOURCE)
    subprocess.run(
        "gcc --coverage -fPIC -c src/pass.c && gcc --coverage -shared pass.o -o lib.so",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    return tmp_path / "lib.so"


def executed(library, *kinds):
    def count():
        loaded = ctypes.CDLL(str(library))
        loaded.start()

        def code(subject):
            kind = subject.arguments()["kind"]
            loaded.compile(kind) if kind else os.kill(os.getpid(), signal.SIGSEGV)

        target = SimpleNamespace(name=TARGETS["pl"].name, driver=lambda: SimpleNamespace(code=code))
        jobs = [Job("job", "", Given({"kind": kind}), None) for kind in kinds]
        return gcov.executed(SimpleNamespace(target=target), jobs, {("src/pass.c", n) for n in (1, 2, 5, 7)}, 20)

    return {number: has_run for (_, number), has_run in isolated(count, 120).items()}


def test_only_lines_that_a_job_runs_count_even_if_another_job_kills_the_compiler(library):
    assert executed(library, 1, 0, 3) == {5: True, 7: False}
    assert not list(library.parent.glob("*.gcda"))


def test_a_build_is_known_by_its_counters(library, monkeypatch):
    monkeypatch.setattr(gcov, "package_folders", lambda: [library.parent])
    assert gcov.has_counters()
    library.write_bytes(b"no counters")
    assert not gcov.has_counters()


def test_a_build_folder_that_is_gone_is_named(library):
    (library.parent / "pass.gcno").unlink()
    with pytest.raises(NothingMeasured, match=r"pass\.gcno"):
        executed(library, 1)
