"""The rewrites keep a program's meaning. Here Python runs the program, on a stand-in for pl that needs no compiler."""

import __future__

import re
from dataclasses import replace
from functools import cache
from itertools import islice
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.features.spelling.rewrites import HELPERS
from fuzzgen.generate.program import check_types, validate
from fuzzgen.generate.rewrites.catalogue import KINDS, applied, drawn, near
from fuzzgen.generate.rewrites.sites import Source
from fuzzgen.generate.rewrites.spellings import RESPELLINGS
from fuzzgen.generate.rewrites.structure import ONE
from fuzzgen.generate.rewrites.value_types import INDEX
from fuzzgen.generate.whole_cases.respelling import features_of_spelling, spellings, with_rewrites
from fuzzgen.ir.case import Rewrite
from fuzzgen.ir.types import Invalid
from fuzzgen.kernel_facts.facts import facts_of
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.reduce.cases.details import undo_rewrites
from tests.cases import with_variants_to_apply

TENSOR, TILE = "pl.Tensor[[32, 16], pl.FP32]", "pl.Tile[[8, 16], pl.FP32]"
PROGRAM = f"""\
PLANNER = 'PYPTO'
OPTIONS = ()

@pl.program
class Program:
    @pl.function(type=pl.FunctionType.InCore)
    def kernel(self, x: {TENSOR}, y: pl.Out[{TENSOR}], n: pl.Scalar[pl.INDEX]) -> {TENSOR}:
        a: {TILE} = pl.tile.load(x, [n, 0], [8, 16])  # 第一块
        b: {TILE} = pl.tile.load(x, [8, 0], [8, 16])
        c: {TILE} = pl.tile.mul(b, 2.0)
        for i in pl.range(4):
            row = i * 8
            t: {TILE} = pl.tile.load(x, [row, 0], [8, 16])
            old: {TILE} = pl.tile.neg(c)
            c: {TILE} = pl.tile.add(c, t)
            if i < 2:
                u: {TILE} = pl.tile.add(t, old)
                a: {TILE} = pl.tile.add(a, u)
            elif i == 3:
                continue
            if i > 3:
                break
            kept = a
            a = b
            b = kept
            p = pl.tile.neg(a)
            q = pl.tile.mul(b, 3.0)
            at = i + 1
            z = pl.tile.load(x, [24 - i, 0], [8, 16])
            w = pl.tile.load(x, [0, 0], [8, 16])
            w = pl.tile.add(w, pl.tile.add(p, q))
            y = pl.tile.store(w, [i * 8, 0], y)
        d = c
        for j in pl.range(2):
            d: {TILE} = pl.tile.add(d, a)
        y = pl.tile.store(d, [24, 0], y)
        return y

    @pl.function(type=pl.FunctionType.Orchestration)
    def main(self, x: {TENSOR}, y: pl.Out[{TENSOR}]) -> {TENSOR}:
        for k in pl.range(2):
            start = k + 3
            y = self.kernel(x, y, start)
        return y
"""
SOURCE = Source(PROGRAM, TARGETS["pl"])
PL_DIALECT = dialect_of("pl")
WITH_THEIR_OWN_TESTS = ("changed_constants", "runtime_subscripts", "in_core_functions", *RESPELLINGS)
WITH_THEIR_OWN_TESTS += ("nested_subscripts", "listed_tasks", "bare_annotations")


def store(tile, offsets, tensor):
    tensor[offsets[0] : offsets[0] + 8, offsets[1] :] = tile
    return tensor


@cache
def result_of(text):
    tile = SimpleNamespace(add=np.add, mul=np.multiply, neg=np.negative, store=store)
    tile.load = lambda x, at, shape: x[at[0] : at[0] + shape[0], at[1] : at[1] + shape[1]]
    tile.full = lambda shape, dtype, value: np.full(shape, value)
    pl = SimpleNamespace(tile=tile, min=min, max=max, range=range, unroll=range, program=lambda each: each)
    pl.pipeline, pl.function = lambda *bounds, stage: range(*bounds), lambda type: lambda each: each
    pl.INDEX = pl.INT32 = pl.INT64 = pl.UINT32 = int
    pl.FP32, pl.cast = float, lambda value, target_type: target_type(value)
    pl.system = SimpleNamespace(bar_all=int, fence=int, cacheinvalid=int)
    pl.dump_tag, pl.transpose, pl.tensor = id, np.swapaxes, SimpleNamespace(view=np.reshape)
    pl.FunctionType = SimpleNamespace(InCore=0, Orchestration=1, Inline=2)
    names = {"pl": pl, ONE: 1}
    exec(compile(text, "program", "exec", __future__.annotations.compiler_flag), names)
    return names["Program"]().main(np.arange(512.0).reshape(32, 16) ** 2, np.zeros((32, 16))).tolist()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in WITH_THEIR_OWN_TESTS])
def test_a_rewrite_changes_the_text_and_not_the_result_wherever_it_applies(kind):
    texts = [each.text for each in near(SOURCE, 1, [kind])]
    assert texts
    for text in texts:
        assert result_of(text) == result_of(PROGRAM), text


def test_no_tile_that_a_loop_or_a_branch_hands_on_gets_a_declared_allocation():
    texts = [each.text for each in near(SOURCE, 1, ["declared_allocations"])]
    assert {re.search(r"(\w+): pl.Tile\S+ \S+ \S+ pl.MemRef", text)[1] for text in texts} == {"t", "old", "u"}


TASKS = f"""\
@pl.jit
def main(x: {TENSOR}, y: pl.Out[pl.Tensor[[M, 16], pl.FP32]]):
    tasks = pl.array.create(2, pl.TASK_ID)
    first = tasks[0]
    with pl.at(level=pl.Level.CORE_GROUP, deps=[first]):
        a = pl.add(x, x)
        y[0:8, 0:16] = a[0:8, 0:16]
    with pl.at(level=pl.Level.CORE_GROUP, deps=[tasks]):
        y[8:16, 0:16] = x[0:8, 0:16]
"""


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("nested_subscripts", r"TASK_ID\)\n    with .*deps=\[tasks\[0\]\]"),
        ("nested_subscripts", r"\]\):\n +y\S+ \S+ = pl\.add\(x, x\)\[0:8, 0:16\]"),
        ("listed_tasks", r"deps=\[tasks\[0\], tasks\[1\]\]"),
        ("listed_tasks", r"deps=\[tasks\[(\w+)\] for \1 in range\(2\)\]"),
        ("bare_annotations", r"main\(x: pl\.Tensor, y: pl\.Out\[pl\.Tensor\[\[M"),
    ],
)
def test_they_reach_the_forms_of_tasks_and_of_jit(kind, form):
    assert any(re.search(form, each.text) for each in near(Source(TASKS, TARGETS["pl"]), 1, [kind], choices=8))


def test_a_deferred_waiter_gets_no_barrier():
    waiter = TASKS.replace("a = pl.add(x, x)", "pld.system.defer_wait(x, [0, 0], 1)")
    assert list(near(Source(TASKS, TARGETS["pl"]), 1, ["barriers"]))
    assert not list(near(Source(waiter, TARGETS["pl"]), 1, ["barriers"]))


def test_the_stand_in_notices_a_name_that_is_reused_too_early():
    assert result_of(re.sub(r"\bold\b", "t", PROGRAM)) != result_of(PROGRAM)


@pytest.mark.parametrize("seed", range(18))
def test_rewrites_compose_and_any_of_them_can_be_undone(seed):
    rewrites = drawn(SOURCE, (), list(KINDS), 6, Random(seed))
    source = applied(SOURCE, rewrites)
    assert len(rewrites) == 6 and applied(SOURCE.again(PROGRAM), rewrites).text == source.text
    del rewrites[seed % 6]
    assert result_of(source.text) == result_of(applied(SOURCE, rewrites).text) == result_of(PROGRAM)


def test_the_rewrites_nearest_to_a_line_come_first_and_keep_comments():
    line = PROGRAM.splitlines().index("            if i < 2:") + 1
    found = list(near(SOURCE, line, ["signed_conditions", "whole_numbers"]))
    assert (found[0].line, found[0].rewrite.kind) == (line, "signed_conditions")
    assert found[-1].rewrite.kind == "whole_numbers" and all("# 第一块" in each.text for each in found)


@pytest.mark.parametrize(
    ("kinds", "form"),
    [
        (["tuple_assignments"], r"a, b = b, a"),
        (["shared_names"], r"for j in .*\n +c: .* = pl.tile.add\(c, a\)"),
        (["signed_conditions", "negative_scalars"], r"(at_\d+) = (i - 2|2 - i).*\n +if .*\1"),
        (["helpers", "helpers"], r"def helper.*\n(        .*\n)*?        .*self\.helper"),
        (["shadowing_helpers"], r"def helper.*\n +i = i \* 8\n +return i"),
        (["rebound_scalars"], r"if n .*:\n +n = "),
    ],
)
def test_they_reach_forms_that_people_write(kinds, form):
    sources = [SOURCE]
    for kind in kinds:
        found = [each for source in sources[:8] for each in islice(near(source, 15, [kind], choices=8), 30)]
        sources = [SOURCE.again(each.text) for each in found]
    assert any(re.search(form, each.text) for each in sources)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("nested_calls", "b = pypto.mul(pypto.view(x, [8], [4]), x)"),
        ("subscripts", "a = x[4:12]"),
        ("runtime_subscripts", "c = x[n * 8:n * 8 + 8]"),
        ("operators", "b = a * x"),
        ("keywords", "b = pypto.mul(a, other=x)"),
    ],
)
def test_a_syntax_variant_can_change_one_statement_of_a_hand_written_program(kind, line):
    body = ["a = pypto.view(x, [8], [4])", "b = pypto.mul(a, x)", "c = pypto.view(x, [8], [n * 8])", "return b, c"]
    text = "\n    ".join(["def kernel(x, n):", *body])
    assert f"    {line}\n" in next(near(Source(text, TARGETS["cann"]), 3, [kind])).text


@pytest.mark.parametrize(("kind", "is_rewritten"), [("Tensor", True), ("Tile", False)])
def test_a_tile_gets_no_subscript_that_starts_at_run_time(kind, is_rewritten):
    header = f"@pl.jit.inline\ndef helper(x: pl.{kind}[[8, 16], pl.FP32], n: pl.Scalar[pl.INDEX]):"
    text = f"{header}\n    y = pl.slice(x, [8, 8], [0, n])\n    return y\n"
    assert bool(list(near(SOURCE.again(text), 1, ["runtime_subscripts"]))) == is_rewritten


def test_a_scope_becomes_an_in_core_function_that_declares_what_it_writes():
    scope = "with pl.at(level=pl.Level.CORE_GROUP):\n        y = pl.assemble(y, pl.neg(x), [0, 0])"
    text = f"@pl.jit\ndef main(x: {TENSOR}, y: pl.Out[{TENSOR}]):\n    {scope}\n    return y\n"
    changed = next(near(SOURCE.again(text), 1, ["in_core_functions"])).text
    assert re.match(
        r"@pl.jit.incore\ndef (helper_\d+)\(x: pl.Tensor.*, y: pl.InOut\[(?s:.*)\n    y = \1\(x, y\)", changed
    )
    assert not list(near(SOURCE.again(text.replace("y = pl.assemble", "pl.assemble")), 1, ["in_core_functions"]))


@pytest.mark.parametrize(
    ("kind", "allowed", "refused"),
    [
        ("nested_arguments", "w = k + 1\n    y = other(w, y)", "w = pl.slice(x, [8, 16], [0, 0])\n    y = other(w, y)"),
        ("helpers", "y = other(x, y)", "z = pl.create_tensor([8, 16], dtype=pl.FP32)\n    return z"),
        ("local_constants", "pl.slice(x, [8, 16], [0, 8])", "pl.slice(x, [8, 16], [0, 8], clamp=True)"),
    ],
)
def test_a_rewrite_does_not_hide_a_shape_that_the_compiler_must_know(kind, allowed, refused):
    head = f"@pl.jit.incore\ndef other(x, y):\n    return y\n@pl.jit\ndef main(x: {TENSOR}, y: {TENSOR}, k: {INDEX}):"
    found = [list(near(SOURCE.again(f"{head}\n    {body}\n"), 6, [kind])) for body in (allowed, refused)]
    assert found[0] and not found[1]


def test_the_functions_of_a_script_that_are_not_kernels_stay_as_they_are():
    assert not list(near(SOURCE.again("def golden(x):\n    y = x * 2.0\n    return y\n"), 2))


@pytest.mark.parametrize("target", TARGETS)
def test_a_spelling_shares_the_evaluation_of_its_case_and_the_reducer_takes_it_back(target):
    plain = validate(with_variants_to_apply(target=target))
    program = with_rewrites(plain, (), Random(1), (), first=["odd_names", "helpers"])
    assert program.outputs is plain.outputs and {"odd_names", "helpers"} <= set(program.features)
    assert bare_text(program) != bare_text(plain)
    assert [len(each.rewrites) for each in undo_rewrites(program)] == [0, 1, 1]


def test_a_spelling_avoids_known_bugs():
    plain, avoid = validate(with_variants_to_apply()), [Trigger.of("pl", ["helpers", "for_loop"])]
    program = with_rewrites(plain, (), Random(1), avoid, first=["odd_names", "helpers"])
    assert [each.kind for each in program.case.rewrites] == ["odd_names"]


def test_a_rewrite_counts_only_for_the_kernel_that_it_is_in():
    case = with_variants_to_apply()
    case = replace(case, kernels=(*case.kernels, replace(case.kernels[0], name="kernel1")))
    for function, found in (("kernel0", [True, False]), ("main", [True, True])):
        rewritten = replace(case, rewrites=(Rewrite("helpers", "v0", function=function),))
        assert [
            HELPERS.recognise(each) for each in facts_of(rewritten, check_types(with_variants_to_apply()), case.kernels)
        ] == found


def test_a_case_can_name_only_the_rewrites_of_its_target():
    assert set(GROUPS["rewrites"]) <= set(KINDS)
    with pytest.raises(Invalid, match="cann has no rewrite 'rebound_scalars'"):
        validate(replace(with_variants_to_apply(target="cann"), rewrites=(Rewrite("rebound_scalars", "v0"),)))


def test_one_evaluation_serves_many_spellings_and_planners_but_none_with_a_known_bug():
    plain, avoid = validate(with_variants_to_apply()), [Trigger.of("pl", [{"planner": "PTOAS"}])]
    programs = list(
        islice(spellings(plain, Entry(name="t", features="all", planner="any"), Random(1), avoid, PL_DIALECT), 10)
    )
    assert len({bare_text(each) for each in programs}) == 10
    assert {each.case.planner for each in programs} == {"PYPTO", "DSA_RP"}
    assert all(features_of_spelling(each, plain) == each.features for each in programs)
    assert any(each.case.variants for each in programs) and any(len(each.case.rewrites) > 2 for each in programs)
    assert all(each.outputs is plain.outputs for each in programs)


def test_the_spellings_end_if_the_entry_allows_no_change():
    assert not list(
        spellings(validate(with_variants_to_apply()), Entry(name="t", planner="PYPTO"), Random(1), (), PL_DIALECT)
    )


def test_a_changed_constant_has_its_right_value_and_names_its_earlier_one():
    plain = validate(with_variants_to_apply(variants=("jit",)))
    text = bare_text(with_rewrites(plain, (), Random(1), (), first=["changed_constants"]))
    name, value, earlier = re.search(r'(K_\d+) = (.*)\nEARLIER = {"\1": (.*)}', text).groups()
    assert value != earlier and f", {name})" in text
