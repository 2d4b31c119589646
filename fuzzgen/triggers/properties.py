"""Properties that a trigger can name, beside features. docs/known-bugs.md describes each."""

from collections.abc import Callable

from fuzzgen.analysis import calls, loops, values
from fuzzgen.analysis.facts import Facts
from fuzzgen.analysis.loops import LoopTest, has_loop_that
from fuzzgen.features.indices import has_runtime_operand
from fuzzgen.ir.nodes import Apply, If, Loop, Read, Write

Test = Callable[[Facts], object]

OF_A_LOOP: dict[str, LoopTest] = {
    "nested_loops": loops.is_nested,
    "several_carries": lambda loop: len(loop.statement.carries) > 1,
    "shared_init": loops.shares_init,
    "shared_next": loops.shares_next,
    "carry_pass": loops.passes_a_value_through,
    "carry_swap": loops.swaps,
    "carry_rotate": loops.rotates,
    "carry_chain": loops.turns_unchanged_values,
    "carry_outlives_next": loops.reads_carry_after_its_next,
    "init_reuse": loops.reuses_init,
    "init_read_inside": loops.reads_init_inside,
    "init_read_after": loops.reads_init_after,
    "break": loops.jumps_with("break", new_values=False),
    "continue": loops.jumps_with("continue", new_values=False),
    "break_assigns": loops.jumps_with("break", new_values=True),
    "continue_assigns": loops.jumps_with("continue", new_values=True),
}
"""Of one loop that carries values."""

OF_A_KERNEL: dict[str, Test] = {
    **{name: has_loop_that(test) for name, test in OF_A_LOOP.items()},
    "grid": lambda facts: any(not loop.carries for loop in facts.body.of(Loop)),
    "runtime_trips": lambda facts: any(loop.iterations is None for loop in facts.body.of(Loop)),
    "if": lambda facts: facts.body.of(If),
    "empty_branch": lambda facts: any(not branch.then or not branch.orelse for branch in facts.body.of(If)),
    "shared_yield": values.yields_one_value_twice,
    "close_constants": values.has_close_constants,
    "same_operands": lambda facts: any(len(set(node.args)) < len(node.args) for node in facts.body.of(Apply)),
    "runtime_operand": has_runtime_operand,
    "column_tile": values.has_column_tile,
    "moving_load": values.has_moving_load,
    "rank1_store": values.stores_one_axis,
    "tail_crosses_loop": values.tail_crosses_a_loop,
    "odd_tiling": values.has_odd_tiling,
    "slice_across_tiles": values.slices_across_tiles,
    "scalar_read": lambda facts: facts.body.of(Read),
    "scalar_write": lambda facts: facts.body.of(Write),
    "several_kernels": lambda facts: len(facts.case.kernels) > 1,
    "returns_reordered": calls.reorders_its_returns,
    "renamed_argument": calls.gets_a_renamed_tensor,
    "entry_scalars": calls.gets_an_entry_scalar,
    "reads_scratch": calls.reads_scratch,
    "writes_scratch": calls.writes_scratch,
}
