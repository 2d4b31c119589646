"""Draws one whole case from a config entry, trying again until one is valid."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from fuzzgen.errors import InputError
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature
from fuzzgen.generate.builder.refusals import REFUSALS, Tally, require_interesting
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.losses import lacking_in, losses_of
from fuzzgen.generate.program import Program
from fuzzgen.generate.steering.clashes import starved_features
from fuzzgen.generate.steering.repairing import Unwanted
from fuzzgen.generate.whole_cases.assembly import Assembly
from fuzzgen.generate.whole_cases.policy import available, draw_policy, settings_of
from fuzzgen.generate.whole_cases.respelling import with_rewrites
from fuzzgen.generate.whole_cases.wishes import Wish, matching, wish_for
from fuzzgen.ir.case import Case
from fuzzgen.oracle.evaluate import tolerance
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.target import Target

_FOCUSED_TRIES = 10
"""After so many tries, a case no longer keeps to its focus, or to the feature whose turn it is."""
_STRICT_TRIES = 30
"""After so many, it no longer avoids known bugs, and need not fit the config's tolerance."""
_TRIES = 45
_PATIENCE_FOR_AN_OP = 4
"""A case that must have an op gets this many times as many tries of each kind."""
_REWRITTEN_SHARE = 0.5
_WHOLE_CASE = "whole case"


def generate(
    entry: Entry,
    instance: int,
    target: Target,
    avoid: Sequence[Unwanted] = (),
    focus: Sequence[str] = (),
    tally: Tally | None = None,
    dialect: Dialect | None = None,
) -> Program:
    """The case depends on nothing but the arguments. It has no trigger of `avoid`, unless the entry forces one.

    `focus` has the features to favour, or one op. `tally` is told how each attempt of each generator ended.
    The case has nothing that `dialect` lacks, which by default is that of the installed compiler.
    """
    rng = Random(f"{entry.seed}/{entry.name}/{instance}")
    tally, avoid = tally or Tally(), tuple(avoid)
    starved = starved_features(avoid)
    dialect = dialect or dialect_of(target.name)
    lost = losses_of(target, dialect)
    due = [name for name in _due_features(entry, instance, target, avoid) if name not in lost.features]
    features = [name for name in focus if name in FEATURES]
    favoured_op = next((name for name in focus if name not in FEATURES), None)
    wish = wish_for(entry, instance, target, favoured_op, lost.whole_ops)
    patience = _PATIENCE_FOR_AN_OP if wish.op else 1
    for attempt in range(_TRIES * patience):
        is_focused = attempt < _FOCUSED_TRIES * patience
        strict = attempt < _STRICT_TRIES * patience
        options = _draw_options(rng, entry, target, wish, lost.planners)
        own_focus = (*features, *due) if is_focused else ()
        policy = draw_policy(rng, entry, target, [*own_focus, *wish.features], starved)
        avoided = _all_but_the_wished(avoid, wish) if strict else ()
        policy.disable([FEATURES[name] for name in lost.features])
        broken_ops = [*(trigger.only_op for trigger in avoided if trigger.only_op), *lost.whole_ops]
        settings = settings_of(entry, wish, broken_ops)
        b = Builder(rng, target.limits[options.backend], policy, settings)
        try:
            with np.errstate(all="ignore"):
                program = _try_once(b, entry, options, avoided, strict)
            # A generator of its own keeps the rest of a case the same, whichever rewrites are on.
            spelling = Random(f"{entry.seed}/{entry.name}/{instance}/{attempt}")
            if any(FEATURES[name].is_rewrite for name in own_focus) or spelling.random() < _REWRITTEN_SHARE:
                offered = set(available(entry, target)).difference(lost.features)
                program = with_rewrites(program, offered, spelling, avoided, own_focus)
            lacking = lacking_in(program.case, program.types, target, dialect)
            require_interesting(not lacking, f"this compiler has no {', '.join(lacking)}")
            require_interesting(wish.is_granted_by(program), "no generator could use the op with these shapes and keys")
            if is_focused:
                require_interesting(all(map(program.has_feature, due)), "it lacks a feature that the config names")
        except REFUSALS as refusal:
            tally.count(_WHOLE_CASE, refusal)
            reason = str(refusal)
        else:
            tally.count(_WHOLE_CASE, None)
            return program
        finally:
            tally.update(b.tally)
    wanted = f"valid case with {wish}" if wish.op or wish.dtype else "valid case"
    raise InputError(f"{entry.name}: no {wanted} in {_TRIES * patience} tries. The last one failed because {reason}.")


def _all_but_the_wished(avoid: Sequence[Unwanted], wish: Wish) -> Sequence[Unwanted]:
    return [trigger for trigger in avoid if trigger.only_op != wish.op] if wish.op else avoid


def _due_features(entry: Entry, instance: int, target: Target, avoid: Sequence[Unwanted]) -> list[str]:
    """The features that an entry names take turns, so that each is made."""
    never = {feature.name for feature in _always_avoided(avoid)}
    named = [name for name in entry.named_features if name in target.features and name not in never]
    return [named[instance % len(named)]] if named else []


def _always_avoided(avoid: Sequence[Unwanted]) -> list[Feature]:
    return [FEATURES[trigger.only_feature] for trigger in avoid if trigger.only_feature]


def _try_once(b: Builder, entry: Entry, options: Case, avoid: Sequence[Unwanted], strict: bool) -> Program:
    b.policy.disable(_always_avoided(avoid))
    variants = tuple(feature.name for feature in b.policy.weights if feature.is_variant)
    switches = tuple(feature.name for feature in b.policy.weights if feature.is_option)
    program = Assembly(b, entry, replace(options, variants=variants, options=switches), avoid).program()
    if strict and (entry.atol is not None or entry.rtol is not None):
        fits = all(np.all(each.slack <= tolerance(program.case, each)) for each in program.outputs.values())
        require_interesting(fits, "a correct compiler could exceed atol and rtol")
    return program


def _draw_options(rng: Random, entry: Entry, target: Target, wish: Wish, lost_planners: Sequence[str]) -> Case:
    """Returns a case without tensors, kernels or statements."""
    planners = matching(entry.planner, target.planners)
    return Case(
        label=entry.name,
        target=target.name,
        tensors=(),
        kernels=(),
        main=(),
        backend=rng.choice(wish.backends),
        planner=rng.choice([each for each in planners if each not in lost_planners] or planners),
        description=entry.description,
        atol=entry.atol,
        rtol=entry.rtol,
    )
