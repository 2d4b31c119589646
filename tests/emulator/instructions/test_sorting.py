"""Sorting, on pairs of a value and an index."""

import numpy as np

from tests.emulator.instructions.running import apply, fault
from tests.emulator.snippets import Kernel

VALUES = (np.arange(128, dtype=np.float32) * 37 % 101).reshape(1, -1)
INDICES = np.arange(128, dtype=np.uint32).reshape(1, -1)


def pairs(values, indices):
    return np.stack([values.view(np.uint32), indices], axis=-1).reshape(1, -1).view(np.float32)


def in_runs_of(length):
    """The pairs, in descending order within each run. Of equal values the smaller index is first."""
    order = np.array([sorted(run, key=lambda index: -VALUES[0, index]) for run in INDICES.reshape(-1, length)])
    return pairs(VALUES[0, order], order)


def test_each_32_values_are_sorted_on_their_own(tmp_path):
    assert apply(tmp_path, "tsort32", VALUES, INDICES, like=in_runs_of(32)).tobytes() == in_runs_of(32).tobytes()


def test_equal_values_go_by_their_indices_and_fp16_is_padded_to_a_word(tmp_path):
    values, like = np.ones((1, 32), np.float16), np.zeros((1, 128), np.float16)
    result = apply(tmp_path, "tsort32", values, INDICES[:, 31::-1].copy(), like=like).view(np.uint32).reshape(32, 2)
    assert result.tolist() == [[0x3C00, index] for index in range(32)]


def test_four_runs_merge_into_one(tmp_path):
    assert apply(tmp_path, "tmrgsort", in_runs_of(32), (64, "i32")).tobytes() == in_runs_of(128).tobytes()
    with fault("broken rule", "no multiple of 64"):
        apply(tmp_path, "tmrgsort", in_runs_of(32), (32, "i32"))


def merge(folder, first, second, taken, exhausted="false"):
    """The values at the start of the merged list."""
    lists = [pairs(np.array(values, np.float32), INDICES[0, :4]) for values in (first, second)]
    out = np.zeros((1, 2 * taken), np.float32)
    k = Kernel(*lists, out)
    ins = [k.load(0, k.tile(0, 1, 8)), k.load(1, k.tile(32, 1, 8)), k.tile(64, 1, 16)]
    result, counts = k.tile(128, 1, 16, out.shape), k.constant("dense<0>", "vector<4xi16>")
    k.add(
        f"pto.tmrgsort ins({', '.join(ins)} {{exhausted = {exhausted}}} : {', '.join(k.types[name] for name in ins)}) "
        f"outs({result}, {counts} : {k.types[result]}, vector<4xi16>)"
    )
    k.store(result, 2)
    k.run(folder)
    return out[0, ::2].tolist()


def test_a_merge_takes_the_larger_head_each_time_and_does_not_sort(tmp_path):
    assert merge(tmp_path, [9, 7, 2, 1], [8, 6, 5, 4], 8) == [9, 8, 7, 6, 5, 4, 2, 1]
    assert merge(tmp_path, [3, 9, 2, 1], [8, 6, 5, 0], 8) == [8, 6, 5, 3, 9, 2, 1, 0]


def test_a_merge_that_stops_with_the_first_list_leaves_the_rest_unwritten(tmp_path):
    assert merge(tmp_path, [9, 7, 2, 1], [8, 6, 5, 4], 6, "true") == [9, 8, 7, 6, 5, 4]
    with fault("unwritten value", "pto.tmrgsort"):
        merge(tmp_path, [9, 7, 2, 1], [8, 6, 5, 4], 7, "true")


def test_one_unwritten_value_spoils_its_whole_run(tmp_path):
    k = Kernel(VALUES, INDICES, np.zeros((1, 128), np.float32))
    k.load(0, k.tile(0, 1, 64, (1, 56)))
    operands = [k.tile(0, 1, 64), k.load(1, k.tile(256, 1, 64, dtype="ui32"))]
    k.store(k.op("tsort32", operands, k.tile(512, 1, 128)), 2)
    with fault("unwritten value", r"64 elements of the output t2, first \[0, 64\]"):
        k.run(tmp_path)
