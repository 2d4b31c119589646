"""The text of cann's own syntax variants, and its tile shapes."""

import math

import pytest

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.nodes import Apply, Load, Retile, Store
from fuzzgen.ir.types import DType, Invalid
from fuzzgen.kernel_facts.keys import Axis
from fuzzgen.targets.registry import TARGETS
from tests.targets.cann.kernels import program_of


@pytest.mark.parametrize(
    ("variants", "offsets", "shape", "loaded", "stored"),
    [
        (("open_starts",), (0, 8), (16, 56), "x0[:16, 8:64]", "out0[:16, 8:64]"),
        (("open_stops",), (0, 8), (16, 56), "x0[0:16, 8:]", "out0[0:, 8:]"),
        (("open_stops",), (48, 0), (16, 64), "x0[-16:, 0:]", "out0[48:, 0:]"),
        (("open_starts", "open_stops"), (0, 0), (64, 64), "x0[0:, :]", "out0[0:, :]"),
    ],
)
def test_a_window_is_written_with_open_ends(variants, offsets, shape, loaded, stored):
    text = bare_text(program_of(Load("v0", "x0", offsets, shape), Store("v0", "out0", offsets), variants=variants))
    assert f"v0 = {loaded}\n" in text and f"{stored} = v0\n" in text


def test_synonyms_are_written_only_in_their_variant():
    body = (
        Load("v0", "x0", (0, 0), (8, 8)),
        Apply("v1", "full", (), 1.0, (8, 8), dtype=DType.FP32),
        Apply("v2", "gt", ("v0", "v1")),
        Apply("v3", "select", ("v0", "v1", "v2")),
        Apply("v4", "reshape", ("v3",), shape=(8, 1, 8)),
        Apply("v5", "reshape", ("v4",), shape=(8, 8)),
        Store("v5", "out0", (0, 0)),
    )
    usual, other = bare_text(program_of(*body)), bare_text(program_of(*body, variants=("synonyms",)))
    for call in ("pypto.ones([8, 8]", "pypto.greater(v0, v1)", "pypto.unsqueeze(v3, 1)"):
        assert call in other and call not in usual


def test_a_cast_that_the_api_page_does_not_list_is_invalid():
    with pytest.raises(Invalid, match="no such cast"):
        program_of(Load("v0", "x0", (0, 0), (8, 32)), Apply("v1", "to_int_rint", ("v0",), dtype=DType.INT8))


def test_the_tile_of_a_top_k_is_at_least_k_wide():
    top = Apply("v1", "largest_values", ("v0",), shape=(8, 40))
    text = bare_text(program_of(Retile(8, 16), Load("v0", "x0", (0, 0), (8, 64)), top, Store("v1", "out0", (0, 0))))
    assert "pypto.set_vec_tile_shapes(8, 40)\n    v1 = pypto.topk(" in text


def test_a_value_of_a_large_tensor_has_few_tiles():
    entry = Entry(name="large", shape=(1024, 1024), num_kernels=1, num_ops_range=1)
    (facts,) = generate(entry, 0, TARGETS["cann"]).facts
    for value in facts.values.values():
        tiling = (TARGETS["cann"].pattern_keys["axis"]["tiling"].get(Axis(value, each), facts) for each in (-2, -1))
        assert math.prod(math.ceil(side / tile) for side, tile in zip(value.tile.shape, tiling, strict=True)) <= 16
