"""`fuzzgen check` on scripts for several devices."""

import textwrap

import pytest

from tests.run.scripts.programs import line_of, needs_pl

pytestmark = needs_pl

SCRIPT = """\
import pypto.language as pl
import pypto.language.distributed as pld
import torch
from pypto import ir
from pypto.ir.distributed_compiled_program import DistributedConfig

@pl.program
class Program:
    @pl.function(type=pl.FunctionType.InCore)
    def kernel(self, {parameters}) -> pl.Tensor[[1, 64], pl.FP32]:
        me = pld.rank(pld.get_comm_ctx(board))
        own = pl.load(x, [0, 0], [1, 64])
        board = pl.store(own, [0, 0], board)
{exchange}
        return pl.store(total, [0, 0], y)

    @pl.function(type=pl.FunctionType.Orchestration)
    def chip(self, {parameters}) -> pl.Tensor[[1, 64], pl.FP32]:
        return self.kernel(x, y, board, flags)

    @pl.function(level=pl.Level.HOST, role=pl.Role.Orchestrator)
    def host(self, x: pl.Tensor[[2, 1, 64], pl.FP32], y: pl.Out[pl.Tensor[[2, 1, 64], pl.FP32]]):
        board_memory = pld.alloc_window_buffer([1, 64], dtype=pl.FP32)
        flag_memory = pld.alloc_window_buffer([2, 1], dtype=pl.INT32)
        for rank in pl.range(pld.world_size()):
            board = pld.window(board_memory, [1, 64], dtype=pl.FP32)
            flags = pld.window(flag_memory, [2, 1], dtype=pl.INT32)
            self.chip(x[rank], y[rank], board, flags, device=rank)

x, y = torch.randn(2, 1, 64).share_memory_(), torch.zeros(2, 1, 64).share_memory_()
compiled = ir.compile(Program, platform="a2a3", distributed_config=DistributedConfig(device_ids=[0, 1]))
{launch}
"""
PARAMETERS = (
    "x: pl.Tensor[[1, 64], pl.FP32], y: pl.Out[pl.Tensor[[1, 64], pl.FP32]], "
    "board: pl.InOut[pld.DistributedTensor[[1, 64], pl.FP32]], flags: pl.InOut[pld.DistributedTensor[[2, 1], pl.INT32]]"
)
BARRIER = "flags = pld.tensor.barrier(flags)\n"
ADD_THE_OTHER = "total = pl.add(own, pld.tile.remote_load(board, peer=1 - me, offsets=[0, 0], shape=[1, 64]))"
ALL_REDUCE = "board = pld.tensor.allreduce(board, flags, op=pld.ReduceOp.Sum)\ntotal = pl.load(board, [0, 0], [1, 64])"
WAIT = "pld.system.wait(flags, offsets=[0, 0], expected=1, cmp=pld.WaitCmp.Ge)\n"
NOTIFY = "pld.system.notify(flags, peer=1 - me, offsets=[0, 0], value=1, op=pld.NotifyOp.AtomicAdd)\n"
PREPARED = """\
with compiled.prepare(persistent=True) as worker:
    on_devices = worker.alloc_stacked_tensor(x)
    for _ in range(2):
        worker(on_devices, y)
        torch.testing.assert_close(y, x.sum(0).expand(2, 1, 64))"""

ADD_TO_THE_WINDOW = "total = pl.add(own, pl.load(board, [0, 0], [1, 64]))\nboard = pl.store(total, [0, 0], board)"
KEEPING_WINDOWS = """\
with compiled.prepare(persistent=True, reset_persistent_windows=False) as worker:
    for times in (1, 2):
        worker(x, y)
        torch.testing.assert_close(y, x * times)"""
ON_THE_DEVICES = """\
with compiled.prepare() as worker:
    worker(worker.alloc_stacked_tensor(x), worker.alloc_stacked_tensor(y))"""


def script(exchange, launch="compiled(x, y)"):
    return SCRIPT.format(parameters=PARAMETERS, exchange=textwrap.indent(exchange, " " * 8), launch=launch)


def accumulating(launch):
    return script(ADD_TO_THE_WINDOW, launch).replace("        board = pl.store(own, [0, 0], board)\n", "")


@pytest.mark.parametrize("exchange", [BARRIER + ADD_THE_OTHER, NOTIFY + WAIT + ADD_THE_OTHER, ALL_REDUCE])
def test_a_script_without_checks_passes_by_the_meaning_of_its_source(check, exchange):
    status, output = check(script(exchange))
    assert (status, "the meaning of the source" in output) == (0, True), output


@pytest.mark.parametrize("launch", ["compiled(x, y)", ON_THE_DEVICES])
def test_a_result_that_is_not_the_meaning_of_the_source_fails(check, launch):
    miscompile = (
        "for file in compiled.output_dir.rglob('*.pto'):\n"
        "    file.write_text(file.read_text().replace('pto.tadd', 'pto.tsub'))\n"
    )
    status, output = check(script(BARRIER + ADD_THE_OTHER, miscompile + launch))
    assert (status, "The script itself does not notice" in output) == (1, True), output


def test_tensors_that_are_spread_over_the_devices_have_a_meaning(check):
    status, output = check(script(BARRIER + ADD_THE_OTHER, ON_THE_DEVICES))
    assert (status, "the meaning of the source" in output) == (0, True), output


def test_a_scalar_may_come_as_a_tensor(check):
    launch = "compiled(x, y, torch.tensor(0, dtype=torch.int32).share_memory_())"
    text = script(BARRIER + ADD_THE_OTHER, launch).replace("pl.FP32]]):", "pl.FP32]], unused: pl.Scalar[pl.INT32]):")
    status, output = check(text)
    assert (status, "the meaning of the source" in output) == (0, True), output


def test_a_mistake_in_one_op_is_laid_to_the_source(check):
    text = script("total = pl.add(own, pl.load(x, [0, 0], [1, 64], valid_shape=[1, 40]))", ON_THE_DEVICES)
    status, output = check(text)
    assert (status, "at fault: the source" in output) == (1, True), output
    assert f"Line {line_of(text, 'valid_shape')} uses" in output


def test_a_missing_barrier_is_a_race(check):
    status, output = check(script(ADD_THE_OTHER))
    assert "at fault: not known" in output
    assert (status, "mismatch: race" in output, "board_memory of rank" in output) == (1, True, True), output


def test_a_deadlock_names_the_source_lines_of_the_wait_and_of_the_notify(check):
    text = script(WAIT + NOTIFY + ADD_THE_OTHER)
    status, output = check(text)
    assert status == 1
    assert f"model.py:{line_of(text, 'system.wait')}) waits for" in output
    assert f"model.py:{line_of(text, 'system.notify')}) does not get as far" in output


def test_a_prepared_worker_keeps_tensors_and_windows_on_the_devices(check):
    status, output = check(script(NOTIFY + WAIT + ADD_THE_OTHER, PREPARED))
    assert (status, "Launches: 2" in output) == (0, True), output


def test_weak_checks_of_a_shared_output_give_no_verdict(check):
    unchecked = KEEPING_WINDOWS.replace("torch.testing.assert_close(y, x * times)", "assert y.sum() < 999")
    assert check(accumulating(unchecked))[0] == 3


def test_values_that_stay_in_a_window_are_no_miscompile(check):
    status, output = check(accumulating(KEEPING_WINDOWS))
    assert (status, "keep values from an earlier launch" in output) == (0, True), output
