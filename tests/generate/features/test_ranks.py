"""Generated cases for several ranks, without a compiler."""

import numpy as np
import pytest
import torch

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.golden import GoldenWriter, first_value, golden_text
from fuzzgen.generate.features.ranks.features import HOST_VARIANTS
from fuzzgen.generate.features.registry import FEATURES, GROUPS
from fuzzgen.generate.losses import losses_of
from fuzzgen.generate.program import program_from_json
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.oracle.compare import beyond
from fuzzgen.store.files import parse_json
from fuzzgen.targets.registry import TARGETS
from tests.dialects import dialect
from tests.ranks import generated

PL = TARGETS["pl"]


@pytest.mark.parametrize("feature", [name for name in GROUPS["ranks"] if FEATURES[name] not in HOST_VARIANTS])
def test_the_golden_agrees_with_the_oracle_and_the_case_reads_back(feature):
    for program in generated(feature, 5):
        case, module = program.case, {"torch": torch, "np": np}
        exec(golden_text(case, GoldenWriter(program.types)), module)
        tensors = {each.name: eval(first_value(each), module).double() for each in case.given_tensors}
        module["golden"](*tensors.values())
        for name, output in program.outputs.items():
            assert not beyond(tensors[name], output.value, output.slack + 1e-9).any()
        assert program_from_json(parse_json(to_json(case), "t"), "t").case == case


def test_a_compiler_without_the_distributed_api_loses_these_features_and_no_others():
    compiler = dialect(moved={"pld": None})
    assert set(losses_of(PL, compiler).features).difference(GROUPS["broken_rules"]) == set(GROUPS["ranks"])
    entry = Entry(name="t", features="all", shape=None, num_kernels=1, num_ops_range=(1, 2))
    assert {generate(entry, number, PL, focus=["signals"], dialect=compiler).case.ranks for number in range(8)} == {1}
