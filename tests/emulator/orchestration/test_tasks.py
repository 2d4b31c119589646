"""What the runtime does with a submit: its order, its scopes, its predicate and its limits."""

import json

import numpy as np
import pytest

from fuzzgen.emulator import Fault, run
from fuzzgen.emulator.program import execute
from tests.emulator.cores import raises, zeros
from tests.emulator.snippets import Kernel, counting, run_entry, task

X = counting()
INFO = "uint32_t shape[2] = {8, 8}; TensorCreateInfo c_ci(shape, 2, DataType::FLOAT32);\n"
CREATE = INFO + "TaskOutputTensors made = alloc_tensors(c_ci); const ChipTensor& c = made.get_ref(0);\n"
MANUAL = "PTO2_SCOPE(PTO2ScopeMode::MANUAL)"
ORIGIN = "uint32_t at[2] = {0, 0};\n"


@pytest.fixture
def folder(tmp_path):
    """Its kernel `k` copies its first tensor to its second."""
    k = Kernel(X, X)
    k.store(k.load(0, k.tile(0)), 1)
    k.write(tmp_path)
    return tmp_path


def copy(source, target, *calls, direction="output", result=""):
    text = task("k", f"add_input({source})", f"add_{direction}({target})", *calls)
    return text.replace("rt_submit_aiv_task(0, p)", result.format("rt_submit_aiv_task(0, p)")) if result else text


def dummy(*calls):
    return "{ CoreTaskArgs p; " + "".join(f"p.{call}; " for call in calls) + "rt_submit_dummy_task(p); }\n"


def tasks_of(folder, body):
    tensors = [X.copy(), zeros(), zeros()]
    run_entry(folder, body, *tensors, outputs=2)
    return execute(folder, tensors).tasks


def follows(task, number):
    return bool(task.predecessors >> number & 1)


def test_a_run_tells_its_tasks_and_what_each_follows(folder):
    body = (
        "PTO2TaskId ids[1];"
        + copy("t0", "t1", "set_allow_early_resolve(true)")
        + copy("t1", "t2", "launch_spec.set_block_num(2)", result="ids[0] = {}.task_id()")
        + dummy()
        + dummy("set_dependencies(ids, 1)")
    )
    tasks = tasks_of(folder, body)
    assert [each.kernel for each in tasks] == ["k", "k", None, None]
    assert [[n for n in range(4) if follows(each, n)] for each in tasks] == [[], [0], [], [0, 1]]


@pytest.mark.parametrize("direction", ["output", "no_dep"])
def test_every_use_of_a_tensor_follows_the_task_that_created_it(folder, direction):
    create = INFO + "ChipTensor c = t0;" + copy("t0", "c_ci", result="c = {}.get_ref(0)")
    use = copy("t0", "c", direction=direction)
    assert follows(tasks_of(folder, create + use)[1], 0)
    with raises("race"):
        tasks_of(folder, f"{create} {MANUAL} {{ {use} }}")


def test_a_tensor_with_manual_dep_orders_nothing(folder):
    with raises("race"):
        tasks_of(folder, CREATE.replace("FLOAT32", "FLOAT32, true") + copy("t0", "c") + copy("c", "t1"))


@pytest.mark.parametrize(("view", "ordered"), [("t1", False), ("t1.transpose(0, 1)", True)])
def test_the_runtime_compares_boxes_only_in_a_row_major_layout(folder, view, ordered):
    shape, second = ("4, 8", "4, 0") if ordered else ("8, 4", "0, 4")
    body = f"{ORIGIN} uint32_t shape[2] = {{{shape}}}; uint32_t next[2] = {{{second}}}; ChipTensor v = {view};"
    body += dummy("add_output(v.view(shape, at))") + dummy("add_input(v.view(shape, next))")
    assert follows(tasks_of(folder, body)[1], 0) == ordered


def test_a_read_by_the_orchestration_orders_later_tasks_after_the_writer(folder):
    body = copy("t0", "t1") + dummy() + ORIGIN + "float x = get_tensor_data<float>(t1, 2, at);" + dummy()
    assert [follows(each, 0) for each in tasks_of(folder, body)] == [False, False, True]


def test_an_access_through_a_pointer_finds_its_element_and_waits_for_no_task(folder):
    at = "static_cast<float*>({}.data_as<void>())[{}]".format
    tensors = [X.copy(), zeros(), zeros()]
    run_entry(folder, f"{at('t1', 9)} = {at('t0', 19)};", *tensors, outputs=2)
    assert tensors[1][1, 1] == X[2, 3] == tensors[1].sum()
    with raises("race", "reads: the orchestration"):
        tasks_of(folder, copy("t0", "t1") + f"float x = {at('t1', 0)};")
    with raises("out of bounds", "t0"):
        tasks_of(folder, f"float x = {at('t0', 64)};")


def test_a_write_by_the_orchestration_waits_only_for_readers_that_name_a_writer_or_follow_the_creator(folder):
    write = ORIGIN + "set_tensor_data<float>(t1, 2, at, 5.0f);"
    named_writer = "PTO2TaskId ids[1];" + copy("t0", "t1", result="ids[0] = {}.task_id()")
    tasks_of(folder, named_writer + copy("t1", "t2", "set_dependencies(ids, 1)") + write)
    tasks_of(folder, CREATE + copy("t0", "c") + copy("c", "t2") + write.replace("t1", "c"))
    for writer in ("", named_writer):
        with raises("race", "writes: the orchestration"):
            tasks_of(folder, writer + copy("t1", "t2") + write)


@pytest.mark.parametrize(("before", "tensor"), [(copy("t0", "t1"), "t1"), (CREATE, "c")], ids=["written", "created"])
def test_an_orchestration_on_the_host_can_read_only_what_no_task_gives(folder, before, tensor):
    read = before + ORIGIN + "float x = get_tensor_data<float>(TENSOR, 2, at);"
    (folder / "kernel_config.py").write_text('RUNTIME_CONFIG = {\n\t"runtime": "host_build_graph",\n}\n')
    tasks_of(folder, read.replace("TENSOR", "t0"))
    with raises("broken rule", f"under host_build_graph .* an element of {tensor}"):
        tasks_of(folder, read.replace("TENSOR", tensor))


@pytest.mark.parametrize("use", [copy("kept", "t1"), ORIGIN + "float x = get_tensor_data<float>(kept, 2, at);"])
def test_a_created_tensor_ends_with_its_scope(folder, use):
    start = "ChipTensor kept = t0; PTO2_SCOPE() {" + CREATE + copy("t0", "c") + "kept = c;"
    tasks_of(folder, f"{start} PTO2_SCOPE() {{ {use} }} }}")
    with raises("scope", "c is used after the end of the scope at orchestration/main.cpp:2"):
        tasks_of(folder, f"{start} }} {use}")


def predicated(op, target, producer=""):
    predicate = "CoreTaskPredicate q; q.operand.tensor = &t1; q.operand.ndims = 2; q.operand.indices[0] = 0;"
    predicate += f"q.operand.indices[1] = 1; q.op = PredicateOp::{op}; q.target = {target};"
    return f"PTO2TaskId ids[1]; {producer} {predicate}"


@pytest.mark.parametrize(
    ("op", "targets"),
    [("EQ", [-2]), ("NE", [-3, -1]), ("GT", [-3]), ("GE", [-3, -2]), ("LT", [-1]), ("LE", [-2, -1])],
)
def test_a_task_runs_only_if_its_predicate_holds(folder, op, targets):
    for target in (-3, -2, -1):
        out = zeros()
        body = predicated(op, target) + copy("t0", "t2", "set_predicate(q)")
        run_entry(folder, body, X, np.array([[0, -2]], np.int16), out)
        assert out.any() == (target in targets)


def test_a_predicate_needs_a_dependency_on_its_producer(folder):
    start = predicated("EQ", 0, copy("t0", "t1", result="ids[0] = {}.task_id()"))
    first, second = zeros(), zeros()
    body = start + copy("t0", "t2", "set_predicate(q)", "set_dependencies(ids, 1)")
    run_entry(folder, body, X, first, second, outputs=2)
    assert (first.any(), second.any()) == (True, False)
    with raises("race"):
        tasks_of(folder, start + copy("t0", "t2", "set_predicate(q)"))


def nested(depth):
    return "PTO2_SCOPE() {" * depth + "}" * depth


def reshaped(rank):
    return f"uint32_t shape[{rank}] = {{{'1, ' * (rank - 1)} 64}}; t0.reshape(shape, {rank});"


def blocks(count, *calls):
    return copy("t0", "t1", f"launch_spec.set_block_num({count})", *calls)


SYNC_START = "launch_spec.set_require_sync_start(true)"
IDS = "PTO2TaskId ids[2]; ids[1] = PTO2TaskId::invalid();" + copy("t0", "t1", result="ids[0] = {}.task_id()")
DEPEND = "set_dependencies(ids, 1)"


@pytest.mark.parametrize(
    ("allowed", "refused", "message"),
    [
        (dummy(*["add_input(t0)"] * 32), dummy(*["add_input(t0)"] * 33), "33 tensors"),
        (dummy(*["add_scalar(1)"] * 16), dummy(*["add_scalar(1)"] * 17), "17 scalars"),
        (dummy("add_input(t0)", "add_scalar(1)"), dummy("add_scalar(1)", "add_input(t0)"), "after a scalar"),
        (reshaped(5), reshaped(6), "6 dimensions"),
        (blocks(1), blocks(0), "0 blocks"),
        (dummy("launch_spec.set_block_num(32767)"), blocks(32768), "32768 blocks"),
        (blocks(48, SYNC_START), blocks(49, SYNC_START), "only 48 fit"),
        (IDS + dummy(DEPEND), IDS + dummy("set_dependencies(ids, 2)"), "invalid task id"),
        (IDS + dummy(DEPEND, "set_dependencies(ids, 0)", DEPEND), IDS + dummy(DEPEND, DEPEND), "only once"),
        (f"{MANUAL} {{ {MANUAL} {{ }} }}", f"{MANUAL} {{ PTO2_SCOPE() {{ }} }}", "no auto scope"),
        (nested(63), nested(64), "63 nested"),
        (dummy("add_input(t0)", "dump(t0)"), dummy("add_input(t0)", "dump(t1)"), "t1 is to be dumped"),
        (*[f"{INFO} alloc_tensors({', '.join(['c_ci'] * count)});" for count in (32, 33)], "not 33"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_the_runtime_has_limits(folder, allowed, refused, message):
    tasks_of(folder, allowed)
    with raises("broken rule", message):
        tasks_of(folder, refused)


@pytest.mark.parametrize(("backend", "counts"), [("Ascend910B", [24, 48]), ("Ascend950", [36, 72])])
def test_the_core_counts_are_those_of_the_back_end(folder, backend, counts):
    out = np.zeros((1, 2), np.int32)
    body = ORIGIN + "set_tensor_data<int32_t>(t0, 2, at, rt_available_cluster_count()); at[1] = 1;"
    run_entry(folder, body + "set_tensor_data<int32_t>(t0, 2, at, rt_available_aiv_count());", out)
    meta = folder / "compiled_meta.json"
    meta.write_text(json.dumps({**json.loads(meta.read_text()), "backend_type": backend}))
    run(folder, out)
    assert out[0].tolist() == counts


def test_writable_names_the_plain_tensors_that_may_be_written(folder):
    cache = zeros()
    with raises("write to input"):
        run_entry(folder, copy("t0", "t1"), X, cache, zeros())
    with raises("write to input"):
        run(folder, X.copy(), cache, zeros(), writable=["t0"])
    run(folder, X, cache, zeros(), writable=["t1"])
    np.testing.assert_array_equal(cache, X)
    with pytest.raises(ValueError, match="'cache', but the entry's parameters are t0, t1, t2"):
        run(folder, X, cache, zeros(), writable=["cache"])


def test_keep_going_lists_each_fault_once_and_finishes_the_run(folder):
    small = "uint32_t one[2] = {1, 1}; TensorCreateInfo s_ci(one, 2, DataType::FLOAT32);"
    body = f"for (int64_t i = 0; i < 3; i += 1) {copy('t0', 't2')}" + small + copy("t0", "s_ci") + copy("t0", "t1")
    tensors = [X, zeros(), zeros()]
    with raises("race") as caught:
        run_entry(folder, body, *tensors)
    assert caught.value.later_faults == []
    with raises("race") as caught:
        run(folder, *tensors, keep_going=True)
    assert [fault.kind for fault in caught.value.later_faults] == ["out of bounds", "write to input"]
    np.testing.assert_array_equal(tensors[1], X)


def test_keep_going_tells_where_each_task_got_too_few_arguments(folder):
    tensors = [X.copy(), zeros()]
    with raises("type", "takes 2 tensors"):
        run_entry(folder, task("k", "add_input(t0)") + "\n" + task("k", "add_input(t0)"), *tensors)
    with pytest.raises(Fault) as caught:
        run(folder, *tensors, keep_going=True)
    faults = [caught.value, *caught.value.later_faults]
    assert [fault.file for fault in faults] == ["orchestration/main.cpp"] * 2
