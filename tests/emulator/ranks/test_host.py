"""The order of dispatches, and the collectives that the host dispatches."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzgen.emulator import FaultKind, Unsupported
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.ranks.host import Dispatch
from tests.emulator.cores import raises
from tests.emulator.ranks.programs import DATA as DATA_WINDOW
from tests.emulator.ranks.programs import FENCE, Host, Steps

RANKS = 4
DATA = np.random.default_rng(0).integers(1, 9, (RANKS, RANKS, 8)).astype(np.float32)


def test_order_passes_through_the_dispatches_of_both_ranks(tmp_path):
    host = Host(tmp_path).dispatch(Steps(1).wait()).dispatch(Steps(1).read(0))
    assert host.dispatch(Steps(0).write(0, 5)).dispatch(Steps(0).notify(1)).run()[1, 0] == 5


def test_a_device_runs_one_dispatch_at_a_time(tmp_path):
    host = Host(tmp_path)
    for me in (0, 1):
        host.dispatch(Steps(me).wait()).dispatch(Steps(me).notify(1 - me))
    with raises(FaultKind.ENDLESS_LOOP, "deadlock"):
        host.run()


def test_a_wait_that_needs_no_tensor_overtakes_a_notify_that_does(tmp_path):
    host = Host(tmp_path)
    for me in (0, 1):
        host.dispatch(Steps(me)).dispatch(Steps(me).notify(1 - me)).dispatch(Steps(me).wait())
        waiter = host.dispatches.pop()
        host.dispatches.append(replace(waiter, tensors=[replace(each, direction="no_dep") for each in waiter.tensors]))
    with raises(FaultKind.ENDLESS_LOOP, "deadlock"):
        host.run()


def test_two_ranks_race_for_one_output_unless_the_second_declares_that_it_reads_it(tmp_path):
    def result(folder, copied):
        host = Host(folder)
        for me in (0, 1):
            host.dispatch(Steps(me).write(me, 5 + me, row=me).read(me, row=me), out=0, copied=copied)
        return host.run()

    assert result(tmp_path / "a", "inout")[0, :2].tolist() == [5, 6]
    with raises(FaultKind.RACE, "the end of chip"):
        result(tmp_path / "b", "output")


def collective(folder, variant, *windows, ranks=range(RANKS), timeline=None):
    """Returns what each rank has in the last of `windows` afterwards."""
    host = Host(folder, RANKS)
    shapes = {"data": [RANKS, 8], "more": [RANKS, 8], "signal": [2 * RANKS, RANKS if "ring" in variant else 1]}
    for rank in ranks:
        host.window("data", rank, shapes["data"]).tensor.window().put(DATA[rank])
        tensors = [host.window(name, rank, shapes[name]) for name in (*windows, "signal")]
        host.dispatches.append(Dispatch(variant, folder / f"builtin.tensor.{variant}", rank, tensors, [RANKS, rank]))
    host.run(timeline)
    assert not any(buffer.data.any() for buffer in host.domain.buffers["signal"])
    return np.stack([host.window(windows[-1], rank, [RANKS, 8]).tensor.window().values for rank in ranks])


@pytest.mark.parametrize(
    ("variant", "windows", "expected"),
    [
        ("allreduce__sum__fp32", ["data"], DATA.sum(0)),
        ("allreduce__max__fp32", ["data"], DATA.max(0)),
        ("allreduce__prod__fp32", ["data"], DATA.prod(0)),
        ("allreduce_ring__sum__fp32", ["data"], DATA.sum(0)),
        ("broadcast__root2__fp32", ["data"], DATA[2]),
        ("allgather__fp32", ["data", "more"], DATA[:, 0]),
        ("all_to_all__fp32", ["data", "more"], DATA.swapaxes(0, 1)),
        ("reduce_scatter__sum__fp32", ["data"], np.where(np.eye(RANKS)[..., None], DATA.sum(0), DATA)),
    ],
)
def test_a_collective_gives_its_result_and_clears_its_signal(tmp_path, variant, windows, expected):
    assert (collective(tmp_path, variant, *windows) == expected).all()


def test_a_collective_that_one_rank_does_not_call_is_a_deadlock(tmp_path):
    with raises(FaultKind.ENDLESS_LOOP, "cell 3 of signal of rank 0"):
        collective(tmp_path, "allreduce__sum__fp32", "data", ranks=range(RANKS - 1))


def test_an_unknown_collective_is_unsupported(tmp_path):
    with pytest.raises(Unsupported, match="the collective scan"):
        collective(tmp_path, "scan__fp32", "data")


@pytest.mark.parametrize("copied", ["inout", None])
def test_a_value_that_nothing_wrote_is_followed_to_another_ranks_output(tmp_path, copied):
    sender = Steps(0)
    sender.store(sender.row, DATA_WINDOW)
    sender.add(FENCE)
    host = Host(tmp_path).dispatch(sender.notify(1)).dispatch(Steps(1).wait().read(0), copied=copied)
    with raises(FaultKind.UNWRITTEN, "8 elements of the output out"):
        host.run()


@pytest.mark.parametrize("wait", [Steps.wait, Steps.defer_wait])
def test_ranks_run_side_by_side_until_one_waits_for_the_other(tmp_path, wait):
    def cycles(name, *tasks_of_the_second):
        timeline = Timeline()
        Host(tmp_path / name).dispatch(work(0).notify(1)).dispatch(*tasks_of_the_second).run(timeline)
        return timeline.cycles

    def work(me):
        steps = Steps(me)
        for _ in range(8):
            steps.write(me, 1)
        return steps

    alone = cycles("a", Steps(1))
    assert cycles("b", work(1)) == alone
    assert cycles("c", wait(Steps(1)), work(1)) > 1.8 * alone


def test_a_collective_takes_modelled_time_on_every_rank(tmp_path):
    timeline = Timeline(keep_spans=True)
    collective(tmp_path, "allreduce__sum__fp32", "data", timeline=timeline)
    loads = [span for span in timeline.spans if span.name == "tload"]
    stores = [span for span in timeline.spans if span.name == "tstore"]
    assert sorted(span.seat.rank for span in stores) == list(range(RANKS))
    assert 0 < max(span.end for span in loads) <= min(span.start for span in stores)
