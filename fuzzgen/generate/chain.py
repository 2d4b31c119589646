"""Grows a value by random moves, and folds in whatever they leave unread, so that every value reaches an output."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from fuzzgen.generate.builder import Builder
from fuzzgen.generate.draft import Move
from fuzzgen.ir.types import DType, Invalid, require
from fuzzgen.ops.casts import MODES

_FORK = 0.15
"""How often a move starts from an older value, which makes the chain a graph."""
_TRIES = 4
_NESTING = 2
"""Moves grow values of their own. From this depth on they get plain ops only, or a kernel would never end."""
_FEATURE_WEIGHT = 3.0
"""Against 1 for a plain op, and only until the move has been made: the rest of the case is there for the others."""


def grow(b: Builder, x: str, ops: int, first: Sequence[Move] = (), joining: Sequence[str] = ()) -> str:
    """A value of `x`'s type that depends on it, after about `ops` more ops.

    `first` are moves to try anyway, and `joining` are unread values that the result must depend on too.
    """
    draft, rng = b.draft, b.draft.rng
    others = set(b.unread) - {x, *joining}
    # Even if it has been read before, or a fork could leave the result independent of it.
    b.unread += [x] * (x not in b.unread)
    goal = draft.counts["ops"] + ops
    if not ops and not first:
        return x
    planned = [*first, *(move for move in draft.moves if ops > 1 and _opens_block(b, move))]
    free = [move for move in draft.moves if move.chance is None and (draft.nesting < _NESTING or move.is_flat)]
    weights = [_weight(b, move) for move in free]
    tile = b.tile(x)
    for _ in range(_TRIES * (ops + len(planned))):
        left = goal - draft.counts["ops"] - len(set(b.unread) - others - {x})
        if planned and (first or left <= len(planned) or rng.random() < 0.5):
            move = planned.pop(0)
            x = next(filter(None, (_attempt(b, move, x) for _ in range(2))), x)
        elif left > 0:
            (move,) = rng.choices(free, weights)
            source = rng.choice(b.like(tile)) if left > 1 and rng.random() < _FORK else x
            x = _attempt(b, move, source) or x
            weights[free.index(move)] = _weight(b, move)
        else:
            break
    return fold(b, x, [name for name in b.like(tile) if name in b.unread and name not in others])


def _opens_block(b: Builder, move: Move) -> bool:
    entry = b.draft.policy.entry
    if move.chance is None or b.depth >= entry.max_depth or b.draft.nesting > b.depth:
        return False
    return bool(b.draft.rng.random() < getattr(entry, move.chance) * entry.depth_decay**b.depth)


def _weight(b: Builder, move: Move) -> float:
    if not move.features:
        return move.weight
    draft, name = b.draft, move.build.__name__
    leaning = max(draft.policy.weights.get(feature, 0.0) for feature in move.features)
    return move.weight * leaning * _FEATURE_WEIGHT / (1 + 3 * draft.counts[name]) / (1 + draft.refusals[name] ** 2)


def _attempt(b: Builder, move: Move, x: str) -> str | None:
    draft = b.draft
    draft.nesting += 1
    # Counted first, so that it does not draw itself for its own values.
    draft.counts[move.build.__name__] += 1
    result = b.attempt(lambda: move.build(b, x))
    draft.nesting -= 1
    if result is None:
        draft.counts[move.build.__name__] -= 1
        draft.refusals[move.build.__name__] += 1
    return result


def combine(b: Builder, x: str, y: str) -> str:
    """A value of `x`'s type that shows a change in either."""
    ops = ["add", "sub", "mul"]
    ops[:2] = b.draft.rng.sample(ops[:2], 2)
    for op in ops:
        if result := b.attempt(partial(b.compute, op, x, y)):
            return result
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
