"""The keys `ops` and `dtypes`: what they ask for is made, or refused with the reason."""

import pytest
from pydantic import ValidationError

from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.types import DType
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known


def programs(count, target="pl", avoid=(), **keys):
    entry = Entry(**{"name": "a", "shape": None, "num_kernels": 1, "num_ops_range": (2, 4), **keys})
    return [generate(entry, instance, TARGETS[target], avoid) for instance in range(count)]


@pytest.mark.parametrize("target", TARGETS)
def test_the_listed_ops_take_turns_without_any_feature_being_named(target):
    ops = ["row_sum", "transpose", "matmul_acc_bt", "to_int_ceil", "gts", "rsqrt"]
    assert [op for op, each in zip(ops, programs(6, target, ops=ops), strict=True) if op not in each.ops] == []


def test_an_op_that_is_a_known_bug_is_made_only_when_it_is_asked_for():
    avoid = load_known("pl").avoid
    assert "row_sub_from_implied" in programs(1, avoid=avoid, ops="row_sub_from_implied")[0].ops
    drawn = programs(12, avoid=avoid, features=["implied_broadcasts", "tensor_level"])
    implied = {op for each in drawn for op in each.ops if op.endswith("implied")}
    assert implied
    assert "row_sub_from_implied" not in implied


def test_an_op_that_is_off_is_in_no_case():
    assert any("add" in each.ops for each in programs(8))
    assert not any("add" in each.ops for each in programs(8, ops={"add": False}))


def test_the_listed_dtypes_take_turns_as_that_of_the_inputs():
    drawn = programs(4, dtypes=["fp32", "BF16", "int8", "int64"])
    assert [each.case.tensors[0].dtype for each in drawn] == [DType.FP32, DType.BF16, DType.INT8, DType.INT64]


def test_a_dtype_that_is_off_is_in_no_tile():
    assert any("fp16" in each.features for each in programs(10, features=["casts", "fp16"]))
    assert not any("fp16" in each.features for each in programs(10, features=["casts", "fp16"], dtypes={"fp16": False}))


def test_what_cannot_be_made_is_refused_with_the_reason():
    with pytest.raises(InputError, match="a: ops: cann has no op merge_runs"):
        programs(1, "cann", ops="merge_runs")
    with pytest.raises(InputError, match=r"no valid case with the op row_sum in \d+ tries.*these shapes"):
        programs(1, ops="row_sum", shape=(8, 1), num_ops_range=1)
    with pytest.raises(ValidationError, match=r"there is no op 'row_summ'\. Did you mean 'row_sum'"):
        Entry(name="a", ops=["row_summ"])
    with pytest.raises(ValidationError, match="there is no dtype 'fp64'"):
        Entry(name="a", dtypes="fp64")
