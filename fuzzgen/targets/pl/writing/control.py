"""Writes loops and branches in pl, and turns the values that they yield into assignments or yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fuzzgen.ir.case import Case
from fuzzgen.ir.nodes import Block, Call, If, Jump, Loop
from fuzzgen.ir.types import Number
from fuzzgen.ir.walk import defined_names, find
from fuzzgen.targets.pl.writing.expressions import SCALAR_TYPES, PlSpeller
from fuzzgen.targets.writing.code import Code, Line, Suite, assign, call, suite


def rebinds(statement: Loop | If, case: Case) -> bool:
    """Says whether it yields values by assigning to a name, rather than with `pl.yield_`."""
    explicit_yield = case.yields_explicitly
    if not statement.links:
        return True
    if isinstance(statement, If):
        if all(merge.name == merge.then == merge.orelse for merge in statement.merges):
            return True
        # A call rebinds the tensors that it writes, and people do not mix that with yields.
        return not explicit_yield and (not statement.orelse or bool(find((statement,), Call)))
    if statement.jumps:
        return "jumps_past_yields" not in case.variants or not _jumps_need_no_values(statement)
    return not explicit_yield or statement.kind == "unroll"


def _jumps_need_no_values(loop: Loop) -> bool:
    """A jump past a yield yields each next value that is made by then, and else the carried one."""
    made = set(loop.locals)
    for statement in loop.body:
        if isinstance(statement, Jump):
            implied = tuple(carry.next if carry.next in made else carry.name for carry in loop.carries)
            if statement.values != implied or not all(carry.next in defined_names(loop.body) for carry in loop.carries):
                return False
        made.update(statement.results)
    return loop.kind == "range"


@dataclass(frozen=True)
class ControlWriter:
    speller: PlSpeller
    case: Case
    write_block: Callable[[Block, Sequence[str]], Code]
    """Takes the names that a jump in the block assigns to."""

    def loop(self, loop: Loop) -> Code:
        if rebinds(loop, self.case):
            return self._rebinding_loop(loop)
        return [self._yielding_while(loop) if loop.kind == "while" else self._yielding_for(loop)]

    def jump(self, jump: Jump, carried: Sequence[str]) -> Code:
        """Nothing is `carried` by name in a loop that yields."""
        body = [*self._assign_all(carried, jump.values if carried else ()), Line(jump.kind)]
        return [Suite(f"if {self.speller.index(jump.condition)}", body)]

    def branch(self, branch: If) -> Code:
        header, names = f"if {self.speller.index(branch.condition)}", branch.results
        then, orelse = [merge.then for merge in branch.merges], [merge.orelse for merge in branch.merges]
        if not rebinds(branch, self.case):
            return [
                Suite(header, [*self.write_block(branch.then, ()), _yield(names, then)]),
                Suite("else", [*self.write_block(branch.orelse, ()), _yield(names, orelse)]),
            ]
        first_arm = suite(header, [*self.write_block(branch.then, ()), *self._assign_all(names, then)])
        if not branch.orelse:
            return [*self._assign_all(names, orelse), first_arm]
        return [first_arm, suite("else", [*self.write_block(branch.orelse, ()), *self._assign_all(names, orelse)])]

    def _rebinding_loop(self, loop: Loop) -> Code:
        names = [carry.name for carry in loop.carries]
        before = self._assign_all(names, [carry.init for carry in loop.carries])
        at_the_end = self._assign_all(names, [carry.next for carry in loop.carries])
        body = [*self.write_block(loop.body, names), *at_the_end]
        if loop.kind != "while":
            return [*before, suite(f"for {loop.index} in {self._iterator(loop)}", body)]
        start = assign(f"{loop.index}: {SCALAR_TYPES[Number.INDEX]}", self.speller.index(loop.start))
        step = assign(loop.index, f"{loop.index} + {loop.step}")
        return [*before, start, Suite(f"while {loop.index} < {self.speller.index(loop.stop)}", [*body, step])]

    def _yielding_for(self, loop: Loop) -> Suite:
        names = ", ".join(carry.name for carry in loop.carries)
        inits = ", ".join(carry.init for carry in loop.carries)
        body = [*self.write_block(loop.body, ()), _yield(loop.results, [carry.next for carry in loop.carries])]
        return Suite(f"for {loop.index}, ({names},) in {self._iterator(loop, f'({inits},)')}", body)

    def _yielding_while(self, loop: Loop) -> Suite:
        """The index is one more carried value."""
        inits = ", ".join([self.speller.index(loop.start), *(carry.init for carry in loop.carries)])
        nexts = [f"{loop.index} + {loop.step}", *(carry.next for carry in loop.carries)]
        condition = Line(f"pl.cond({loop.index} < {self.speller.index(loop.stop)})")
        body = [condition, *self.write_block(loop.body, ()), _yield([f"{loop.index}_end", *loop.results], nexts)]
        return Suite(f"for {', '.join(loop.locals)} in pl.while_(init_values=({inits}))", body)

    def _iterator(self, loop: Loop, inits: str | None = None) -> str:
        depth = loop.stages if loop.kind == "pipeline" else None
        return call(f"pl.{loop.kind}", self.speller.bounds(loop), stage=depth, init_values=inits)

    def _assign_all(self, names: Sequence[str], values: Sequence[str]) -> Code:
        """Assigns them as if at once: a value that an earlier line would overwrite is first kept under another name."""
        pairs = [(name, value) for name, value in zip(names, values, strict=True) if name != value]
        overwritten: set[str] = set()
        kept: dict[str, str] = {}
        for name, value in pairs:
            if value in overwritten:
                kept[value] = self.speller.temporary()
            overwritten.add(name)
        saving = [assign(temporary, value) for value, temporary in kept.items()]
        return saving + [assign(name, kept.get(value, value)) for name, value in pairs]


def _yield(names: Sequence[str], values: Sequence[str]) -> Line:
    return assign(names, call("pl.yield_", *values))
