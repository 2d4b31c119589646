"""The edits that are tried as workarounds."""

from fuzzgen.triage.cures import (
    copies,
    renamings,
    single_slices,
    spelled_out_conditions,
    substitutions,
    without_continue,
)

TEXT = """\
@pl.jit
def entry(x, y):
    t = pl.create_tensor([8, 32], dtype=pl.FP32)
    with pl.at(level=pl.Level.CORE_GROUP, optimizations=[pl.split(pl.SplitMode.UP_DOWN)]):
        total = x[0:8, :]
        for i in pl.pipeline(1, 4, stage=2):
            back = i - 2
            if back < 0:
                total = pl.neg(total)
            i = i + 1
            if back > 0:
                t[:, :] = total
                continue
            rows = pl.slice(x, [8, 32], [i, 0])
            part = pl.slice(rows, [4, 32], [back, 0])
"""


def new_lines(cures):
    return [[line.strip() for line in cure.text.splitlines() if line not in TEXT.splitlines()] for cure in cures]


def test_a_pipeline_and_a_split_are_each_taken_out():
    (loop,), (scope,) = new_lines(substitutions(TEXT))
    assert loop == "for i in pl.range(1, 4):" and "pl.split(pl.SplitMode.NONE)" in scope


def test_only_tiles_are_copied():
    found = new_lines(copies(TEXT))
    assert ["total_copy = pl.mul(total, 1)", "total = pl.neg(total_copy)"] in found
    assert {lines[0].rpartition("pl.mul")[2] for lines in found} == {"(total, 1)", "(rows, 1)", "(part, 1)"}


def test_a_name_is_written_out_only_while_its_operands_keep_their_values():
    assert new_lines(spelled_out_conditions(TEXT)) == [["if (i - 2) < 0:"]]


def test_the_rest_of_a_loop_goes_into_an_else():
    (cure,) = without_continue(TEXT)
    assert "t[:, :] = total\n            else:\n                rows = " in cure.text and "continue" not in cure.text


def test_the_offsets_of_two_slices_are_added():
    assert new_lines(single_slices(TEXT)) == [["part = pl.slice(x, [4, 32], [i + back, 0 + 0])"]]


def test_each_use_of_a_local_name_is_renamed_and_no_parameter_is():
    found = {cure.words.split("`")[1]: cure.text for cure in renamings(TEXT)}
    assert found["back"] == TEXT.replace("back", "own_back") and "x" not in found
