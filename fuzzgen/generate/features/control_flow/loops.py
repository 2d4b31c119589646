"""Loops that carry values: their kinds, their bounds, and the ways in which values go round."""

from collections import Counter
from collections.abc import Callable, Sequence

from fuzzgen.generate.builder.blocks import OpenLoop, Range
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import (
    combine,
    fresh,
    partner,
    repeatable,
    require_dependence,
    store_in_new_output,
    unmarked,
)
from fuzzgen.generate.features.control_flow.indices import RUNTIME_SCALARS, condition_on, runtime_data
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Jump, JumpKind, Loop, LoopKind
from fuzzgen.ir.types import require
from fuzzgen.kernel_facts import loops
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.kernel_facts.loops import carrying_loops, has_loop_that


def _bounds(b: Builder, kind: LoopKind) -> Range:
    most = b.settings.max_for_loop_iterations
    if kind != "unroll" and b.maybe(RUNTIME_SCALARS, 0.4):
        return Range(0, arith("min", runtime_data(b), most), 1)
    if b.maybe(ZERO_ITERATIONS):
        count = 0
    elif b.maybe(ONE_ITERATION):
        count = 1
    else:
        count = b.rng.randint(min(2, most), most)
    if kind == "unroll" and b.limits.floor_division and b.chance(0.2):
        return Range(count, 0, -1)
    start, step = (0, 1) if b.chance(0.7) else (b.rng.randint(0, 3), b.rng.randint(1, 3))
    return Range(start, start + count * step, step)


def _initial_values(b: Builder, x: str) -> list[str]:
    if b.maybe(CARRY_ROTATE, 0.8):
        count = 3
    elif b.maybe(CARRY_SWAP, 0.8):
        count = 2
    else:
        count = b.rng.choice((1, 1, 2))
    if b.maybe(CARRY_PASS):
        count += 1
    inits = [unmarked(b, x)]
    while len(inits) < count:
        other = partner(b, x)
        # Values that start equal would hide a wrong order, so that is rare.
        if other in inits and b.chance(0.9):
            other = fresh(b, b.tile(x))
        inits.append(unmarked(b, other))
    return inits


def _next_values(b: Builder, loop: OpenLoop, inits: Sequence[str], first: Sequence[OpGenerator]) -> list[str]:
    several = len(inits) > 1
    turning = several and b.has(CARRY_SWAP if len(inits) == 2 else CARRY_ROTATE)
    passing = several and b.maybe(CARRY_PASS, 0.8)
    if not b.has(INIT_REUSE):
        b.block.pool = [name for name in b.block.pool if name not in inits]
    nexts = []
    for position, (value, init) in enumerate(zip(loop.values, inits, strict=True)):
        only_turns = turning and not first and (position > 0 or b.chance(0.3))
        only_passes = passing and position == len(inits) - 1
        if not (only_turns or only_passes):
            if b.maybe(INIT_REUSE, 0.3):
                value = combine(b, value, init)
            value = unmarked(b, repeatable(b, grow(b, value, b.rng.randint(1, 3), first), loop.values))
            first = ()
        nexts.append(value)
    return [*nexts[1:], nexts[0]] if turning else nexts


def _kind_and_jump(b: Builder) -> tuple[LoopKind, JumpKind | None]:
    jumps = [kind for kind, feature in _JUMPS.items() if b.maybe(feature, 0.7)]
    if b.has(JUMPS_PAST_YIELDS):
        jumps = jumps or list(_JUMPS)
    jump = b.rng.choice(jumps) if jumps else None
    kinds = [kind for kind, feature in _CARRYING_KINDS.items() if b.maybe(feature, 0.7)]
    kinds = [kind for kind in kinds if jump is None or jump in b.limits.jumps.get(kind, ())]
    return b.rng.choice(kinds or ["range"]), jump


def carrying_loop(b: Builder, x: str, first: Sequence[OpGenerator] = ()) -> str:
    """`first` are generators to run in the body."""
    kind, jump = _kind_and_jump(b)
    if b.context.depth + 1 < b.settings.max_depth and b.maybe(NESTED_LOOPS, 0.8):
        first = (*first, OpGenerator(carrying_loop))
    inits = _initial_values(b, x)
    start, stop, step = _bounds(b, kind)
    jumps_early = b.chance(0.5)

    with b.loop(stop, start, step, kind, carry=inits, may_jump=jump is not None) as loop:
        if jump and jumps_early:
            loop.jump(jump, condition_on(b, loop.index))
        nexts = _next_values(b, loop, inits, first)
        if jump and not jumps_early:
            loop.jump(jump, condition_on(b, loop.index), nexts)
            nexts[0] = unmarked(b, grow(b, nexts[0], 1))
        loop.next(*nexts)

    require_dependence(b, loop.results, inits[0])
    result = tell_apart(b, loop.results)
    return combine(b, result, inits[0]) if b.maybe(INIT_REUSE, 0.7) else result


def tell_apart(b: Builder, values: Sequence[str]) -> str:
    """Returns one value in which each has another weight. A sum would hide a swap, and a difference what they share."""
    result, *others = values
    for other in others:
        result = b.apply("sub", b.apply("add", result, result), other)
    return result


def loops_in_a_row(b: Builder, x: str) -> str:
    x = carrying_loop(b, x)
    return carrying_loop(b, x) if b.maybe(LOOP_SEQUENCE, 0.8) else x


def jumping_loop(b: Builder, x: str) -> str:
    """Known bugs rule out many loops that both carry values and jump, so these get tries of their own."""
    require(b.context.depth < b.settings.max_depth, "blocks are nested deeply enough")
    return carrying_loop(b, x)


def skipping_loop(b: Builder, x: str) -> str:
    """Adds a loop that carries nothing, and whose jump decides which tiles of an output of its own it writes."""
    kind = b.rng.choice([kind for kind, feature in _JUMPS.items() if b.has(feature)])
    jumps_last = kind == "break" and b.chance(0.6)
    with b.loop(b.rng.randint(2, 4), may_jump=True) as loop:
        if not jumps_last:
            loop.jump(kind, condition_on(b, loop.index))
        store_in_new_output(b, grow(b, x, 1))
        if jumps_last:
            loop.jump(kind, condition_on(b, loop.index))
    return x


def _has_loop_of_kind(kind: LoopKind) -> Callable[[Facts], bool]:
    return lambda facts: any(loop.kind == kind for loop in facts.body.of(Loop))


def _has_loop_that_runs(iterations: int) -> Callable[[Facts], bool]:
    return lambda facts: any(loop.iterations == iterations for loop in facts.body.of(Loop))


def _has_jump(kind: JumpKind) -> Callable[[Facts], bool]:
    return lambda facts: any(jump.kind == kind for jump in facts.body.of(Jump))


def _has_loops_in_a_row(facts: Facts) -> bool:
    return any(count > 1 for count in Counter(id(loop.block) for loop in carrying_loops(facts)).values())


_LOOPS = OpGenerator(loops_in_a_row, opens="loop")
_JUMPING = (OpGenerator(jumping_loop), OpGenerator(skipping_loop, weight=3), OpGenerator(skipping_loop, opens="loop"))


def _feature(name: str, description: str, recognise: Callable[[Facts], object], *more: OpGenerator) -> Feature:
    return Feature(name, Group.CONTROL_FLOW, description, recognise, (_LOOPS, *more))


FOR_LOOP = _feature("for_loop", "A loop that carries values", carrying_loops)
CARRY_SWAP = _feature("carry_swap", "Two carried values change places in each iteration", has_loop_that(loops.swaps))
CARRY_ROTATE = _feature("carry_rotate", "Three or more carried values rotate", has_loop_that(loops.rotates))
CARRY_PASS = _feature(
    "carry_pass",
    "A carried value passes through unchanged, or is set to one from outside",
    has_loop_that(loops.passes_a_value_through),
)
INIT_REUSE = _feature(
    "init_reuse", "A loop's initial value is also read inside or after it", has_loop_that(loops.reuses_init)
)
ZERO_ITERATIONS = _feature("zero_trips", "A loop that never runs", _has_loop_that_runs(0))
ONE_ITERATION = _feature("one_trip", "A loop that runs once", _has_loop_that_runs(1))
LOOP_SEQUENCE = _feature("loop_sequence", "Loops in a row", _has_loops_in_a_row)
NESTED_LOOPS = _feature("nested_loops", "A loop that carries values inside another", has_loop_that(loops.is_nested))
WHILE_LOOP = _feature("while_loop", "A `while` loop", _has_loop_of_kind("while"))
BREAK = _feature("break", "Leaves a loop early", _has_jump("break"), *_JUMPING)
CONTINUE = _feature("continue", "Ends an iteration early", _has_jump("continue"), *_JUMPING)
JUMPS_PAST_YIELDS = Feature(
    "jumps_past_yields",
    Group.SYNTAX,
    "`continue` or `break` in a loop that yields its values with `pl.yield_`",
    lambda facts: "jumps_past_yields" in facts.case.variants,
    (_LOOPS,),
    is_variant=True,
)
UNROLL = _feature("unroll", "An unrolled loop", _has_loop_of_kind("unroll"))
PIPELINE = _feature("pipeline", "A software-pipelined loop", _has_loop_of_kind("pipeline"))
PARALLEL = Feature("parallel", Group.CONTROL_FLOW, "A parallel loop over tiles", _has_loop_of_kind("parallel"))

_CARRYING_KINDS: dict[LoopKind, Feature] = {"while": WHILE_LOOP, "unroll": UNROLL, "pipeline": PIPELINE}
_JUMPS: dict[JumpKind, Feature] = {"break": BREAK, "continue": CONTINUE}
