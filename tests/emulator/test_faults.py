"""Each kind of fault is raised where it should be, and the harmless neighbour of each is let through."""

import pickle
from contextlib import contextmanager

import numpy as np
import pytest

from fuzzgen.emulator import Fault, Unsupported, machine
from tests.emulator.snippets import Kernel, counting, run_entry, task, tile_type

X = counting()
CREATE = """uint32_t shape[2] = {8, 8}; TensorCreateInfo c_ci(shape, 2, DataType::FLOAT32);
    TaskOutputTensors made = alloc_tensors(c_ci); const ChipTensor& c = made.get_ref(0);
"""


@contextmanager
def fault(kind, instruction=None):
    with pytest.raises(Fault) as caught:
        yield caught
    assert caught.value.kind == kind
    assert instruction in (None, caught.value.instruction)


@pytest.fixture
def k():
    return Kernel(X, np.zeros_like(X))


@pytest.fixture
def copying(tmp_path, k):
    """A folder whose kernel `k` copies its first tensor to its second."""
    k.store(k.load(0, k.tile(0)), 1)
    k.write(tmp_path)
    return tmp_path


def copy(source, target, direction="output"):
    return task("k", f"add_input({source})", f"add_{direction}({target})")


def test_an_unwritten_value_in_an_output_is_blamed_on_the_line_that_first_read_it(tmp_path, k):
    total = k.op("tadd", [k.load(0, k.tile(0)), k.tile(256)], k.tile(512))
    k.store(k.op("tneg", [total], total), 1)
    with fault("unwritten value", "pto.tadd") as caught:
        k.run(tmp_path)
    error = pickle.loads(pickle.dumps(caught.value))
    line = (tmp_path / error.file).read_text().split("\n")[error.line - 1]
    assert line.startswith("pto.tadd") and line in error.excerpt
    assert str(error).startswith(f"kernels/aiv/k.pto:{error.line}: unwritten value: pto.tadd: ")


def test_an_unwritten_value_that_is_overwritten_is_harmless(tmp_path, k):
    k.store(k.tile(0), 1)
    k.store(k.load(0, k.tile(0)), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(k.tensors[1], X)


def test_an_unwritten_value_may_not_decide_a_branch(tmp_path, k):
    k.add(f"""%x = pto.tgetval ins({k.tile(0)}, %c0 : {tile_type()}, index) outs : f32
        %less = arith.cmpf olt, %x, %x : f32
        scf.if %less {{
        }}""")
    with fault("unwritten value", "pto.tgetval"):
        k.run(tmp_path)


def test_scratch_holds_no_value_afterwards(tmp_path, k):
    scratch = k.load(0, k.tile(256))
    k.op("ttrans", [k.load(0, k.tile(0)), scratch], k.tile(512))
    k.store(scratch, 1)
    with fault("unwritten value", "pto.tstore"):
        k.run(tmp_path)


def test_a_created_tensor_starts_unwritten_unless_it_has_an_initial_value(copying):
    out = np.ones_like(X)
    run_entry(copying, CREATE.replace("Task", "c_ci.set_initial_value(0); Task") + copy("c", "t0"), out)
    assert not out.any()
    with fault("unwritten value", "pto.tload"):
        run_entry(copying, CREATE + copy("c", "t0"), out)


def test_a_load_may_not_leave_its_tensor(tmp_path, k):
    k.load(0, k.tile(0), row="%c1")
    with fault("out of bounds", "pto.partition_view"):
        k.run(tmp_path)


def test_a_kernel_may_not_run_past_the_storage_that_it_was_given(copying):
    with fault("out of bounds", "pto.tload"):
        run_entry(copying, copy("t0", "t1"), X[:7], np.zeros_like(X))


def test_a_source_may_not_be_smaller_than_the_destination(tmp_path, k):
    k.op("tadd", [k.tile(0), k.tile(256, 1, 8)], k.tile(512))
    with fault("out of bounds", "pto.tadd"):
        k.run(tmp_path)


def test_a_tile_may_not_leave_its_memory(tmp_path, k):
    k.load(0, k.tile(192 * 1024 - 32))
    with fault("out of bounds", "pto.tload"):
        k.run(tmp_path)


@pytest.mark.parametrize("address", [224, 256, 512])
def test_an_elementwise_result_may_start_at_or_below_its_source(tmp_path, k, address):
    k.store(k.op("tneg", [k.load(0, k.tile(256))], k.tile(address)), 1)
    k.run(tmp_path)
    np.testing.assert_array_equal(k.tensors[1], -X)


@pytest.mark.parametrize(
    ("name", "sources", "target"),
    [("tneg", [0], 32), ("trecip", [0], 0), ("ttrans", [0, 512], 0), ("ttrans", [0, 512], 512)],
)
def test_a_result_may_not_overwrite_what_is_still_needed(tmp_path, k, name, sources, target):
    k.op(name, [k.tile(address) for address in sources], k.tile(target))
    with fault("overlap", f"pto.{name}"):
        k.run(tmp_path)


@pytest.mark.parametrize("source", [0, 1])
def test_a_remainder_on_a2a3_may_replace_neither_source(tmp_path, k, source):
    operands = [k.tile(0), k.tile(256), k.tile(512)]
    k.op("trem", operands, operands[source])
    with fault("overlap", "pto.trem"):
        k.run(tmp_path)


def integer_remainder(arch, same_sources=False):
    """It stores its divisor afterwards."""
    values = counting(dtype=np.int32)
    k = Kernel(values, np.zeros_like(values), arch=arch)
    dividend, divisor, scratch, result = (k.tile(256 * number, dtype="i32") for number in range(4))
    k.op("trem", [k.load(0, divisor if same_sources else dividend), k.load(0, divisor), scratch], result)
    k.store(divisor, 1)
    return k


def test_an_integer_remainder_on_a2a3_leaves_no_value_in_its_divisor(tmp_path):
    integer_remainder("a5").run(tmp_path)
    with fault("unwritten value", "pto.tstore"):
        integer_remainder("a2a3").run(tmp_path)


def test_an_integer_remainder_on_a2a3_needs_two_sources(tmp_path):
    integer_remainder("a5", same_sources=True).run(tmp_path)
    with fault("overlap", "pto.trem"):
        integer_remainder("a2a3", same_sources=True).run(tmp_path)


def test_an_extract_between_column_major_tiles_builds_on_a2a3_and_copies_nothing(tmp_path, k):
    k.op("textract", [k.tile(0, outer="col"), "%c0", "%c0"], k.tile(256, outer="col"))
    with fault("broken rule", "pto.textract"):
        k.run(tmp_path)


def test_the_middle_dimension_of_a_partition_may_fold_but_not_leave_the_view(tmp_path, k):
    view = "!pto.tensor_view<?x?x?xf32>"
    k.add(f"%w = pto.make_tensor_view %arg0, shape = [%c2, %c3, %c8], strides = [%c24, %c8, %c1] : {view}")
    part = f"sizes = [%c1, %c6, %c8] : {view} -> !pto.partition_tensor_view<1x6x8xf32>"
    k.add(f"%p = pto.partition_view %w, offsets = [%c0, %c0, %c0], {part}")
    k.run(tmp_path)
    k.add(f"%q = pto.partition_view %w, offsets = [%c0, %c1, %c0], {part}")
    with fault("out of bounds"):
        k.run(tmp_path)


def test_an_entry_that_marks_no_output_may_write_any_tensor(copying):
    out = np.zeros_like(X)
    run_entry(copying, copy("t0", "t1"), X.copy(), out, outputs=0)
    np.testing.assert_array_equal(out, X)


def test_a_cast_in_place_may_narrow_but_not_widen(tmp_path, k):
    narrow = k.op("tcvt", [k.tile(0, 8, 16)], k.tile(0, 8, 16, dtype="f16"))
    k.run(tmp_path)
    k.op("tcvt", [narrow], k.tile(0, 8, 16))
    with fault("overlap", "pto.tcvt"):
        k.run(tmp_path)


@pytest.mark.parametrize("body", [copy("t1", "t0"), copy("t0", "t1", "input")])
def test_an_input_of_the_program_or_of_a_task_may_not_be_written(copying, body):
    with fault("write to input", "pto.tstore"):
        run_entry(copying, body, X.copy(), X.copy())


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("scope", "scf.for %i = %c0 to %c1 step %c1 {\n}\n%r = arith.addi %i, %i : index"),
        ("scope", "%r = arith.constant 1 : i32\n%r = arith.constant 1 : i32"),
        ("type", "%r = arith.addi %c1, %a1 : index"),
        ("type", "%r = arith.addf %c1, %c1 : index"),
        ("broken rule", "%r = arith.divsi %c1, %c0 : index"),
        ("endless loop", "scf.for %i = %c0 to %c1 step %c0 {\n}"),
        ("endless loop", "%t = arith.constant 1 : i1\nscf.while : () -> () {\nscf.condition(%t)\n} do {\n}"),
    ],
)
def test_wrong_kernel_lines_are_faults(tmp_path, k, kind, lines):
    k.add(lines)
    with fault(kind):
        k.run(tmp_path)


def test_a_while_that_keeps_counting_is_endless_at_the_limit(tmp_path, k, monkeypatch):
    monkeypatch.setattr(machine, "WHILE_LIMIT", 50)
    k.add("""%r = scf.while (%n = %c1) : (index) -> (index) {
        %more = arith.cmpi sgt, %n, %c0 : index
        scf.condition(%more) %n : index
        } do {
        ^bb0(%m : index):
        %next = arith.addi %m, %c1 : index
        scf.yield %next : index
        }""")
    with fault("endless loop", "scf.while"):
        k.run(tmp_path)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("scope", "{ int64_t i = 0; } int64_t j = i;"),
        ("scope", "int64_t i = 0; int64_t i = 1;"),
        ("type", "int64_t i = t0;"),
        ("type", "t0 = t0;"),
        ("unwritten value", "int64_t i = 0; { int64_t i = i + 1; }"),
        ("out of bounds", "uint32_t at[2] = {8, 0}; float x = get_tensor_data<float>(t0, 2, at);"),
        ("broken rule", "uint32_t shape[1] = {64}; t0.transpose(0, 1).reshape(shape, 1);"),
        ("endless loop", "while (true) { }"),
    ],
)
def test_wrong_orchestration_lines_are_faults(tmp_path, monkeypatch, kind, body):
    monkeypatch.setattr(machine, "WHILE_LIMIT", 50)
    with fault(kind) as caught:
        run_entry(tmp_path, body, X.copy())
    assert (caught.value.file, caught.value.line) == ("orchestration/main.cpp", 2)


def test_a_task_must_pass_what_its_kernel_takes(copying):
    with fault("type"):
        run_entry(copying, task("k", "add_output(t0)"), X.copy())


def test_tiles_of_one_instruction_share_a_type(tmp_path, k):
    k.op("tadd", [k.tile(0), k.tile(256, dtype="i32")], k.tile(512))
    with fault("type", "pto.tadd"):
        k.run(tmp_path)


def test_only_a5_can_order_int32(tmp_path, k):
    x = k.tile(0, 8, 32, dtype="i32")
    k.op("tcmp", [x, x], k.tile(1024, 8, 32, dtype="ui8"), "{cmpMode = #pto<cmp lt>}")
    with fault("broken rule", "pto.tcmp"):
        k.run(tmp_path)
    k.arch = "a5"
    assert k.run(tmp_path).instructions == 1


@pytest.mark.parametrize(
    "body",
    [
        copy("t1", "t2") + copy("t0", "t1", "inout"),
        copy("t0", "t1") + copy("t2", "t1"),
        f"PTO2_SCOPE(PTO2ScopeMode::MANUAL) {{ {copy('t0', 't1') + copy('t1', 't2')} }}",
    ],
    ids=["write after read", "write after write", "manual scope"],
)
def test_tasks_that_conflict_with_no_order_race(copying, body):
    with fault("race"):
        run_entry(copying, body, X, X.copy(), X.copy(), outputs=2)


@pytest.mark.parametrize(
    "body",
    [
        copy("t0", "t1") + copy("t1", "t2"),
        copy("t1", "t2") + copy("t0", "t2", "inout"),
        copy("t0", "t2") + copy("t2", "t1") + copy("t1", "t2"),
        "PTO2TaskId ids[1]; PTO2_SCOPE(PTO2ScopeMode::MANUAL) {"
        + copy("t0", "t1").replace("rt_submit_aiv_task(0, p)", "ids[0] = rt_submit_aiv_task(0, p).task_id()")
        + task("k", "add_input(t1)", "add_output(t2)", "set_dependencies(ids, 1)")
        + "}",
    ],
    ids=["read after write", "inout", "through a third task", "explicit"],
)
def test_ordered_tasks_do_not_race(copying, body):
    out = np.zeros_like(X)
    run_entry(copying, body, X, np.zeros_like(X), out, outputs=2)
    np.testing.assert_array_equal(out, X)


def test_an_unknown_instruction_is_unsupported_and_no_fault(tmp_path, k):
    k.op("tpow", [k.tile(0), k.tile(256)], k.tile(512))
    with pytest.raises(Unsupported, match=r"k\.pto:\d+: unsupported: pto\.tpow"):
        k.run(tmp_path)


def test_an_unknown_attribute_is_not_ignored(tmp_path, k):
    k.op("tmov", [k.tile(0)], k.tile(256), "{reluPreMode = #pto<relu normal_relu>}")
    with pytest.raises(Unsupported, match="reluPreMode"):
        k.run(tmp_path)


def test_a_very_long_run_is_unsupported(tmp_path, k, monkeypatch):
    monkeypatch.setattr(machine, "ITERATION_LIMIT", 50)
    k.add("scf.for %i = %c0 to %c99 step %c1 {\n}")
    with pytest.raises(Unsupported, match="50 loop iterations"):
        k.run(tmp_path)
