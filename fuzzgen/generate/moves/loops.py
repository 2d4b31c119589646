"""Loops that carry values, in all the ways that values can go round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.chain import combine, fold, grow, plain
from fuzzgen.generate.draft import Move
from fuzzgen.generate.scalars import condition, runtime_data
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Carry, Jump, Loop, LoopKind

_KINDS: dict[str, LoopKind] = {"while_loop": "while", "unroll": "unroll", "pipeline": "pipeline"}
_JUMPS: tuple[Literal["break", "continue"], ...] = ("break", "continue")


def _range(b: Builder, kind: LoopKind) -> tuple[int, Index, int, int]:
    """Start, stop, step, and the most trips that there can be."""
    draft, rng = b.draft, b.draft.rng
    most = draft.policy.entry.max_for_loop_iterations
    count = 0 if draft.maybe("zero_trips") else 1 if draft.maybe("one_trip") else rng.randint(min(2, most), most)
    start, step = (0, 1) if rng.random() < 0.7 else (rng.randint(0, 3), rng.randint(1, 3))
    if kind != "unroll" and draft.maybe("runtime_scalars", 0.4):
        return 0, arith("min", runtime_data(b), most), 1, most
    if kind == "unroll" and draft.limits.floors and rng.random() < 0.2:
        return count, 0, -1, count
    return start, start + count * step, step, count


def _inits(b: Builder, x: str) -> list[str]:
    draft, rng = b.draft, b.draft.rng
    count = 3 if draft.maybe("carry_rotate", 0.8) else 2 if draft.maybe("carry_swap", 0.8) else rng.choice((1, 1, 2))
    inits = [plain(b, x)]
    while len(inits) < count + draft.maybe("carry_pass", 0.5):
        other = b.partner(x)
        # Values that start equal would hide a wrong order.
        inits.append(plain(b, other if other not in inits or rng.random() < 0.1 else b.fresh(b.tile(x))))
    return inits


def _nexts(body: Builder, carries: Sequence[Carry], first: Sequence[Move]) -> list[str]:
    draft, rng = body.draft, body.draft.rng
    names = [carry.name for carry in carries]
    turning = len(names) > 1 and draft.has("carry_swap" if len(names) == 2 else "carry_rotate")
    passing = len(names) > 1 and draft.maybe("carry_pass", 0.8)
    if not draft.has("init_reuse"):
        body.pool = [name for name in body.pool if all(name != carry.init for carry in carries)]
    nexts = []
    for position, name in enumerate(names):
        if (turning and (position or rng.random() < 0.3) and not first) or (passing and name == names[-1]):
            nexts.append(name)
            continue
        source = combine(body, name, carries[position].init) if draft.maybe("init_reuse", 0.3) else name
        nexts.append(plain(body, grow(body, source, rng.randint(1, 3), first)))
        first = ()
    return nexts[1:] + nexts[:1] if turning else nexts


def loop(b: Builder, x: str, first: Sequence[Move] = ()) -> str:
    """`first` are moves to make in the body."""
    draft, rng = b.draft, b.draft.rng
    jumps = [each for each in _JUMPS if draft.maybe(each, 0.7)]
    jump = rng.choice(jumps) if jumps else None
    kinds = [kind for feature, kind in _KINDS.items() if draft.maybe(feature, 0.7) and (kind == "while" or not jump)]
    kind: LoopKind = rng.choice(kinds) if kinds else "range"
    if b.depth + 1 < draft.policy.entry.max_depth and draft.maybe("nested_loops", 0.8):
        first = (*first, Move(loop))
    inits = _inits(b, x)
    start, stop, step, count = _range(b, kind)
    carries = tuple(Carry(draft.name("c"), init, init, draft.name("r")) for init in inits)
    header = Loop(draft.name("i"), start, stop, step, (), carries, kind)

    body = b.inside(header, max(count, 1))
    body.depth += 1
    body.skippable |= bool(jump) or not count or not isinstance(stop, int)
    nexts = _nexts(body, carries, first)
    statements = body.statements
    if jump:
        test = condition(body, header.index)
        if rng.random() < 0.5:
            statements.insert(0, Jump(jump, test, tuple(carry.name for carry in carries)))
        else:
            statements.append(Jump(jump, test, tuple(nexts)))
            nexts[0] = plain(body, grow(body, nexts[0], 1))
    carries = tuple(replace(carry, next=value) for carry, value in zip(carries, nexts, strict=True))
    b.add(replace(header, body=tuple(statements), carries=carries))
    result = carries[0].result
    for carry in carries[1:]:
        # Subtracting tells the results apart, where a sum would hide a swap.
        result = b.apply("sub", b.apply("add", result, result) if len(carries) > 2 else result, carry.result)
    return fold(b, result, inits[:1] * draft.maybe("init_reuse", 0.7))


def loops(b: Builder, x: str) -> str:
    x = loop(b, x)
    return loop(b, x) if b.draft.maybe("loop_sequence", 0.8) else x


def skipping(b: Builder, x: str) -> str:
    """A loop that carries nothing, and whose jump decides which tiles of an output of its own it writes."""
    draft = b.draft
    header = Loop(draft.name("i"), 0, count := draft.rng.randint(2, 4), 1, ())
    body = replace(b, dry=True, skippable=True).inside(header, count)
    kind = draft.rng.choice([each for each in _JUMPS if draft.has(each)])
    jump = Jump(kind, condition(body, header.index))
    body.emit(grow(body, x, 1))
    body.statements.insert(len(body.statements) * (kind == "break" and draft.rng.random() < 0.6), jump)
    b.add(replace(header, body=tuple(body.statements)))
    return x


_FEATURES = (
    *("for_loop", "carry_swap", "carry_rotate", "carry_pass", "init_reuse", "zero_trips", "one_trip"),
    *("loop_sequence", "nested_loops", *_KINDS, *_JUMPS),
)
MOVES = [Move(loops, _FEATURES, chance="for_loop_probability"), Move(skipping, _JUMPS, 0.7)]
