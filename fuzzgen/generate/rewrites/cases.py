"""Gives the rewrites the source of a generated case, with the types of its values."""

from dataclasses import dataclass, field
from functools import lru_cache

from fuzzgen.generate.program import Program
from fuzzgen.generate.rewrites.sites import FORMS, Source
from fuzzgen.ir.types import STORABLE, Space, Tile
from fuzzgen.ir.walk import defined_names


@dataclass(frozen=True)
class _Written:
    text: str
    variants: tuple[str, ...]
    program: Program = field(compare=False)


def in_variants(text: str, program: Program) -> str:
    """All spellings of a case start from this text, so the last few are kept."""
    return _in_variants(_Written(text, program.case.variants, program)) if program.case.variants else text


@lru_cache(maxsize=4)
def _in_variants(written: _Written) -> str:
    # LibCST is slow to import.
    from fuzzgen.generate.rewrites.spellings import apply_variants

    return apply_variants(written.text, written.program)


def source_of(program: Program, text: str) -> Source:
    """Only a value whose whole type is a shape and a dtype gets one."""
    hints, forms = {}, FORMS[program.case.target]
    for kernel in program.case.kernels:
        annotation = forms.tile_type if kernel.style == "function" else forms.tensor_type
        for name in defined_names(kernel.body):
            tile = program.types.get(name)
            if not isinstance(tile, Tile) or tile.marked or tile.valid:
                continue
            if tile.space is Space.VECTOR and tile.dtype in STORABLE:
                hints[name] = annotation.format(shape=list(tile.shape), dtype=tile.dtype.value)
    return Source(text, program.target, hints)
