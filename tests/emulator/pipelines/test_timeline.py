"""Modelled cycles, over the pipes of a core, the cores of a task and the tasks of a program."""

import json
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import pytest

from fuzzgen.emulator.pipelines.perfetto import trace_of
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import execute
from tests.emulator.cores import mixed, zeros
from tests.emulator.pipelines.kernels import Flagged, rerun, timeline_of
from tests.emulator.pto.test_pipes import Pipe
from tests.emulator.recorded import RECORDINGS, arguments
from tests.emulator.snippets import Kernel, counting, run_entry, task


def busy(timeline, pipe):
    return sum(span.end - span.start for span in timeline.spans if span.pipe == pipe)


def streaming(buffers, flags=False):
    k = Flagged(32, 64)
    for step in range(4):
        tile, row = k.buffer(step % buffers), f"%c{32 * step}"
        for add in (partial(k.load, 0, tile, row), partial(k.op, "texp", [tile], tile), partial(k.store, tile, 1, row)):
            add()
            if flags:
                k.barrier("ALL")
    return k


def test_with_one_buffer_the_pipes_take_turns_and_with_two_they_overlap(tmp_path):
    single, double = timeline_of(tmp_path, streaming(1)), timeline_of(tmp_path, streaming(2))
    work = sum(busy(single, pipe) for pipe in ("MTE2", "V", "MTE3"))
    assert single.cycles == work == sum(busy(double, pipe) for pipe in ("MTE2", "V", "MTE3"))
    assert busy(double, "MTE2") < double.cycles < 0.7 * work


def test_the_assemblers_flags_count_and_not_the_data(tmp_path):
    serial = timeline_of(tmp_path, streaming(1)).cycles
    assert timeline_of(tmp_path, streaming(4, flags=True), assembled=True).cycles == serial


def test_a_line_without_an_address_has_one_buffer_in_all_iterations(tmp_path):
    def cycles(address):
        k = Flagged(32, 64)
        k.add("scf.for %row = %c0 to %c128 step %c32 {")
        k.store(k.load(0, k.tile(address, 32, 64), "%row"), 1, "%row")
        k.add("}")
        return timeline_of(tmp_path, k).cycles

    assert cycles(None) == cycles(0)


def test_a_load_takes_its_bytes_at_the_bandwidth_of_its_path(tmp_path):
    k = Flagged(64, 256)
    k.load(0, k.buffer(0))
    assert timeline_of(tmp_path, k).cycles == pytest.approx(64 * 1024 / (100.9 * 2**30) * 1.85e9, abs=1)


@pytest.mark.parametrize(("blocks", "waves"), [(48, 1), (49, 2), (96, 2), (97, 3)])
def test_blocks_run_side_by_side_as_far_as_there_are_cores(tmp_path, blocks, waves):
    k = Flagged()
    k.load(0, k.buffer(0))
    one = timeline_of(tmp_path, k).cycles
    assert timeline_of(tmp_path, k, blocks=blocks).cycles == waves * one


@pytest.mark.parametrize(("source", "turns"), [("t0", 1), ("t1", 2)])
def test_a_task_starts_when_those_that_it_depends_on_have_ended(tmp_path, source, turns):
    tensors = [counting(), zeros(), zeros()]
    k = Kernel(*tensors[:2])
    k.store(k.load(0, k.tile(0)), 1)
    k.write(tmp_path)
    body = task("k", "add_input(t0)", "add_output(t1)") + task("k", f"add_input({source})", "add_output(t2)")
    run_entry(tmp_path, body, *tensors, outputs=2)
    timeline = rerun(tmp_path, *tensors)
    first = next(span for span in timeline.spans if span.pipe is None)
    assert timeline.cycles == turns * first.end > 0


@pytest.mark.parametrize("arch", ["a2a3", "a5"])
def test_a_vector_core_gets_a_tile_only_after_the_cube_has_pushed_it(tmp_path, arch):
    pipe = Pipe(arch)
    pipe.push()
    popped = pipe.pop()
    pipe.vector.op("tneg", [popped], pipe.vector.tile(4096, 16, 16))
    pipe.free()
    ends = {span.name: span for span in timeline_of(tmp_path, pipe.cube, pipe.vector, lanes=pipe.lanes).spans}
    assert ends["tneg"].start >= ends["tpush"].end > ends["tload"].end


@pytest.mark.parametrize(("pipe", "waits"), [("MTE2", True), ("FIX", False)])
def test_an_event_is_sent_when_its_own_pipe_is_done(tmp_path, pipe, waits):
    cube, vector = mixed(counting(64, 64))
    cube.load(0, cube.tile(0, 64, 64, loc="mat"))
    cube.add(f"pto.sync.set <PIPE_{pipe}>, 5")
    vector.add("pto.sync.wait <PIPE_V>, 5")
    vector.op("texpands", [vector.constant(1.0)], vector.tile(0))
    spans = {span.name: span for span in timeline_of(tmp_path, cube, vector).spans}
    assert (spans["texpands"].start >= spans["tload"].end) == waits


def test_timing_changes_no_value_and_gives_the_same_cycles_each_time():
    plain, timed, timelines = arguments("blocks"), arguments("blocks"), [Timeline(), Timeline(keep_spans=True)]
    execute(RECORDINGS / "blocks", plain)
    for timeline in timelines:
        execute(RECORDINGS / "blocks", timed, timeline=timeline)
    np.testing.assert_array_equal(plain[-1], timed[-1])
    assert timelines[0].cycles == timelines[1].cycles > 0


def test_the_trace_names_cores_and_pipes_and_no_slices_of_a_track_overlap(tmp_path):
    trace = json.loads(json.dumps(trace_of(timeline_of(tmp_path, streaming(2)).spans)))
    names = [event["args"]["name"] for event in trace["traceEvents"] if event["ph"] == "M"]
    assert names == ["cluster 0 AIV0", "kernels", "MTE2", "V", "MTE3"]
    slices = sorted((event["tid"], event["ts"], event["dur"]) for event in trace["traceEvents"] if event["ph"] == "X")
    assert len(slices) == 13
    for _, track in groupby(slices, key=lambda each: each[0]):
        assert all(round(a[1] + a[2], 3) <= b[1] for a, b in pairwise(track))
