"""Grows a value by random op generators, and combines what they leave unread, so that every value reaches an output."""

from collections.abc import Sequence

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import OpGenerator
from fuzzgen.generate.builder.values import combine_all

_FORK = 0.15
"""How often a generator starts from an older value, which makes the chain a graph."""
_TRIES_FOR_EACH_OP = 4
MOST_NESTING = 2
"""Generators grow values of their own. From this depth on they get only flat ones, or a kernel would never end."""
_FEATURE_WEIGHT = 3.0
"""Against 1 for a basic generator. It falls once the case has the feature, which leaves room for the others."""


def grow(b: Builder, x: str, ops: int, first: Sequence[OpGenerator] = (), joining: Sequence[str] = ()) -> str:
    """Returns a value of `x`'s type that depends on it, after about `ops` more ops.

    `first` are generators to try in any case, and `joining` are unread values that the result must depend on too.
    """
    tile = b.tile(x)
    not_ours = set(b.block.unread) - {x, *joining}
    if x not in b.block.unread:
        # Otherwise a fork could leave the result independent of it.
        b.block.unread.append(x)
    if not ops and not first:
        return x

    goal = b.state.ops + ops
    fitting = [each for each in b.policy.generators if isinstance(each, OpGenerator) and each.fits(tile)]
    planned = [*first, *(each for each in fitting if ops > 1 and _opens_a_block(b, each))]
    drawable = [each for each in fitting if not each.opens and (each.flat or b.state.nesting < MOST_NESTING)]
    weights = [_weight(b, each) for each in drawable]
    for _ in range(_TRIES_FOR_EACH_OP * (ops + len(planned))):
        # Each unread value will cost one more op.
        left = goal - b.state.ops - len(set(b.block.unread) - not_ours - {x})
        if planned and (first or left <= len(planned) or b.chance(0.5)):
            generator = planned.pop(0)
            x = _attempt(b, generator, x) or _attempt(b, generator, x) or x
        elif left > 0:
            (generator,) = b.rng.choices(drawable, weights)
            source = b.rng.choice(b.recent_like(tile)) if left > 1 and b.chance(_FORK) else x
            x = _attempt(b, generator, source) or x
            weights[drawable.index(generator)] = _weight(b, generator)
        else:
            break
    return combine_all(b, x, [name for name in b.unread_like(tile) if name not in not_ours])


def grow_a_little(b: Builder, x: str, at_least: int = 0) -> str:
    """Adds up to two more ops: enough to make a value a computed one."""
    return grow(b, x, b.rng.randint(at_least, 2))


def _opens_a_block(b: Builder, generator: OpGenerator) -> bool:
    settings, depth = b.settings, b.context.depth
    if generator.opens is None or depth >= settings.max_depth or b.state.nesting > depth:
        return False
    return b.chance(settings.probabilities[generator.opens] * settings.depth_decay**depth)


def _weight(b: Builder, generator: OpGenerator) -> float:
    if generator in b.policy.basic:
        return generator.weight
    runs, refusals = b.state.runs[generator.name], b.tally.refusals(generator.name)
    return generator.weight * b.policy.generators[generator] * _FEATURE_WEIGHT / (1 + 3 * runs) / (1 + refusals**2)


def _attempt(b: Builder, generator: OpGenerator, x: str) -> str | None:
    def build() -> str:
        b.state.nesting += 1
        result = generator.build(b, x)
        b.state.nesting -= 1
        return result

    return b.attempt(generator.name, build)
