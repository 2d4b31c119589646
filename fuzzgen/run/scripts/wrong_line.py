"""Finds the first source line whose tile is wrong, by comparing the emulator's tiles with the interpreter's."""

import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from fuzzgen.emulator.errors import EmulatorError, Place
from fuzzgen.emulator.program import execute
from fuzzgen.run.scripts.reference import CPU_SECONDS
from fuzzgen.targets.pl.capturing.device import Launch, signature_in
from fuzzgen.targets.pl.dialect.entry import words_of
from fuzzgen.targets.pl.interpreter.statements import Interpreter
from fuzzgen.targets.pl.interpreter.values import Arithmetic, Array, NoMeaning, Value
from fuzzgen.targets.tensors import copied

# Far above rounding. A smaller error is found at a later line, or not at all.
_CLOSE = 0.02


def _sums(values: Array) -> tuple[float, float]:
    """They do not depend on the layout or shape that the compiler gives a tile."""
    exact = values.astype(np.float64)
    return float(exact.sum()), float(np.abs(exact).sum())


def first_wrong_line(launch: Launch) -> str | None:
    """Returns `file:line`. A line that the compiler splits into smaller tiles is passed over."""
    if launch.before is None or launch.compilation is None or launch.host:
        return None
    emulated: dict[tuple[str, int, str], list[tuple[float, float]]] = defaultdict(list)
    wrong: list[str] = []

    def note(place: Place, values: Array) -> None:
        emulated[place.origin, values.size, values.dtype.name].append(_sums(values))

    def compare(span: Any, result: Value) -> None:
        line = f"{span.filename}:{span.begin_line}"
        seen, wanted = emulated.get((line, result.data.size, result.data.dtype.name)), _sums(result.data)
        if (
            seen
            and np.isfinite(wanted).all()
            and not (np.abs(np.subtract(seen, wanted)) <= _CLOSE * wanted[1]).all(1).any()
        ):
            wrong.append(line)
            raise NoMeaning

    with suppress(EmulatorError, NoMeaning), np.errstate(all="ignore"):
        signature, words = signature_in(launch.folder, launch.compilation), words_of(launch.compilation.program)
        arguments = list(copied(launch.before).values())
        execute(launch.folder, arguments, launch.writable, watch=note, signature=signature, words=words)
        interpreter = Interpreter(launch.compilation.program, Arithmetic(), time.process_time() + CPU_SECONDS, compare)
        interpreter.run(launch.entry, list(copied(launch.before).values()))
    return wrong[0] if wrong else None
