"""Which reduced failures count as one bug."""

from dataclasses import replace

import pytest

from fuzzgen.campaign.kinship import are_kin
from fuzzgen.triggers.patterns import OptionPattern, ValuePattern
from tests.campaign.compilers import DIED, WRONG

OVERLAP = replace(WRONG, symptom="overlap")
REFUSED = replace(DIED, stage=WRONG.stage)
THROWS = replace(REFUSED, symptom="COPY_OUT throws", names_cause=False)
PLANNER = OptionPattern(planner="DSA_RP")
TRIM = ValuePattern(op="trim")


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ((WRONG, ["while_loop", "tensor_level"]), (WRONG, ["while_loop", "concat"]), True),
        ((WRONG, ["while_loop"]), (replace(WRONG, stage=None), ["while_loop", "concat"]), True),
        ((WRONG, ["while_loop"]), (replace(WRONG, stage="OtherPass"), ["while_loop"]), False),
        ((WRONG, ["while_loop", "tensor_level"]), (WRONG, ["break", "tensor_level"]), False),
        ((OVERLAP, ["concat", PLANNER]), (OVERLAP, ["slice", PLANNER]), True),
        ((OVERLAP, ["concat"]), (OVERLAP, ["slice"]), False),
        ((OVERLAP, ["for_loop"]), (OVERLAP, ["for_loop", "slice"]), True),
        ((WRONG, ["for_loop"]), (WRONG, ["for_loop", "slice"]), False),
        ((WRONG, ["reshape", "rank3", "if"]), (REFUSED, ["reshape", "rank4"]), True),
        ((WRONG, ["reshape", "rank3"]), (REFUSED, ["reshape"]), False),
        ((WRONG, ["reshape"]), (DIED, ["reshape"]), False),
        ((WRONG, ["reshape", "rank3"]), (DIED, ["reshape", "rank3", "int16"]), True),
        ((WRONG, ["reshape", "rank3"]), (DIED, ["reshape", "rank3", "concat"]), False),
        ((WRONG, ["slice", "tails"]), (replace(WRONG, stage="OtherPass"), ["slice", "tails", "concat"]), True),
        ((WRONG, ["tails", TRIM]), (DIED, [TRIM, "tails"]), True),
        ((WRONG, ["tails", TRIM]), (DIED, ["tails"]), False),
        ((WRONG, ["retile", "odd_tiling"]), (WRONG, ["casts", "odd_tiling"]), True),
        ((WRONG, ["transpose", "retile"]), (THROWS, ["transpose", "dynamic_dims"]), True),
        ((WRONG, ["transpose", "retile"]), (REFUSED, ["transpose", "dynamic_dims"]), False),
        ((WRONG, ["inline", "renamed_argument"]), (THROWS, ["inline", "renamed_argument", "reductions"]), True),
        ((WRONG, ["carry_swap"]), (WRONG, ["carry_rotate"]), True),
        ((WRONG, ["for_loop"]), (REFUSED, ["for_loop"]), False),
        ((OVERLAP, []), (OVERLAP, ["slice"]), False),
    ],
)
def test_kinship_follows_the_stage_the_failure_and_the_telling_words(one, other, expected):
    assert are_kin(*one, *other) is expected
    assert are_kin(*other, *one) is expected
