"""`pytest --fuzz-emulate` on device tests as users write them."""

import re

import pytest

from tests.runner.projects import COMPILER, Project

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
    assert y[4:].all()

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


@pytest.mark.skipif(COMPILER != "pl", reason="needs the pl compiler")
def test_assertions_decide_a_fault_fails_and_unsupported_skips(tmp_path, monkeypatch):
    monkeypatch.delenv("PYPTO_EMIT_PTO_LOC", raising=False)
    project = Project(tmp_path)
    (project.work / "test_device.py").write_text(DEVICE_TESTS)
    output = project.run("pytest test_device.py --fuzz-emulate -v -rs").stdout
    outcomes = re.findall(r"test_device.py::test_\w+_(\w+)\S* ([A-Z]+)", output)
    assert len(outcomes) == 9, output
    assert set(outcomes) == {("passes", "PASSED"), ("fails", "FAILED"), ("xfails", "XFAIL"), ("skips", "SKIPPED")}
    assert "unsupported: timing on a device" in output
    assert re.search(r"race: .*\n.*block 1.*\n.*block 0.*\n  compiled from \S+test_device.py:19\n", output)


@pytest.mark.skipif(COMPILER == "pl", reason="needs the pl compiler to be missing")
def test_without_the_pl_compiler_the_option_is_a_usage_error(tmp_path):
    done = Project(tmp_path).run("pytest --fuzz-emulate")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--fuzz-emulate needs the pl compiler" in done.stdout
