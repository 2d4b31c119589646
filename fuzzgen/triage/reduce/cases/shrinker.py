"""Tells the engine how to shrink a generated case."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fuzzgen.generate.program import Program
from fuzzgen.ir.case import Case
from fuzzgen.ir.liveness import with_dead_code
from fuzzgen.ir.serial import to_json
from fuzzgen.ir.walk import statement_count
from fuzzgen.triage.reduce.cases import details, ranks, shapes, structure, tasks
from fuzzgen.triage.reduce.cases.cleanup import cleaned, if_valid, renumbered
from fuzzgen.triage.reduce.cases.order import Size
from fuzzgen.triage.reduce.cases.windows import has_a_stray_window
from fuzzgen.triage.reduce.engine import Pass


def _drop_dead_code(program: Program) -> Iterator[Case]:
    yield cleaned(program.case)


def _renumber(program: Program) -> Iterator[Case]:
    yield renumbered(program.case)


# Those that remove most come first, since every later try then compiles faster.
PASSES: tuple[Pass[Program], ...] = (
    details.undo_rewrites,
    _drop_dead_code,
    ranks.one_rank,
    ranks.fewer_ranks,
    tasks.order_by_tensors,
    structure.keep_one_call,
    details.plain_options,
    structure.drop_statements,
    ranks.drop_signals,
    ranks.plain_exchanges,
    structure.unwrap,
    details.plain_accumulators,
    tasks.own_tensors,
    tasks.plain_calls,
    tasks.unname_tasks,
    structure.store_early,
    structure.load_instead,
    structure.bypass,
    structure.drop_carries,
    details.plain_types,
    shapes.two_axes,
    details.plain_loops,
    shapes.whole_tiles,
    shapes.fit_tensors,
    details.plain_ops,
    details.plain_scalars,
    shapes.halve_shapes,
)


@dataclass
class CaseShrinker:
    passes = PASSES
    last_passes = (_renumber,)
    _tried: set[str] = field(default_factory=set)
    _last: tuple[Program, bool] | None = None

    def edited(self, program: Program, edit: Case) -> Program | None:
        case = cleaned(edit, with_dead_code) if self._has_dead_code(program) else cleaned(edit)
        text = to_json(case)
        if text in self._tried or case == program.case:
            return None
        self._tried.add(text)
        candidate = if_valid(case)
        # A compiler may refuse a window out of bounds even in code that never runs.
        return None if candidate and has_a_stray_window(candidate) and not has_a_stray_window(program) else candidate

    def size(self, program: Program) -> Size:
        return Size(program)

    def _has_dead_code(self, program: Program) -> bool:
        """If the failure needs a statement whose result is unused, cleaning would spoil every candidate."""
        if self._last is None or self._last[0] is not program:
            self._last = program, statement_count(cleaned(program.case)) < statement_count(program.case)
        return self._last[1]


def one_edit_away(program: Program) -> Iterator[Program]:
    """Yields the valid cases that one pass proposes, those with most statements first."""
    cases = {to_json(case): case for each in PASSES for case in map(cleaned, each(program)) if case != program.case}
    return filter(None, map(if_valid, sorted(cases.values(), key=statement_count, reverse=True)))
