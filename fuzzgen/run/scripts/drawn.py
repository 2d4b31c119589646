"""Judges a program on drawn inputs, at several sizes of its dynamic dimensions. For a child only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.emulator import Malformed
from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.scripts.captured import INTERPRETER
from fuzzgen.run.scripts.comparing import (
    MEANING,
    Comparison,
    compare_with_meaning,
    meaning_of,
    mismatch_with,
    transfer_notes,
    unwritten_elements,
)
from fuzzgen.run.scripts.golden import Golden
from fuzzgen.run.scripts.request import Checked, CheckRequest
from fuzzgen.run.scripts.sizes import sizes_for, trials
from fuzzgen.targets.activity import doing
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.definitions import DRAWS, draw_arguments
from fuzzgen.targets.pl.capturing.device import Launch, MockDevice, entry_of, signature_in
from fuzzgen.targets.pl.capturing.dimensions import dynamic_names, tile_sizes
from fuzzgen.targets.pl.capturing.install import load
from fuzzgen.targets.pl.interpreter.values import NoMeaning

_DIM_HINT = "If the kernel takes only some sizes, name them with --dim NAME=SIZES."


@dataclass(frozen=True)
class _Trial:
    sizes: Mapping[str, int]
    checked: Checked
    comparison: Comparison
    unwritten: Mapping[str, int]
    """The elements of each output that get no value, where no golden says which ones must."""


class DrawnCheck:
    def __init__(
        self,
        request: CheckRequest,
        device: MockDevice,
        folder: Path,
        golden: Callable[..., Any] | None,
        on_launch: Callable[[Launch], None],
    ) -> None:
        """`folder` has the compiled program. `on_launch` is given the launch that decides each size."""
        self._request, self._device, self._folder, self._golden = request, device, folder, golden
        self._on_launch = on_launch
        compilation = device.compilation_of(folder)
        assert compilation is not None
        try:
            self._parameters = signature_in(folder, compilation).parameters
        except Malformed:
            raise InputError(f"{request.path}: the program has no single entry. Call it from a script.") from None
        self._program = compilation.program
        self._function = self._program.get_function(entry_of(folder))

    def run(self) -> Checked:
        """Stops at the first size that fails."""
        choices = self._choices()
        done: list[_Trial] = []
        for sizes in trials(choices):
            trial = self._try(sizes)
            done.append(replace(trial, checked=_beside_first(trial, done[0])) if done else trial)
            if done[-1].checked.outcome.verdict in FAILING:
                break
        passed = [trial for trial in done if trial.checked.outcome.verdict is Verdict.PASS]
        if len(passed) == len(done):
            tried = "; ".join(f"{name}={','.join(map(str, sizes))}" for name, sizes in choices.items())
            return done[0].checked.with_notes(tried and f"Sizes: {tried}.")
        worst = min(done, key=lambda trial: (trial.checked.outcome.verdict not in FAILING, trial in passed))
        if not choices:
            return worst.checked
        others = f" It passes at {'; '.join(_spelled(trial.sizes) for trial in passed)}." if passed else ""
        hint = "" if len(self._request.dims) == len(choices) else f" {_DIM_HINT}"
        return worst.checked.with_notes(f"Sizes: {_spelled(worst.sizes)}.{others}{hint}")

    def _choices(self) -> dict[str, tuple[int, ...]]:
        names, given = dynamic_names(self._function), dict(self._request.dims)
        for name in given:
            if name not in names:
                has = f"Its dynamic dimensions are {', '.join(names)}." if names else "It has no dynamic dimension."
                place = f"{self._request.path}: --dim {name}"
                raise InputError(f"{place}: the program has no such dimension. {has}{did_you_mean(name, names)}")
        usual = tuple(sizes_for(tile_sizes(self._program))) if names else ()
        return {name: given.get(name, usual) for name in names}

    def _try(self, sizes: Mapping[str, int]) -> _Trial:
        """Other inputs are drawn if the first give no verdict."""
        seed = self._request.seed
        for description, draw in DRAWS.items():
            launches: list[Launch] = []
            self._device.on_launch = launches.append
            given = draw_arguments(self._parameters, self._function, sizes, draw, seed)
            self._device.launch(load(self._folder)[0], given)
            (launch,) = launches
            comparison = compare_with_meaning(launch)
            checked = self._verdict(launch, comparison).with_notes(f"Inputs: {description}, seed {seed}.")
            if checked.outcome.verdict is not Verdict.INCONCLUSIVE:
                break
        self._on_launch(launch)
        return _Trial(sizes, checked, comparison, {} if self._golden else unwritten_elements(launch))

    def _verdict(self, launch: Launch, comparison: Comparison) -> Checked:
        if comparison.mistake:
            message = f"The drawn inputs may not suit the program: {comparison.mistake}."
            checked = Checked.inconclusive("unsuitable inputs", f"{message} Call it from a script with your own.")
            return replace(checked, line=launch.faults[0].origin)
        if comparison.failure is not None:
            return comparison.failure
        if self._golden is not None and launch.before is not None:
            return self._by_golden(launch, comparison, self._golden)
        for name, count in unwritten_elements(launch).items():
            if count == launch.staged.arguments[name].numel():
                return Checked.inconclusive("no reference", f"No element of the output {name} gets a value.")
        for reason in [*comparison.unchecked.values()] if launch.outputs else ["it has no output"]:
            return Checked.inconclusive("no reference", f"The source gives no reference: {reason}.")
        return Checked(Outcome(Verdict.PASS), MEANING).with_notes(*transfer_notes(launch))

    def _by_golden(self, launch: Launch, comparison: Comparison, function: Callable[..., Any]) -> Checked:
        """The results are not against the meaning of the source, as far as it has one."""
        assert launch.before is not None
        request, parameters = self._request, self._parameters
        inputs = [each.name for each in parameters if each.direction != "Out"]
        outputs = [each.name for each in parameters if each.direction != "In"] or launch.outputs
        place = f"{request.path}: --golden {request.golden}"
        golden = Golden(place, function, inputs, outputs, request.rtol, request.atol)
        source = ir.python_print(self._program, format=False)
        expectation = golden.expectation(launch.before, launch.after, _rounding(launch), source)
        tolerance = expectation.reference.typical_tolerance()
        description = f"{request.golden}(), with a tolerance of {tolerance:.2g} (the median)"
        if wrong := mismatch_with(launch, expectation.reference, description):
            if comparison.unchecked:
                return wrong
            note = "The results are what the source means, so the source and the golden differ."
            return replace(wrong, captured=None).with_notes(note)
        reasons = {name: why for name, why in comparison.unchecked.items() if name not in expectation.written}
        if not expectation.written:
            reasons = {"": f"{request.golden}() gives only NaN, or changes nothing"}
        reasons |= expectation.loose() | expectation.passed_by_zeros()
        for reason in reasons.values():
            return replace(Checked.inconclusive("no reference", f"It proves nothing: {reason}."), reference=description)
        return Checked(Outcome(Verdict.PASS), description if comparison.unchecked else f"{description}, and {MEANING}")


def _rounding(launch: Launch) -> dict[str, Any]:
    """Returns how far each output may be from a golden, where the meaning of the source can tell."""
    try:
        with doing(INTERPRETER):
            expectation = meaning_of(launch).golden_expectation()
    except NoMeaning:
        return {}
    # Where the source leaves a value undefined and the golden wants one, the source is wrong.
    tolerances = {name: np.nan_to_num(each, posinf=0) for name, each in expectation.reference.tolerances.items()}
    return {name: tolerances[name] for name in tolerances.keys() - expectation.loose()}


def _beside_first(trial: _Trial, first: _Trial) -> Checked:
    """What a program does right at one size and not at another is a mistake, and not the fault of the inputs."""
    if first.checked.outcome.verdict is not Verdict.PASS or trial.checked.outcome.verdict in FAILING:
        return trial.checked
    if trial.comparison.failure is not None:
        return trial.comparison.failure
    for name, count in trial.unwritten.items():
        if name not in first.unwritten:
            message = f"{count} elements of {name} get no value, though all of them do at {_spelled(first.sizes)}."
            return Checked(Outcome(Verdict.MISMATCH, "part of an output is not written", message))
    return trial.checked


def _spelled(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())
