"""Lines of the assembler's IR that the compiler never writes."""

import pytest

from fuzzgen.emulator.errors import Source
from fuzzgen.emulator.pto.assembled import respelled
from fuzzgen.emulator.pto.parser import parse_module


def test_a_call_gets_its_dialect_back():
    assert list(respelled([(1, "call @f(%a) : (i64) -> ()")])) == [(1, "func.call @f(%a) : (i64) -> ()")]


@pytest.mark.parametrize(("kind", "subviews"), [("subview", 1), ("treshape", 0)])
def test_a_lowered_subview_is_told_from_a_tile_with_memory_of_its_own(kind, subviews):
    tile = f'%t = pto.alloc_tile addr = %a {{pto.view_semantics = "{kind}"}} : !pto.tile_buf<vec, 8x8xf32>'
    lines = ['module attributes {pto.target_arch = "a5"} {', "func.func @k() {", "%a = arith.constant 0 : i64", tile]
    (kernel,) = parse_module(Source("k.mlir", [text for _, text in respelled(enumerate([*lines, "}", "}"]))]))
    assert len(kernel.lowered_subviews) == subviews
