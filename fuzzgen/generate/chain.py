"""Grows a value by random moves, and folds in whatever they leave unread, so that every value reaches an output."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.draft import Move
from fuzzgen.ir.types import DType, Invalid, require
from fuzzgen.ops.casts import MODES

_FORK = 0.15
"""How often a move starts from an older value, which makes the chain a graph."""
_TRIES = 4
_FEATURE_WEIGHT = 3.0
"""Against 1 for a plain op, and only until the move has been made: the rest of the case is there for the others."""


def grow(b: Builder, x: str, ops: int, first: Sequence[Move] = ()) -> str:
    """A value of `x`'s type that depends on it, after about `ops` more ops. `first` are moves to try anyway."""
    draft, rng = b.draft, b.draft.rng
    others = set(b.unread) - {x}
    # Even if it has been read before, or a fork could leave the result independent of it.
    b.unread += [x] * (x not in b.unread)
    goal = draft.counts["ops"] + ops
    planned = [*first, *(move for move in draft.moves if ops > 1 and _opens_block(b, move))]
    free = [move for move in draft.moves if move.chance is None]
    weights = [_weight(b, move) for move in free]
    tile = b.tile(x)
    for _ in range(_TRIES * (ops + len(planned))):
        pending = [name for name in b.like(tile) if name in b.unread and name not in others and name != x]
        left = goal - draft.counts["ops"] - len(pending)
        if planned and (first or left <= len(planned) or rng.random() < 0.5):
            move = planned.pop(0)
            x = next(filter(None, (_attempt(b, move, x) for _ in range(_TRIES))), x)
        elif left > 0:
            (move,) = rng.choices(free, weights)
            source = rng.choice(b.like(tile)) if left > 1 and rng.random() < _FORK else x
            if result := _attempt(b, move, source):
                x = result
                weights[free.index(move)] = _weight(b, move)
        else:
            break
    return fold(b, x, [name for name in b.like(tile) if name in b.unread and name not in others])


def _opens_block(b: Builder, move: Move) -> bool:
    entry = b.draft.policy.entry
    if move.chance is None or b.depth >= entry.max_depth:
        return False
    return bool(b.draft.rng.random() < getattr(entry, move.chance) * entry.depth_decay**b.depth)


def _weight(b: Builder, move: Move) -> float:
    if not move.features:
        return move.weight
    leaning = max(b.draft.policy.weights.get(feature, 0.0) for feature in move.features)
    return move.weight * leaning * _FEATURE_WEIGHT / (1 + 3 * b.draft.counts[move.build.__name__])


def _attempt(b: Builder, move: Move, x: str) -> str | None:
    with suppress(Invalid), b.undoing():
        b.draft.counts[move.build.__name__] += 1
        return move.build(b, x)
    return None


def combine(b: Builder, x: str, y: str) -> str:
    """A value of `x`'s type that shows a change in either."""
    ops = ["add", "sub", "mul"]
    ops[:2] = b.draft.rng.sample(ops[:2], 2)
    for op in ops:
        with suppress(Invalid), b.undoing():
            return b.compute(op, x, y)
    raise Invalid("the values cannot be combined")


def fold(b: Builder, x: str, others: Iterable[str]) -> str:
    for other in others:
        if other != x:
            x = combine(b, x, other)
    return x


def plain(b: Builder, x: str) -> str:
    """A value that depends on `x` and can be carried out of a block."""
    tile = b.tile(x)
    return combine(b, b.fresh(replace(tile, marked=False)), x) if tile.marked else x


def convert(b: Builder, x: str, dtype: DType) -> str:
    """Through FP32, with a drawn rounding mode where casts are a feature."""
    if b.tile(x).dtype is dtype:
        return x
    if b.tile(x).dtype is not DType.FP32 and dtype is not DType.INT32:
        x = b.apply("widen", x, dtype=DType.FP32)
    if dtype is DType.FP32:
        return x
    require(b.tile(x).dtype is not DType.INT32, "already an integer")
    mode = b.draft.rng.choice(list(MODES)) if b.draft.has("casts") else "rint"
    return b.apply(f"{'to_int' if dtype is DType.INT32 else 'narrow'}_{mode}", x, dtype=dtype)


def few(b: Builder, x: str, least: int = 0) -> str:
    """Up to two more ops: enough to make a value a computed one."""
    return grow(b, x, b.draft.rng.randint(least, 2))
