import subprocess
import sys
from typing import get_args

import numpy as np
import pytest

from fuzzgen import contracts
from fuzzgen.contracts import (
    Contract,
    ContractError,
    Counts,
    Distinct,
    ExpertSlots,
    ExpertsOf,
    Injection,
    InRange,
    Offsets,
    Permutation,
)

SAMPLES = [
    (InRange(-3, 9), (4, 8)),
    (Distinct(10), (3, 8)),
    (Distinct(2**31 - 1), (8,)),
    (Permutation(), (2, 3, 8)),
    (Injection(20, 5), (3, 8)),
    (Counts(100), (2, 4)),
    (Offsets(100), (1, 8)),
    (ExpertSlots(4, 3, 2), (14,)),
    (ExpertsOf(4, 3, 2, 1), (7, 2)),
]


def draw(contract, shape, seed=0):
    return contract.draw(np.random.default_rng(seed), shape)


def test_every_contract_has_a_sample():
    assert {type(contract) for contract, _ in SAMPLES} == set(get_args(Contract))


@pytest.mark.parametrize(("contract", "shape"), SAMPLES, ids=repr)
def test_draws_keep_their_contract_and_follow_the_seed(contract, shape):
    draws = [draw(contract, shape, seed) for seed in range(30)]
    for values in draws:
        assert (values.dtype, values.shape, values.flags.c_contiguous) == (np.int32, shape, True)
        contract.check(values)
    assert np.array_equal(draws[0], draw(contract, shape))
    assert len({values.tobytes() for values in draws}) > 25


@pytest.mark.parametrize(
    ("contract", "shape", "expected"),
    [
        (InRange(4, 5), (), 4),
        (Permutation(), (2, 1), [[0], [0]]),
        (Permutation(), (2, 0), [[], []]),
        (Distinct(4), (0, 2), []),
        (Injection(0, 2), (2,), [-1, -1]),
        (Counts(3), (3,), [1, 1, 1]),
        (Offsets(0), (3,), [0, 0, 0]),
        (Offsets(7), (2,), [0, 7]),
    ],
    ids=repr,
)
def test_a_contract_with_one_solution_draws_it(contract, shape, expected):
    values = draw(contract, shape)
    contract.check(values)
    assert values.tolist() == expected


@pytest.mark.parametrize("contract", [*(c for c, _ in SAMPLES), Counts(np.int64(3))], ids=repr)
def test_the_repr_reads_back_with_only_the_exported_names(contract):
    assert eval(repr(contract), dict(vars(contracts))) == contract


@pytest.mark.parametrize("total", [2.5, "3", 2**31])
def test_a_field_must_be_an_int32(total):
    with pytest.raises(ContractError, match="total must be an integer"):
        Counts(total)


def test_rows_are_drawn_independently():
    assert len({tuple(row) for row in draw(Permutation(), (5, 16))}) == 5


def test_counts_are_skewed():
    counts = draw(Counts(6400), (8, 8))
    assert counts.max() > 300 and counts.min() < 10


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("seed", range(10))
def test_expert_ids_match_the_map_of_the_same_seed(transposed, seed):
    rows, top_k, capacity = 6, 3, 4
    slots = draw(ExpertSlots(5, capacity, 4), (1, rows * top_k), seed)[0]
    ids = draw(ExpertsOf(5, capacity, 4, transposed), (rows, top_k), seed)
    for (i, k), expert in np.ndenumerate(ids):
        slot = slots[k * rows + i if transposed else i * top_k + k]
        assert slot == -1 or slot // capacity == expert


@pytest.mark.parametrize(
    ("contract", "shape", "reason"),
    [
        (InRange(3, 3), (2,), "the range is empty"),
        (InRange(0, 3), (-1,), "an extent is negative"),
        (Distinct(3), (2, 4), "needs 4 distinct values, and only 3 exist"),
        (Injection(3, 1), (5,), "4 live entries"),
        (Injection(9, 6), (5,), "6 of 5 entries"),
        (Injection(9, -1), (5,), "-1 of 5 entries"),
        (Counts(5), (2, 3), "at least 6"),
        (Counts(5), (0,), "no cell"),
        (Offsets(5), (1,), "two elements"),
        (Offsets(-1), (3,), "negative"),
        (ExpertSlots(2, 2, 0), (5,), "only 4 exist"),
        (ExpertSlots(2, 0, 1), (1,), "must be positive"),
        (ExpertSlots(2**16, 2**16, 0), (1,), "32 bits"),
        (ExpertsOf(2, 2, 0, 1), (4,), "needs a shape (R, K)"),
        (ExpertsOf(2, 2, 0, 2), (2, 2), "0 or 1"),
    ],
    ids=repr,
)
def test_a_contract_that_cannot_be_met_says_why(contract, shape, reason):
    with pytest.raises(ContractError) as error:
        draw(contract, shape)
    assert str(error.value).startswith(f"{contract!r} cannot be met for shape {list(shape)}")
    assert reason in str(error.value)


@pytest.mark.parametrize(
    ("contract", "values", "reason"),
    [
        (InRange(0, 4), [[0, 1], [4, 2]], "element [1, 0] is 4, outside [0, 4)"),
        (InRange(0, 4), [0, -1], "element [1] is -1"),
        (InRange(0, 4), [0.5], "float64, not integers"),
        (Distinct(9), [[1, 2, 3], [3, 5, 3]], "element [1, 2] is 3, which came earlier"),
        (Permutation(), [0, 1, 3], "element [2] is 3, outside [0, 3)"),
        (Permutation(), [1, 1, 0], "element [1] is 1"),
        (Injection(4, 1), [[0, -1], [2, 0]], "element [1, 1] is 0, which came earlier"),
        (Injection(4, 1), [0, -2], "element [1] is -2"),
        (Injection(4, 1), [-1, 0, -1], "element [2] is -1, but only 1"),
        (Injection(4, 1), [1, 0], "0 entries are -1, not 1"),
        (Counts(4), [4, 0], "element [1] is 0, not positive"),
        (Counts(4), [3, 2, 1], "element [1] is 2, which takes the sum past 4"),
        (Counts(4), [1, 2], "the sum is 3"),
        (Offsets(4), [1, 4], "element [0] is 1"),
        (Offsets(4), [0, 3, 2, 4], "element [2] is 2, less than"),
        (Offsets(4), [0, 3], "element [1] is 3, but offsets end at 4"),
        (ExpertSlots(2, 2, 0), [0, 4], "element [1] is 4"),
        (ExpertsOf(2, 2, 0), [0, 2], "element [1] is 2, outside"),
        (ExpertsOf(2, 1, 1), [0, 0, 1, 0], "element [3] is 0, an expert whose 1 slots are taken"),
    ],
    ids=repr,
)
def test_a_broken_contract_names_the_element(contract, values, reason):
    with pytest.raises(ContractError) as error:
        contract.check(values)
    assert str(error.value).startswith(f"{contract!r} is broken")
    assert reason in str(error.value)


def test_importing_the_contracts_loads_neither_torch_nor_the_ir():
    code = "import sys, fuzzgen.contracts; print(sorted({'torch', 'fuzzgen.ir'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
