"""`pytest --fuzz-emulate` on device tests as users write them."""

import re
from types import SimpleNamespace
from unittest import mock

import pytest

from fuzzgen.run.scripts.emulated_tests import EmulatedTests, emulated_tests
from tests.run.projects import Project
from tests.run.scripts.programs import RUNNING_MAXIMUM, needs_pl, program

PROGRAMS = "".join(
    program(body).replace("Layer", name)
    for name, body in {
        "Miscompiled": RUNNING_MAXIMUM,
        "NoMeaning": "z = pl.add(t, pl.load(x, [pl.tile.get_subblock_idx() * 0, 0], [8, 32]))",
    }.items()
)
DEVICE_TESTS = """
import pypto.language as pl
import pytest
import torch
from pypto import ir
from pypto.runtime import ChipWorker, RunConfig, benchmark

x = torch.arange(256.0).reshape(8, 32)

@pl.jit
def negate(x: pl.Tensor[[8, 32], pl.FP32], y: pl.Out[pl.Tensor[[8, 32], pl.FP32]]):
    with pl.at(level=pl.Level.CORE_GROUP):
        y[0:4, :] = pl.neg(x[0:4, :])
    return y

@pl.jit
def racing(x: pl.Tensor[[8, 32], pl.FP32], y: pl.Out[pl.Tensor[[8, 32], pl.FP32]]):
    for block in pl.spmd(2):
        y[0:4, :] = pl.neg(x[block * 4 : block * 4 + 4, :])
    return y

@pl.program
class Cached:
    @pl.function
    def main(
        self, k: pl.Scalar[pl.FP32], x: pl.Tensor[[8, 32], pl.FP32], cache: pl.Tensor[[8, 32], pl.FP32],
        y: pl.Out[pl.Tensor[[8, 32], pl.FP32]],
    ) -> pl.Tensor[[8, 32], pl.FP32]:
        with pl.at(level=pl.Level.CORE_GROUP):
            cache = pl.assemble(cache, pl.mul(x, k), [0, 0])
        with pl.at(level=pl.Level.CORE_GROUP):
            y = pl.assemble(y, pl.neg(cache), [0, 0])
        return y

@pytest.mark.parametrize("platform", ["a5", "a2a3"])
def test_jit_passes(platform):
    y = torch.zeros(8, 32)
    negate(x, y, config=RunConfig(platform=platform))
    torch.testing.assert_close(y[:4], -x[:4])

def test_compiled_program_with_a_cache_passes():
    torch.testing.assert_close(ir.compile(Cached)(2.0, x, torch.zeros(8, 32)), -2 * x)

def test_device_memory_passes():
    compiled, y = ir.compile(Cached), torch.zeros(8, 32)
    with ChipWorker(RunConfig()) as worker:
        worker.run(compiled, 3.0, worker.alloc_tensor((8, 32), torch.float32, init=x), torch.zeros(8, 32), y)
    torch.testing.assert_close(y, -3 * x)

def test_old_values_of_an_output_fails():
    y = torch.ones(8, 32)
    negate(x, y)
    assert (y[4:] == 1).all()

def test_zeros_in_an_unwritten_part_fails():
    y = torch.zeros(8, 32)
    negate(x, y)
    assert not y[4:].any()

def test_nan_that_marks_an_unwritten_part_fails():
    y = torch.full((8, 32), torch.nan)
    negate(x, y)
    assert not y.isnan().any()

def test_weak_check_of_a_miscompile_fails():
    assert ir.compile(Miscompiled)(x).isfinite().all()

def test_weak_check_without_a_meaning_skips():
    assert ir.compile(NoMeaning)(x).isfinite().all()

@pytest.fixture
def doubled():
    return ir.compile(NoMeaning)(x)

def test_full_check_without_a_meaning_passes(doubled):
    assert torch.equal(doubled, 2 * x)

def test_swallowed_fault_fails():
    with pytest.raises(Exception):
        racing(x, torch.zeros(8, 32))

@pytest.mark.xfail(strict=True)
def test_expected_fault_xfails():
    racing(x, torch.zeros(8, 32))

@pytest.fixture(scope="module")
def times():
    return benchmark(ir.compile(Cached), [])

@pytest.mark.parametrize("use", [1, 2])
def test_timing_skips(times, use):
    raise AssertionError
"""


@needs_pl
def test_assertions_decide_a_fault_fails_and_unsupported_skips(tmp_path, monkeypatch):
    monkeypatch.delenv("PYPTO_EMIT_PTO_LOC", raising=False)
    project = Project(tmp_path)
    (project.work / "test_device.py").write_text(DEVICE_TESTS + PROGRAMS)
    output = project.run("pytest test_device.py --fuzz-emulate -v -rs").stdout
    outcomes = re.findall(r"test_device.py::test_\w+_(\w+)\S* ([A-Z]+)", output)
    assert len(outcomes) == 14, output
    assert set(outcomes) == {("passes", "PASSED"), ("fails", "FAILED"), ("xfails", "XFAIL"), ("skips", "SKIPPED")}
    assert "unsupported: timing on a device" in output
    assert "128 of the 256 elements of y get no value" in output
    assert re.search(r"race: .*\n.*block 1.*\n.*block 0.*\n  compiled from \S*test_device.py:19\n", output)


@needs_pl
@pytest.mark.parametrize(("words", "status"), [("-k timing", 3), ("-k jit -n 1", 0)])
def test_a_run_that_skips_every_device_test_does_not_pass(tmp_path, words, status):
    project = Project(tmp_path)
    (project.work / "test_device.py").write_text(f"{DEVICE_TESTS}\ndef test_jit_timing(): pytest.skip()\n")
    (project.work / "test_timing_on_the_host.py").write_text("def test_it(): pass")
    done = project.run(f"pytest --fuzz-emulate {words}")
    assert (done.returncode, "no test checked a program" in done.stdout) == (status, bool(status)), done.stdout


@pytest.mark.parametrize(
    ("tests", "status"),
    [([("skipped", 1), ("passed", 0)], 3), ([("skipped", 0), ("passed", 1)], 0), ([("passed", 0)], 0)],
)
def test_only_a_test_that_launches_a_program_makes_up_for_the_skipped_ones(tests, status):
    plugin = EmulatedTests(mock.Mock(), [])
    for outcome, launches in tests:
        report = pytest.TestReport("test", ("", 0, ""), {}, outcome, None, "call", fuzzgen_launches=launches)
        plugin.pytest_runtest_logreport(report)
    session = SimpleNamespace(exitstatus=0, config=SimpleNamespace(option=SimpleNamespace(collectonly=False)))
    plugin.pytest_sessionfinish(session)
    assert session.exitstatus == status


def test_without_a_compiler_the_option_is_a_usage_error(monkeypatch):
    monkeypatch.setattr("fuzzgen.run.scripts.emulated_tests.installed", lambda: None)
    with pytest.raises(pytest.UsageError, match="no pypto is installed"):
        emulated_tests()
