"""Each syntax variant changes the text as it says. tests/runner shows on a compiler that the meaning stays."""

import re

import pytest

from fuzzgen.emit.module import program_text
from fuzzgen.program import validate
from fuzzgen.targets.registry import TARGETS
from tests.cases import VARIANTS, with_variants_to_apply

SIGNS = {
    "nested_calls": r"\.sub\(\w+, \w+\.abs\(",
    "explicit_yield": r"pl\.yield_\(",
    "subscripts": r"\w\[0:16, 0:32\]",
    "keywords": r"(rhs|other)=",
    "reused_names": r"\b[uv]_0_0 = ",
    "annotations": r"v2: (pl\.Tile\[\[16, 32\], pl\.FP32\]|pypto\.Tensor) = ",
    "operators": r"v2 - v3",
    "jit": r"@pl\.jit",
}


def text_of(target, *variants):
    return program_text(validate(with_variants_to_apply(target=target, variants=variants)))[2]


@pytest.mark.parametrize(
    ("target", "name"),
    [(each.name, name) for each in TARGETS.values() for name in VARIANTS if name in each.features],
)
def test_a_variant_shows_only_in_a_case_that_drew_it(target, name):
    assert re.search(SIGNS[name], text_of(target, name))
    assert not re.search(SIGNS[name], text_of(target))


def test_a_value_that_is_read_twice_is_not_nested():
    assert "v2 = " in text_of("pl", "nested_calls")


def test_nested_operators_keep_their_order():
    assert "(v2 - pypto.abs(v2)) * " in text_of("cann", "nested_calls", "operators")
