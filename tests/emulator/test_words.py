"""Emitted code with other words: read by its structure, refused as unknown, or read through a table. Never a fault."""

import re
import shutil

import numpy as np
import pytest

from fuzzgen.emulator import Fault, Malformed, Unsupported
from fuzzgen.emulator.arguments import read_signature
from fuzzgen.emulator.program import execute
from fuzzgen.emulator.words import Words
from tests.emulator.cores import launch, mixed, zeros
from tests.emulator.recorded import RECORDINGS, arguments
from tests.emulator.snippets import Kernel, counting, run_entry


def edited(tmp_path, name, *edits):
    folder = shutil.copytree(RECORDINGS / name, tmp_path / name)
    for old, new in edits:
        files = [path for path in folder.rglob("*.*") if path.suffix in (".pto", ".cpp")]
        assert any(re.search(old, path.read_text()) for path in files)
        for path in files:
            path.write_text(re.sub(old, new, path.read_text()))
    return folder


def gives_the_recorded_values(folder, **options):
    expected, got = arguments(folder.name), arguments(folder.name)
    execute(RECORDINGS / folder.name, expected)
    execute(folder, got, **options)
    return all(
        np.asarray(one).tobytes() == np.asarray(other).tobytes() for one, other in zip(expected, got, strict=True)
    )


@pytest.mark.parametrize(
    "edit",
    [
        ("ChipTensor", "simpler::Tensor"),
        ("CoreTaskArgs", "L0TaskArgs"),
        ("ChipTaskArgs", "rt::Arguments"),
        ("TensorCreateInfo", "NewTensor"),
        ("TaskOutputTensors", "Results"),
        ("MixedKernels m", "KernelIds m"),
        ("DataType::", "simpler::DType::"),
        ("PTO2_SCOPE", "RT_SCOPE"),
        ("aicpu_orchestration_entry", "run_orchestration"),
        ("#include <stdio.h>", "#include <algorithm>"),
        ("// External tensors", "(void)orch_args; [[maybe_unused]] constexpr int version = 2;"),
        (r"// Task (\d): (\w+)", r"// kernel \2 (task \1)"),
        (r"// Group (\w+): .*", r"// \1 runs on both units"),
        (r'(target_arch = "\w+")', r'\1, pto.version = "2, or 3"'),
        (r"(kernel_kind<\w+>)", r"\1, pto.entry"),
        (r"(pto.tload .*)", r'\1 {pypto.note = "a, b", debug_name = "x"}'),
        (r"(pto.tload .*)", r"\1 loc(#loc3)"),
        (r"(rows=\d+), (cols=\d+)", r"\2, \1"),
    ],
    ids=lambda edit: edit[1],
)
def test_a_change_that_cannot_touch_a_value_needs_no_table(tmp_path, edit):
    assert gives_the_recorded_values(edited(tmp_path, "blocks", edit))


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("ragged", "pto.tmuls", "pto.tscale"),
        ("ragged", "pto.alloc_tile", "pto.tile"),
        ("ragged", "pto.tile_buf", "pto.buffer"),
        ("ragged", "pto.kernel_kind", "pto.unit"),
        ("ragged", "rmode", "mode"),
        ("ragged", "RINT", "EVEN"),
        ("ragged", "v_row", "valid_rows"),
        ("ragged", "vec", "ub"),
        ("blocks", "cube", "aic"),
        ("blocks", "add_inout", "add_both"),
        ("blocks", "rt_submit_aiv_task", "submit_vector"),
        ("blocks", "get_tensor_data", "element_of"),
        ("blocks", "FLOAT32", "F32"),
        ("blocks", "int32_t", "i32"),
        ("blocks", "view", "block"),
    ],
)
def test_a_new_word_that_may_change_a_value_is_unknown_until_the_table_has_it(tmp_path, name, ours, theirs):
    folder = edited(tmp_path, name, (rf"(?<![\w%]){ours}\b", theirs))
    with pytest.raises((Unsupported, Malformed)):
        execute(folder, arguments(name))
    assert gives_the_recorded_values(folder, words=Words({theirs: ours}))


@pytest.mark.parametrize("edit", [(r"(pto.tmuls .*)", r"\1 {fast = true}"), ("pad=0", "pad=0, fast=1")])
def test_an_unknown_attribute_is_dropped_only_if_it_is_listed(tmp_path, edit):
    folder = edited(tmp_path, "ragged", edit)
    with pytest.raises(Unsupported, match="fast"):
        execute(folder, arguments("ragged"))
    assert gives_the_recorded_values(folder, words=Words(harmless=frozenset({"fast"})))


def test_an_undeclared_name_in_capitals_is_a_fault_only_if_it_is_from_the_program(tmp_path):
    folder = edited(tmp_path, "blocks", ("i < 2", "i < ROWS"))
    with pytest.raises(Fault, match="ROWS is not declared"):
        execute(folder, arguments("blocks"))
    with pytest.raises(Unsupported, match="ROWS"):
        execute(folder, arguments("blocks"), words=Words(is_from_the_program=lambda name: False))


def test_a_variable_that_is_named_like_a_keyword_of_cpp_is_a_fault(tmp_path):
    with pytest.raises(Fault, match="new is a keyword"):
        execute(edited(tmp_path, "blocks", ("int64_t i = ", "int64_t new = ")), arguments("blocks"))


@pytest.mark.parametrize("unknown", [("pto.trowmax", "pto.tnew"), ("add_scalar", "add_number")])
def test_a_fault_in_the_text_is_found_beside_an_unknown_word(tmp_path, unknown):
    folder = edited(tmp_path, "ragged", unknown, (r"tmuls ins\(%t__tmp_v1", "tmuls ins(%nothing"))
    with pytest.raises(Fault, match="%nothing is not defined"):
        execute(folder, arguments("ragged"))


def test_arguments_of_an_unknown_type_need_no_member_to_be_submitted(tmp_path):
    run_entry(tmp_path, "Arguments empty; rt_submit_dummy_task(empty);", counting())
    with pytest.raises(Unsupported, match="the type Number"):
        run_entry(tmp_path, "Number unset; int64_t n = unset + 1;", counting())


def test_a_function_can_stand_for_a_method(tmp_path):
    folder = edited(tmp_path, "blocks", (r"(orch_args.tensor\(\d\)).ref\(\)", r"as_tensor(\1)"))
    assert gives_the_recorded_values(folder, words=Words({"as_tensor": "ref"}))


def test_a_line_with_a_renamed_word_and_an_unknown_one_is_unknown(tmp_path):
    folder = edited(tmp_path, "ragged", ("v_row", "valid_rows"), ("rmode", "rounding"))
    with pytest.raises(Unsupported, match="rounding"):
        execute(folder, arguments("ragged"), words=Words({"valid_rows": "v_row"}))


def test_files_are_found_in_other_folders_and_the_signature_can_be_given(tmp_path):
    folder = edited(tmp_path, "blocks")
    signature = read_signature(folder)
    (folder / "compiled_meta.json").unlink()
    (folder / "kernels").rename(folder / "device")
    (folder / "orchestration").rename(folder / "host")
    assert gives_the_recorded_values(folder, signature=signature)


def test_an_instruction_that_may_have_taken_over_from_a_retired_one_is_no_fault(tmp_path):
    x, out = counting(), np.ones((8, 16), np.float32)
    k = Kernel(x, out)
    k.store(k.op("tfillpad", [k.load(0, k.tile(0))], k.tile(1024, 8, 16, pad=1)), 1)
    with pytest.raises(Fault, match="assembler rule"):
        k.run(tmp_path)
    with pytest.raises(Unsupported, match="tfillpad_expand"):
        execute(tmp_path, [x, out], words=Words(retired=frozenset({"pto.tfillpad_expand"})))
    execute(tmp_path, [x, out], words=Words({"pto.tfillpad": "pto.tfillpad_expand"}))
    assert (out == np.pad(x, ((0, 0), (0, 8)))).all()


@pytest.mark.parametrize(("address", "is_clear"), [(2048, True), (1024, False)])
def test_a_new_scratch_operand_is_checked(tmp_path, address, is_clear):
    x, out = counting(), np.zeros((8, 8), np.float32)
    k = Kernel(x, out)
    k.store(k.op("tneg", [k.load(0, k.tile(0)), k.tile(address)], k.tile(1024)), 1)
    with pytest.raises(Unsupported, match="this form"):
        k.run(tmp_path)
    words = Words(with_scratch=frozenset({"pto.tneg"}))
    if is_clear:
        execute(tmp_path, [x, out], words=words)
        assert (out == -x).all()
    else:
        with pytest.raises(Fault, match="unwritten"):
            execute(tmp_path, [x, out], words=words)


def test_an_older_kernel_asks_for_its_lane_with_an_instruction(tmp_path):
    cube, vector = mixed(zeros())
    vector.add("%asked = pto.get_subblock_idx\n%at = arith.index_cast %asked : i64 to index")
    vector.set(0, vector.index("muli", "%at", "%c32"))
    launch(tmp_path, cube, vector)
    assert np.flatnonzero(vector.tensors[0]).tolist() == [0, 32]
