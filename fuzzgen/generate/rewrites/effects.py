"""Puts what a case's rewrites mean to the compiler back into its IR, so that the triggers of known bugs see it.

- The result of an inline function is an alias.
- A name from outside a loop or a branch that is bound again inside is carried or yielded, even if nothing reads it.
- A loop carries its values in the order of their names.

Only triggers look at the result. It is not a valid case.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fuzzgen.generate.program import Program
from fuzzgen.generate.rewrites.lineage import Lineage
from fuzzgen.ir.nodes import Apply, Block, Carry, If, Loop, Merge, Statement
from fuzzgen.ir.types import Tile, Type
from fuzzgen.ir.walk import rename
from fuzzgen.kernel_facts.facts import Facts, facts_of

_Bound = dict[str, str]
"""It has the tile that each name of the source stands for."""


def changed_kernels(program: Program, lineage: Lineage) -> list[Facts]:
    """Returns the facts of those kernels that are now different."""
    effects = _Effects(program.types, lineage)
    bodies = ((kernel, effects.on_block(kernel.body, {})) for kernel in program.case.kernels)
    changed = [replace(kernel, body=body) for kernel, body in bodies if body != kernel.body]
    return facts_of(program.case, effects.types, changed) if changed else []


class _Effects:
    def __init__(self, types: Mapping[str, Type], lineage: Lineage) -> None:
        self.types, self._names, self._aliased = dict(types), dict(lineage.names), set(lineage.aliased)

    def on_block(self, block: Block, bound: _Bound) -> Block:
        """It updates `bound`."""
        return tuple(each for statement in block for each in self._on_statement(statement, bound))

    def _on_statement(self, statement: Statement, bound: _Bound) -> Iterator[Statement]:
        tiles = [name for name in statement.results if isinstance(self.types[name], Tile)]
        if statement.blocks:
            statement = self._on_compound(statement, bound)
        bound.update({self._name_of(name): name for name in tiles})
        inside = {name: self._another(name) for name in tiles if name in self._aliased}
        yield from rename((statement,), inside)
        yield from (Apply(name, "alias", (result,)) for name, result in inside.items())

    def _on_compound(self, statement: Statement, bound: _Bound) -> Statement:
        # What a loop carries or a branch yields may be written under one name.
        if isinstance(statement, Loop):
            aliased = [each for each in statement.carries if each.name in self._aliased]
            self._aliased.update(name for each in aliased for name in (each.next, each.result))
            self._names.update({each.result: self._name_of(each.name) for each in statement.carries})
        elif isinstance(statement, If):
            self._aliased.update(each.then for each in statement.merges if each.name in self._aliased)
        ends = [dict(bound) for _ in statement.blocks]
        statement = statement.with_blocks(list(map(self.on_block, statement.blocks, ends)))
        for name, old in [(name, old) for name, old in bound.items() if any(end[name] != old for end in ends)]:
            bound[name] = result = self._another(old)
            if isinstance(statement, Loop):
                carry = Carry(self._another(old), old, ends[0][name], result)
                statement = replace(statement, carries=(*statement.carries, carry))
            elif isinstance(statement, If):
                statement = replace(statement, merges=(*statement.merges, Merge(result, ends[0][name], ends[1][name])))
        if isinstance(statement, Loop) and any(each.name in self._names for each in statement.carries):
            in_order = sorted(statement.carries, key=lambda each: self._name_of(each.name))
            return replace(statement, carries=tuple(in_order))
        return statement

    def _name_of(self, value: str) -> str:
        return self._names.get(value, value)

    def _another(self, value: str) -> str:
        """Returns a new value with its type and its name in the source."""
        new = f"{value}_{len(self.types)}"
        self.types[new], self._names[new] = self.types[value], self._name_of(value)
        return new
