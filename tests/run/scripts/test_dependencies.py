"""Which changes put a captured file out of date. No compiler is needed."""

import py_compile
import sys
from pathlib import Path

import pytest

from fuzzgen.run.isolate import isolated
from fuzzgen.run.scripts.dependencies import are_unchanged, record_reads

MODEL = """\
import pathlib, helper, compiled
here = pathlib.Path(__file__).parent
(here / "sizes.json").read_text()
try:
    open(here / "optional.json")
except OSError:
    pass
(here / "result.txt").write_text("1")
(here / "result.txt").read_text()
"""


@pytest.fixture(params=["beside the source", "in one folder"])
def log(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path / "bytecode") if request.param == "in one folder" else None)
    for name in ("helper.py", "compiled.py", "sizes.json", "unused.py"):
        (tmp_path / name).write_text("1")
    (tmp_path / "model.py").write_text(MODEL)
    py_compile.compile(tmp_path / "compiled.py")

    def run():
        record_reads(tmp_path / "log")
        sys.path.insert(0, str(tmp_path))
        __import__("model")

    isolated(run, 30)
    return tmp_path / "log"


@pytest.mark.parametrize("name", ["model.py", "helper.py", "compiled.py", "sizes.json", "optional.json", "log"])
def test_a_change_to_any_file_that_was_read_counts(log, name):
    assert are_unchanged(log)
    log.with_name(name).write_text("{")
    assert not are_unchanged(log)


def test_a_file_that_was_written_or_not_read_does_not_count(log):
    for name in ("result.txt", "unused.py"):
        log.with_name(name).write_text("2")
    Path.touch(log.with_name("helper.py"))
    assert are_unchanged(log)
