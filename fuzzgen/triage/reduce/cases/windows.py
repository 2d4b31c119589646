"""Finds a load or store that would leave its tensor. The oracle sees that only in code that runs."""

from itertools import product

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Kernel
from fuzzgen.ir.index import value_of, variables
from fuzzgen.ir.nodes import Load, Loop, Statement, Store
from fuzzgen.ir.shapes import check_window
from fuzzgen.ir.types import Invalid, Tile
from fuzzgen.kernel_facts.facts import Placed, placed_statements


def has_a_stray_window(program: Program) -> bool:
    """A compiler may refuse one even in a kernel that is never called."""
    try:
        for kernel in program.case.kernels:
            for placed in placed_statements(kernel.body):
                _check_first_and_last_iterations(placed, kernel, program)
    except Invalid:
        return True
    return False


def _check_first_and_last_iterations(placed: Placed[Statement], kernel: Kernel, program: Program) -> None:
    access, ends = placed.statement, [_ends_of(each) for each in placed.around]
    if not isinstance(access, Load | Store):
        return
    tile = program.types[access.name if isinstance(access, Load) else access.value]
    assert isinstance(tile, Tile)
    needed = {name for index in (*access.offsets, *tile.extent) for name in variables(index)}
    (tensor,) = (each for each in kernel.tensors if each.name == access.tensor)
    for indices in map(dict, product(*ends)):
        if needed <= indices.keys():
            offsets = tuple(value_of(each, indices) for each in access.offsets)
            extent = tuple(value_of(each, indices) for each in tile.extent)
            check_window(offsets, extent, tensor.shape)


def _ends_of(statement: Statement) -> list[tuple[str, int]]:
    """Returns a loop's index with its first and its last value. Nothing if what is inside may be skipped."""
    if not isinstance(statement, Loop) or statement.jumps or not statement.iterations:
        return []
    assert isinstance(statement.start, int)
    return [(statement.index, statement.start + number * statement.step) for number in (0, statement.iterations - 1)]
