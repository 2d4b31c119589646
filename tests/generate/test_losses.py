import pytest

from fuzzgen.doctor.samples import uses_of
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.losses import lacking_in, loss_report, losses_of
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.targets.registry import TARGETS
from tests.dialects import dialect

PL = TARGETS["pl"]
ENTRY = Entry(name="t", features="all", shape="any", num_kernels=1, num_ops_range=(2, 5))


def cases(compiler, focus=(), count=12, target=PL):
    return [generate(ENTRY, number, target, focus=focus, dialect=compiler) for number in range(count)]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_every_name_that_cases_use_is_in_the_table(target):
    programs = cases(dialect(target.name), count=40, target=target)
    assert {use.name for program in programs for use in uses_of(program)} <= set(target.language.reference.names)


@pytest.mark.parametrize(
    ("compiler", "focus"),
    [
        ({"moved": {"pl.concat": None}}, "concat"),
        ({"moved": {"passes.MemoryPlanner": None}}, "alias"),
        ({"entries": {"pl.load": "(tensor, offsets, shapes, target_memory=)"}}, "valid_shape"),
        ({"off": ["op tile.concat", "op tensor.concat"]}, "concat"),
        ({"off": ["feature while_loop"]}, "while_loop"),
    ],
)
def test_no_case_is_made_that_the_compiler_has_no_form_of(compiler, focus):
    def unfit(programs):
        return [program for program in programs if lacking_in(program.case, program.types, PL, dialect(**compiler))]

    assert unfit(cases(dialect(), [focus])) and not unfit(cases(dialect(**compiler), [focus]))


def test_a_run_says_how_much_is_lost_and_nothing_if_none_is():
    compiler = dialect(moved={"pl.concat": None})
    losses = losses_of(PL, compiler)
    assert set(losses.ops) == {"tile.concat", "tensor.concat"} and "concat" in losses.features
    assert "no form of 2 of fuzzgen's" in loss_report(PL, compiler)[0] and loss_report(PL, dialect()) == []


@pytest.mark.parametrize(("target", "key", "root"), [("pl", "tile.exp", "pl"), ("cann", "exp", "pypto")])
def test_an_op_can_be_given_another_text(target, key, root):
    entry = Entry(name="t", ops="exp", shape=(16, 32), num_kernels=1)
    compiler = dialect(target, moved={f"{root}.exp": None}, ops={key: f"{root}.unary({{x}}, 'exp')"})
    program = generate(entry, 0, TARGETS[target], dialect=dialect(target))
    assert f"{root}.unary(" in bare_text(program, compiler)
    assert lacking_in(program.case, program.types, TARGETS[target], compiler) == []


def test_an_op_is_lost_for_the_kind_of_operand_whose_overload_is_gone():
    lost = losses_of(TARGETS["pl"], dialect(moved={"pl.tensor.col_sum": None})).ops
    assert "tensor.col_sum" in lost and "tile.col_sum" not in lost
