"""Computes expected outputs and tolerances by interpreting the program's IR before any pass."""

import time
from typing import Any

import numpy as np

from fuzzgen.runner.reference import Reference
from fuzzgen.targets.pl.interpreter.statements import Interpreter
from fuzzgen.targets.pl.interpreter.values import Arithmetic, Array, NoMeaning, epsilon, is_float
from fuzzgen.targets.tensors import Arguments, Tensors, copied, tensors_of

CPU_SECONDS = 6.0
"""For each run."""
_MOVED_RUNS = [(seed, sign) for seed in (1, 2) for sign in (1, -1)]
_MARGIN = 8
"""The tolerance, in multiples of the furthest that an element moved."""
_LOOSE = 0.1
"""An element whose tolerance is more than this share of its tensor's largest value checks next to nothing."""
_MOST_LOOSE = 0.1
"""The share of a tensor's written elements that may be loose."""


def reference_from_meaning(program: Any, entry: str, arguments: Arguments, strict: bool = False) -> Reference:
    """Raises `NoMeaning`. With `strict`, it does so for a single loose element."""

    def run(arithmetic: Arithmetic) -> Tensors:
        values = copied(arguments)
        Interpreter(program, arithmetic, time.process_time() + CPU_SECONDS).run(entry, list(values.values()))
        return tensors_of(values)

    before, exact = tensors_of(arguments), run(Arithmetic())
    written = {name: _differs(before[name], exact[name]) for name in before}
    spreads: dict[str, Array] = {}
    for seed, sign in _MOVED_RUNS:
        try:
            moved = run(Arithmetic(seed, sign))
        except NoMeaning as error:
            # Not `InvalidProgram`: the source is not at fault for what happens with values that were moved.
            raise NoMeaning(str(error)) from None
        for name in before:
            differs = _differs(exact[name], moved[name])
            if differs.any():
                written[name] |= differs
                spreads[name] = np.maximum(spreads.get(name, 0), _distance(exact[name], moved[name], differs))
    expected = {name: exact[name] for name in before if written[name].any()}
    if not expected:
        raise NoMeaning("it changes none of its tensors")
    tolerances = {name: _tolerance(exact[name], spreads.get(name), written[name]) for name in expected}
    for name, values in expected.items():
        if _loose_share(values[written[name]], tolerances[name][written[name]]) > (0 if strict else _MOST_LOOSE):
            raise NoMeaning(f"too much of {name} is undefined, is no number, or depends on rounding")
    return Reference(expected, tolerances)


def _differs(a: Array, b: Array) -> Array:
    bits = f"u{a.itemsize}"
    return np.asarray(a.view(bits) != b.view(bits))


def _distance(a: Array, b: Array, differs: Array) -> Array:
    with np.errstate(invalid="ignore"):
        distance = np.abs(a.astype(np.float64) - b.astype(np.float64))
    return np.where(differs, np.nan_to_num(distance, nan=np.inf, posinf=np.inf), 0)


def _tolerance(values: Array, spread: Array | None, written: Array) -> Array:
    if spread is None:
        return np.zeros(values.shape)
    finite = spread[written & np.isfinite(spread)]
    # By chance an element may move little in all four runs, so none gets less than most of its tensor.
    usual = np.quantile(finite, 0.9) if finite.size else 0
    tolerance = _MARGIN * np.maximum(spread, usual)
    if is_float(values.dtype):
        tolerance += epsilon(values.dtype) * np.nan_to_num(np.abs(values.astype(np.float64)), posinf=0)
    return np.where(written, tolerance, 0)


def _loose_share(values: Array, tolerance: Array) -> float:
    sizes = np.abs(values.astype(np.float64))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return float(np.mean((tolerance > _LOOSE * largest) | np.isnan(sizes)))
