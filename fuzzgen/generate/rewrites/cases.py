"""Spells a generated case: its syntax variants, then its rewrites."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

from fuzzgen.generate.program import Program
from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.catalogue import applied
from fuzzgen.generate.rewrites.effects import changed_kernels
from fuzzgen.generate.rewrites.lineage import Lineage
from fuzzgen.generate.rewrites.sites import Edit, Site, Source
from fuzzgen.generate.rewrites.spellings import RESPELLINGS, everywhere
from fuzzgen.ir.nodes import Apply, Block, Load, Loop
from fuzzgen.ir.types import STORABLE, Space, Tile
from fuzzgen.ir.walk import defined_names, walk
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.targets.writing.code import Listing

_LETTERS = "uvwxyz"


@dataclass(frozen=True, eq=False)
class _Unspelled:
    """All spellings of a case with the same variants are equal, since they share its statements."""

    program: Program
    respelt: Mapping[str, str]

    def _key(self) -> tuple[object, ...]:
        case = self.program.case
        parts = (case.tensors, case.kernels, case.main, case.arguments, self.program.types)
        return *map(id, parts), case.backend, case.variants, *self.respelt.items()

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Unspelled) and self._key() == other._key()


def listing_of(program: Program, respelt: Mapping[str, str]) -> Listing:
    """`respelt` has the rows that a dialect spells in another way."""
    case = program.case
    imports, source = _in_variants(_Unspelled(program, respelt))
    return Listing(imports, program.target.settings(case), applied(source, case.rewrites).text.strip())


def spelled(program: Program) -> Source:
    """Returns the program in the words of the reference."""
    return applied(_in_variants(_Unspelled(program, {}))[1], program.case.rewrites)


@lru_cache(maxsize=2)
def _in_variants(unspelled: _Unspelled) -> tuple[str, Source]:
    """Returns the imports, and the source from which the rewrites start."""
    program, variants = unspelled.program, unspelled.program.case.variants
    imports, _, text = program.target.write(program.case, program.types, unspelled.respelt)
    source = Source(text, program.target, Lineage(dict(_annotations(program))))
    for respell in (respell for name, respell in RESPELLINGS.items() if name in variants):
        source = everywhere(source, respell)
    if "annotations" in variants:
        source = _annotated(source, program)
    return imports, _with_reused_names(source, program) if "reused_names" in variants else source


def _plain_tile(program: Program, name: str) -> Tile | None:
    """Returns the type of a value whose whole type is a shape and a dtype."""
    tile = program.types.get(name)
    is_vector = isinstance(tile, Tile) and tile.space is Space.VECTOR and tile.dtype in STORABLE
    if not isinstance(tile, Tile) or not is_vector or tile.marked or tile.valid:
        return None
    return None if any(_has_more_in_its_type(each, name) for each in program.facts if name in each.values) else tile


def _has_more_in_its_type(facts: Facts, name: str) -> bool:
    """A tile from another rank has no memory space, and a slice of a window is a window.

    What is computed from an accumulator without a move keeps the cube's layout.
    """
    value, has_tiles = facts.values[name], facts.kernel.style == "function"
    if isinstance(load := value.statement, Load):
        return load.peer is not None or (not has_tiles and facts.parameters[load.tensor].is_window)
    while value.operands and value.operands[0].tile.space is Space.VECTOR:
        value = value.operands[0]
    return has_tiles and value.op in ("as_vector", "narrow_to_vector")


def _annotations(program: Program) -> Iterator[tuple[str, str]]:
    forms = program.target.source_forms
    for kernel in program.case.kernels:
        annotation = forms.tile_type if kernel.style == "function" else forms.tensor_type
        for name in defined_names(kernel.body):
            # A column has a layout of its own, which an annotation implies only for two axes.
            if (tile := _plain_tile(program, name)) and (len(tile.shape) == 2 or tile.shape[-1] > 1):
                yield name, annotation.format(shape=list(tile.shape), dtype=tile.dtype.value)


def _annotated(source: Source, program: Program) -> Source:
    """Each plain tile that an op or a load makes gets its type written out."""
    bodies = (kernel.body for kernel in program.case.kernels if kernel.style == "function")
    made = {each.name for body in bodies for each in walk(body) if isinstance(each, Apply | Load)}

    def annotating(site: Site) -> list[Edit]:
        match site.statement:
            case ast.Assign(targets=[ast.Name(id=name) as target]) if name in made:
                if tile := _plain_tile(program, name):
                    annotation = source.forms.annotation.format(shape=list(tile.shape), dtype=tile.dtype.value)
                    return [source.appending(target, f": {annotation}")]
        return []

    return everywhere(source, annotating)


def _with_reused_names(source: Source, program: Program) -> Source:
    """Sibling scopes and separate kernels use the same names for values of the same type."""
    names: dict[str, str] = {}
    kinds: dict[tuple[Tile, bool], int] = {}

    def share(block: Block, depth: int, is_apart: bool) -> None:
        numbers: dict[Tile, count[int]] = {}
        rounds, position = divmod(depth, len(_LETTERS))
        for value in (each for each in block if isinstance(each, Apply | Load)):
            if tile := _plain_tile(program, value.name):
                kind, number = kinds.setdefault((tile, is_apart), len(kinds)), next(numbers.setdefault(tile, count()))
                names[value.name] = f"{_LETTERS[position] * (rounds + 1)}_{kind}_{number}"
        for statement in block:
            if isinstance(statement, Loop) and statement.kind != "while":
                names[statement.index] = f"i_{depth}"
            for inner in statement.blocks:
                share(inner, depth + 1, is_apart)

    has_tile_scopes = not {"tile_scopes", "block_scopes"}.isdisjoint(program.case.variants)
    for kernel in program.case.kernels:
        # A tile and a tensor have two types, and their scopes may stand in one function.
        share(kernel.body, 0, kernel.style == "function" and has_tile_scopes)
    edits = (source.replacing(each, names[each.id]) for each in flow.mentions([source.tree]) if each.id in names)
    return source.edited(*edits, lineage=source.lineage.renamed(names))


def rewritten_kernels(program: Program) -> list[Facts]:
    """Returns the kernels that its rewrites turn into others, as the compiler sees them."""
    return changed_kernels(program, spelled(program).lineage) if program.case.rewrites else []
