from dataclasses import replace

import pytest

from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.program import validate
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Argument
from fuzzgen.ir.index import Arith, Condition
from fuzzgen.ir.nodes import Apply, Call, If, Load, Loop, Store
from fuzzgen.ir.walk import find, statement_count, use_counts
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.reduce.cases import details, ranks, shapes, tasks
from fuzzgen.triage.reduce.cases.cleanup import cleaned, if_valid, renumbered
from fuzzgen.triage.reduce.cases.shrinker import PASSES
from fuzzgen.triage.reduction import passing_neighbour, reduce_failure
from tests.cases import LOAD, OUT, X, case_of, store
from tests.compilers import DIED, PASS, WRONG, checking, failing_on, has, op, program_with, trigger
from tests.entries import KERNEL, OTHER_OUT, double, entry


def reduce(program, check, other_bugs=()):
    with checking(program, check) as (failing, checker):
        return reduce_failure(failing, checker, other_bugs, 60).program


@pytest.mark.parametrize(
    ("feature", "most"), [("transpose", 4), ("carry_swap", 7), ("if_results", 9), ("call_loop", 5), ("fillpad", 5)]
)
def test_a_case_shrinks_to_little_more_than_its_trigger(feature, most):
    program = program_with(feature)
    reduced = reduce(program, failing_on(**{feature: WRONG})).program
    assert has(reduced, feature)
    assert statement_count(reduced.case) <= most < statement_count(program.case)
    assert len(reduced.case.kernels) == 1


def test_a_kernel_that_never_runs_keeps_its_stores_inside_their_tensors():
    rows = (Arith("*", "i0", 8), 0)
    bands = Loop("i0", 0, 2, 1, (Load("v5", "x0", rows, (8, 32)), Store("v5", "out0", rows)))
    never = If(Condition(">", "s0", 1), (Call("kernel1", ("x0", "out1")),))
    case = entry(double("x0", "out0"), never, tensors=(X, OUT, OTHER_OUT), arguments=(Argument("s0", 0),))
    program = if_valid(replace(case, kernels=(KERNEL, replace(KERNEL, name="kernel1", body=(bands,)))))

    def check(candidate):
        is_never_called = find(candidate.case.main, If) and candidate.case.arguments == case.arguments
        stores = [each for kernel in candidate.case.kernels for each in find(kernel.body, Store)]
        return DIED if is_never_called and any(isinstance(each.offsets[0], Arith) for each in stores) else PASS

    reduced = reduce(program, check).program.case
    called = replace(reduced, arguments=(Argument("s0", 2),))
    assert reduced != program.case and if_valid(called)


def test_a_failure_that_needs_an_unused_value_is_still_reduced():
    chain = (Apply("v1", "exp", ("v0",)), Apply("v2", "abs", ("v1",)), store("v2"))
    program = validate(case_of(LOAD, Apply("v9", "sin", ("v0",)), *chain))

    def check(candidate):
        applied = find(candidate.case.kernels[0].body, Apply)
        unused = {each.name for each in applied} - set(use_counts(candidate.case.kernels[0].body))
        return WRONG if unused else PASS

    assert len(reduce(program, check).program.ops) == 1


def test_options_variants_and_dtypes_go_unless_the_failure_needs_them():
    program = program_with(
        "transpose", "keywords", "l0c_double_buffer", "fp16", {"backend": "a5"}, {"planner": "DSA_RP"}
    )
    case = reduce(program, lambda each: WRONG if has(each, "transpose", {"planner": "DSA_RP"}) else PASS).program.case
    assert (case.variants, case.options, case.backend, case.planner) == ((), (), "a2a3", "DSA_RP")


def test_the_compiler_sees_only_valid_candidates_with_their_own_goldens():
    seen = []

    def check(program):
        seen.append(program)
        return failing_on(for_loop=WRONG)(program)

    reduce(program_with("for_loop", "slice"), check)
    assert len(seen) > 10
    for program in seen:
        fresh = validate(program.case).outputs
        assert all((fresh[name].value == output.value).all() for name, output in program.outputs.items())


def test_a_reduction_does_not_slip_to_another_kind_of_failure():
    def check(program):
        return WRONG if has(program, "transpose", "concat") else DIED if has(program, "concat") else PASS

    reduction = reduce(program_with("transpose", "concat"), check)
    assert reduction.outcome.failure == WRONG.failure
    assert has(reduction.program, "transpose", "concat")


def test_a_reduction_does_not_slip_into_a_known_bug_that_fails_alike():
    def check(program):
        return WRONG if has(program, "for_loop", op("exp")) or has(program, "carry_pass") else PASS

    program = program_with(
        "for_loop", op("exp"), {"tile": {"made_by": "elementwise", "inside": "loop"}}, but=["carry_pass"]
    )
    assert has(reduce(program, check).program, "carry_pass"), "without the guard, this case does slip"
    guarded = reduce(program, check, [trigger("carry_pass")]).program
    assert has(guarded, op("exp"))
    assert not has(guarded, "carry_pass")


def test_a_nearly_identical_program_that_passes_is_kept():
    reduction = reduce(program_with("transpose"), failing_on(transpose=WRONG))
    with checking(reduction.program, failing_on(transpose=WRONG)) as (_, checker):
        neighbour = passing_neighbour(reduction.program, checker)
    assert not has(neighbour, "transpose")
    assert statement_count(neighbour.case) >= statement_count(reduction.program.case) - 1


@pytest.mark.parametrize("target", TARGETS)
def test_every_pass_copes_with_every_kind_of_case(target):
    config, valid = load_config("all"), set()
    for number in range(25):
        program = generate(*config.place(number), TARGETS[target])
        assert if_valid(renumbered(cleaned(program.case)))
        for each in PASSES:
            if any([if_valid(cleaned(case)) for case in list(each(program))[:3]]):  # noqa: C419
                valid.add(each)
    for_rare_cases = {shapes.whole_tiles, details.plain_accumulators}
    assert (
        valid >= {each for each in PASSES if each.__module__ not in (tasks.__name__, ranks.__name__)} - for_rare_cases
    )


def test_a_sum_that_a_condition_starts_becomes_one_product():
    program = program_with("empty_accumulator", op("matmul_init"))
    simpler = filter(None, (if_valid(cleaned(case)) for case in details.plain_accumulators(program)))
    assert any("matmul" in each.ops and "matmul_init" not in each.ops for each in simpler)


@pytest.mark.parametrize(
    "feature",
    [name for name, each in FEATURES.items() if each.group in (Group.TASKS, Group.ORCHESTRATION)],
)
def test_a_feature_of_the_entry_goes_if_the_failure_does_not_need_it(feature):
    reduced = reduce(program_with(feature), lambda program: WRONG).program
    assert feature not in reduced.features
    assert statement_count(reduced.case) <= 4
