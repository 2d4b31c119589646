"""Draws the features of one case. Each case has its own subset, so that features meet in pairs (swarm testing)."""

from collections.abc import Sequence
from random import Random

from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.builder.policy import FOCUS_WEIGHT, Policy, Settings
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.features.vector.arithmetic import BASIC_GENERATORS
from fuzzgen.generate.whole_cases.wishes import Wish
from fuzzgen.ir.types import DType
from fuzzgen.targets.target import Target

_SWARM_SIZES = (2, 4, 6, 8, 11, 14, 18, 24)
"""How many of the entry's features a case draws. Small sets keep small, simple cases common."""
_SMALL_SWARM = 8
"""A case with so few features leaves room for a rare one, which it then favours."""
_VARIANT_SHARE = 0.5
"""A drawn syntax variant always shows, where most features only may, and it costs a parse. So half are dropped."""
_OPTION_SHARE = 0.25
"""An option of the compiler matters only beside a few features, so it gets this chance on top of the draw."""
_GROUP_SHARES = {Group.CUBE: 0.6, Group.RANKS: 0.18}
_COMPANIONS = 5
"""The features of these groups are many, and show in each other's kernels. Of the cases that draw one, this share gets
up to so many more, and the rest lose theirs."""
_BESIDE_A_FOCUS = 0.3
_LIKED_SHARE = 0.5
_WEIGHTS = (0.5, 1.0, 2.0)


def available(entry: Entry, target: Target) -> list[str]:
    return sorted((entry.features & target.features).difference(entry.dtypes.banned))


def draw_policy(rng: Random, entry: Entry, target: Target, focus: Sequence[str], starved: Sequence[str]) -> Policy:
    """The features in `focus` are on whatever is drawn. Known bugs have made the `starved` ones rare."""
    offered = [name for name in available(entry, target) if not FEATURES[name].is_rewrite]
    drawn = rng.sample(offered, min(len(offered), rng.choice(_SWARM_SIZES)))
    if not focus and len(drawn) <= _SMALL_SWARM and len(offered) > max(_SWARM_SIZES):
        rare_ones = [name for name in offered if FEATURES[name].is_rare]
        focus = rng.sample(rare_ones, min(len(rare_ones), 1))
        if hungry := [name for name in starved if name in offered]:
            focus = [*focus, rng.choice(hungry)]
    if len(drawn) < len(offered):
        drawn = [name for name in drawn if not FEATURES[name].is_variant or rng.random() < _VARIANT_SHARE]
    for group, share in _GROUP_SHARES.items():
        members = [name for name in offered if FEATURES[name].group is group]
        # A short list of features that names the ranks asks for such cases.
        is_asked_for = group is Group.RANKS and len(offered) <= max(_SWARM_SIZES)
        if len(drawn) < len(offered) and not is_asked_for and not set(members).isdisjoint(drawn):
            if rng.random() < share:
                drawn += rng.choices(members, k=rng.randint(0, _COMPANIONS))
            else:
                drawn = [name for name in drawn if name not in members] or drawn
    if any(FEATURES[name].group is Group.RANKS for name in focus):
        # One such feature alone gives only the plainest exchanges.
        drawn += [name for name in offered if FEATURES[name].group is Group.RANKS and rng.random() < _BESIDE_A_FOCUS]
    drawn += [name for name in offered if FEATURES[name].is_option and rng.random() < _OPTION_SHARE]
    liked = [each.name for name in (*drawn, *focus) for each in FEATURES[name].likes if each.name in offered]
    drawn += [name for name in dict.fromkeys(liked) if rng.random() < _LIKED_SHARE]
    weights = {FEATURES[name]: rng.choice(_WEIGHTS) for name in sorted({*drawn, *entry.always_on})}
    weights |= {FEATURES[name]: FOCUS_WEIGHT for name in focus}
    return Policy(weights, BASIC_GENERATORS, fixed=[FEATURES[name] for name in entry.always_on])


def settings_of(entry: Entry, wish: Wish, broken_ops: Sequence[str]) -> Settings:
    return Settings(
        tensor_init_type=entry.tensor_init_type,
        exact=entry.numerics == "exact",
        max_for_loop_iterations=entry.max_for_loop_iterations,
        max_depth=entry.max_depth,
        depth_decay=entry.depth_decay,
        probabilities={"loop": entry.for_loop_probability, "branch": entry.if_else_probability},
        wanted_op=wish.favoured_op,
        banned_ops=frozenset((*entry.ops.banned, *broken_ops)),
        input_dtype=wish.dtype,
        banned_dtypes=frozenset(DType(name.upper()) for name in entry.dtypes.banned),
    )
