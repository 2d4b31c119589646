"""Each syntax variant changes the text as it says. tests/run shows on a compiler that the meaning stays."""

import re
from dataclasses import replace

import pytest

from fuzzgen.generate.emit.module import program_text
from fuzzgen.generate.program import validate
from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, BlockNumber, Call, Carry, Jump, Load, Loop, Store
from fuzzgen.targets.pl.writing.placement import is_written_in_place
from fuzzgen.targets.registry import TARGETS
from tests.cases import LOAD, OUT, VARIANTS, X, case_of, store, with_variants_to_apply
from tests.entries import KERNEL, SCRATCH, double, entry

SIGNS = {
    "nested_calls": r"\.sub\(\w+, \w+\.abs\(",
    "explicit_yield": r"pl\.yield_\(",
    "nested_yields": r"pl\.yield_\(pl\.add\(c0, 1\.0\)\)",
    "subscripts": r"\w\[0:16, 0:32\]",
    "keywords": r"(rhs|other)=",
    "reused_names": r"\b[uv]_0_0 = ",
    "annotations": r"v2: (pl\.Tile\[\[16, 32\], pl\.FP32\]|pypto\.Tensor) = ",
    "operators": r"v2 - v3",
    "bare_stores": r"(?m)^ +pl\.store\(",
    "tile_scopes": r"with pl\.at\(.*\n +v0 = pl\.load",
    "unreturned_outputs": r"(?m)^ +self\.kernel0\(x0, out0\)\Z",
    "tensor_views": r"x0: pl\.Tensor\[.*pl\.TensorView",
    "jit": r"@pl\.jit",
}


def text_of(target, *variants):
    return program_text(validate(with_variants_to_apply(target=target, variants=variants)))[2]


@pytest.mark.parametrize(
    ("target", "name"),
    [(each.name, name) for each in TARGETS.values() for name in SIGNS if name in each.features],
)
def test_a_variant_shows_only_in_a_case_that_drew_it(target, name):
    assert re.search(SIGNS[name], text_of(target, name))
    assert not re.search(SIGNS[name], text_of(target))


def test_a_tensor_level_kernel_may_return_the_tensor_that_it_makes():
    case = entry(double("x0", "t0"), double("t0", "out0"), tensors=(X, SCRATCH, OUT))
    last = replace(KERNEL, name="kernel1", body=(replace(LOAD, name="v5"), store("v5")))
    kernels = (replace(KERNEL, style="tensors"), last)
    case = replace(case, kernels=kernels, main=(case.main[0], replace(case.main[1], kernel="kernel1")))
    text = program_text(validate(replace(case, variants=("returned_tensors",))))[2]
    assert "v1 = pl.mul(x0, 2.0)" in text
    assert "t0 = self.kernel0(x0)" in text
    assert "t0 = self.kernel0(x0, t0)" in program_text(validate(case))[2]
    # `@pl.jit` could not type the next kernel's parameter.
    assert "t0 = kernel0(x0, t0)" in program_text(validate(replace(case, variants=("jit", "returned_tensors"))))[2]


def test_a_kernel_that_is_not_called_yet_is_no_scope():
    case = case_of(LOAD, store("v0"), variants=("tile_scopes",))
    assert is_written_in_place(case.kernels[0], case)
    assert not is_written_in_place(case.kernels[0], replace(case, main=()))


def test_an_output_that_a_later_kernel_reads_is_returned():
    kept = replace(SCRATCH, role=Role.OUTPUT)
    case = entry(double("x0", "t0"), double("t0", "out0"), tensors=(X, kept, OUT), variants=("unreturned_outputs",))
    assert "t0 = self.kernel0(x0, t0)" in program_text(validate(case))[2]


def test_a_kernel_on_blocks_may_be_a_scope_of_an_entry_without_a_type():
    rows = (Arith("*", "n0", 8), 0)
    case = case_of(BlockNumber("n0", "index"), Load("v0", "x0", rows, (8, 32)), Store("v0", "out0", rows))
    case = replace(case, main=(replace(case.main[0], block_count=2),))

    def text(*variants):
        return program_text(validate(replace(case, variants=variants)))[2]

    assert "for n0 in pl.spmd(2):" in text("block_scopes") and "Orchestration" in text("block_scopes")
    assert "Orchestration" not in text("block_scopes", "untyped_entry")
    # Only a scope makes such an entry the orchestration function.
    assert "Orchestration" in text("untyped_entry")


def test_under_jit_no_function_assembles_a_tensor_of_its_own():
    rows = (Arith("*", "i0", 8), 0)
    bands = Loop("i0", 0, 2, 1, (Load("v0", "x0", rows, (8, 32)), Store("v0", "out0", rows)))
    last = replace(KERNEL, name="kernel1", body=(replace(LOAD, name="v5"), store("v5")))
    case = entry(double("x0", "t0"), Call("kernel1", ("t0", "out0")), tensors=(X, SCRATCH, OUT))
    case = replace(case, kernels=(replace(KERNEL, body=(bands,), style="tensors"), last))
    assert "t0 = self.kernel0(x0)" in program_text(validate(replace(case, variants=("returned_tensors",))))[2]
    assert "t0 = kernel0(x0, t0)" in program_text(validate(replace(case, variants=("jit", "returned_tensors"))))[2]


def test_a_scope_may_use_the_result_of_a_loop_as_a_whole_tensor():
    loop = Loop("i0", 0, 2, 1, (double("x0", "t0"),), (Carry("c0", "t0", "c0", "r0"),))
    result = replace(KERNEL.tensors[0], name="r0")
    body = (replace(LOAD, name="v5", tensor="r0"), Apply("v6", "adds", ("v5",), 1.0), store("v6"))
    scope = replace(KERNEL, name="kernel1", tensors=(result, KERNEL.tensors[1]), body=body, style="scope")
    case = entry(loop, Call("kernel1", ("r0", "out0")), tensors=(X, SCRATCH, OUT), variants=("returned_tensors",))
    assert "v6 = pl.add(c0, 1.0)" in program_text(validate(replace(case, kernels=(KERNEL, scope))))[2]


def test_a_scope_may_have_a_name_and_tensors_to_dump():
    assert 'dumps=[x0], name_hint="stage"' in text_of("pl", "tile_scopes", "task_labels")


@pytest.mark.parametrize(("yielded", "yields"), [("c0", True), ("v0", False)])
def test_a_loop_with_a_jump_yields_only_if_the_jump_needs_no_values(yielded, yields):
    body = (Jump("continue", Condition("<", "i0", 1), (yielded,)), Apply("v1", "neg", ("c0",)))
    loop = Loop("i0", 0, 3, 1, body, (Carry("c0", "v0", "v1", "r0"),))
    text = program_text(validate(case_of(LOAD, loop, store("r0"), variants=("jumps_past_yields",))))[2]
    assert ("pl.yield_(v1)" in text) == yields


def test_every_variant_has_a_test():
    with_their_own_tests = {"returned_tensors", "task_labels", "jumps_past_yields", "block_scopes", "untyped_entry"}
    tested_with_cann = {"open_starts", "open_stops", "synonyms"}
    assert {*SIGNS, *with_their_own_tests, *tested_with_cann} == set(VARIANTS)


def test_a_value_that_is_read_twice_is_not_nested():
    assert "v2 = " in text_of("pl", "nested_calls")


def test_nested_operators_keep_their_order():
    assert "(v2 - pypto.abs(v2)) * " in text_of("cann", "nested_calls", "operators")
