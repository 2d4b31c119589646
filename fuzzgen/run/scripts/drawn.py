"""Judges a program on drawn inputs, at several sizes of its dynamic dimensions. For a child only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pypto import ir

from fuzzgen.emulator import Malformed
from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.scripts.blame.audits import rounding_of
from fuzzgen.run.scripts.blame.disagreements import of_disagreement
from fuzzgen.run.scripts.blame.disputes import Dispute
from fuzzgen.run.scripts.comparing import (
    Comparison,
    compare_with_meaning,
    mismatch_with,
    transfer_notes,
    unwritten_elements,
)
from fuzzgen.run.scripts.golden import Golden
from fuzzgen.run.scripts.judging import MEANING
from fuzzgen.run.scripts.launches import blamed
from fuzzgen.run.scripts.request import Blame, Checked, CheckRequest, Party
from fuzzgen.run.scripts.sizes import sizes_for, trials
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.definitions import DRAWS, draw_arguments, named
from fuzzgen.targets.pl.capturing.device import Launch, MockDevice, entry_of, signature_in
from fuzzgen.targets.pl.capturing.dimensions import dynamic_names, tile_sizes
from fuzzgen.targets.pl.capturing.install import load
from fuzzgen.targets.pl.interpreter.values import is_float

_DIM_HINT = "If the kernel takes only some sizes, name them with --dim NAME=SIZES."


@dataclass(frozen=True)
class _Trial:
    sizes: Mapping[str, int]
    checked: Checked
    launch: Launch
    unwritten: Mapping[str, int]
    """The elements of each output that get no value, where no golden says which ones must."""


class DrawnCheck:
    def __init__(
        self,
        request: CheckRequest,
        device: MockDevice,
        folder: Path,
        names: Mapping[str, Any],
        on_launch: Callable[[Launch], None],
    ) -> None:
        """`folder` has the compiled program, and `names` are the file's. `on_launch` gets one launch of each size."""
        self._request, self._device, self._folder, self._on_launch = request, device, folder, on_launch
        self._golden = None if request.golden is None else named(request.path, names, "--golden", request.golden)
        self._inputs = {} if request.inputs is None else named(request.path, names, "--inputs", request.inputs)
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
            blame = trial.checked.blame
            if len(done) == 1 and len(choices) > len(self._request.dims) and blame and blame.depends_on_inputs:
                # Nothing shows that the program is meant for even these sizes.
                return _unsuitable(trial.checked, _DIM_HINT).with_notes(f"Sizes: {_spelled(sizes)}.")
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
        seed, own = self._request.seed, self._own_inputs(sizes)
        for description, draw in DRAWS.items():
            launches: list[Launch] = []
            self._device.on_launch = launches.append
            given = draw_arguments(self._parameters, self._function, sizes, draw, seed, own)
            self._device.launch(load(self._folder)[0], given)
            (launch,) = launches
            comparison = compare_with_meaning(launch)
            drawn = f"{self._request.inputs}, and else {description}" if own else description
            checked = self._verdict(launch, comparison).with_notes(f"Inputs: {drawn}, seed {seed}.")
            if (
                not (is_suspect := self._may_not_suit(checked, own))
                and checked.outcome.verdict is not Verdict.INCONCLUSIVE
            ):
                break
            checked = _unsuitable(checked, is_suspect) if is_suspect else checked
        self._on_launch(launch)
        return _Trial(sizes, checked, launch, {} if self._golden else unwritten_elements(launch))

    def _own_inputs(self, sizes: Mapping[str, int]) -> Mapping[str, Any]:
        place, inputs = f"{self._request.path}: --inputs {self._request.inputs}", self._inputs
        try:
            inputs = inputs(**sizes) if callable(inputs) else inputs
        except Exception as error:
            raise InputError(
                f"{place}: called with ({_spelled(sizes)}), it raised {type(error).__name__}: {error}"
            ) from None
        if not isinstance(inputs, Mapping):
            raise InputError(f"{place}: it must give a dict by the names of parameters, not {type(inputs).__name__}")
        return inputs

    def _may_not_suit(self, checked: Checked, own: Mapping[str, Any]) -> str:
        """Drawn integers may be indices or counts, so a source that goes astray with them may still be right."""
        names = [
            each.name
            for each in self._parameters
            if each.direction != "Out" and each.name not in own and not is_float(each.dtype) and each.dtype.itemsize > 1
        ]
        if names and checked.blame is not None and checked.blame.depends_on_inputs:
            return f"Give {', '.join(names)} with --inputs, or call it from a script."
        return ""

    def _verdict(self, launch: Launch, comparison: Comparison) -> Checked:
        if comparison.failure is not None:
            return comparison.failure if self._request.is_trial else blamed(launch, comparison.failure)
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
        expectation = golden.expectation(launch.before, launch.after, rounding_of(launch), source)
        tolerance = expectation.reference.typical_tolerance()
        description = f"{request.golden}(), with a tolerance of {tolerance:.2g} (the median)"
        if wrong := mismatch_with(launch, expectation.reference, description):
            name = next(iter(expectation.reference.wrong_elements(launch.before, launch.after)))
            dispute = Dispute.of(name, launch.after[name], expectation.reference.expected[name])
            return wrong if request.is_trial else wrong.blaming(of_disagreement(launch, dispute))
        reasons = {name: why for name, why in comparison.unchecked.items() if name not in expectation.written}
        if not expectation.written:
            reasons = {"": f"{request.golden}() gives only NaN, or changes nothing"}
        reasons |= expectation.loose() | expectation.passed_by_zeros()
        for reason in reasons.values():
            return replace(Checked.inconclusive("no reference", f"It proves nothing: {reason}."), reference=description)
        return Checked(Outcome(Verdict.PASS), description if comparison.unchecked else f"{description}, and {MEANING}")


def _unsuitable(checked: Checked, advice: str) -> Checked:
    assert checked.blame is not None
    blame = Blame(Party.INPUTS, f"The drawn inputs may not suit the program. {advice}", checked.line)
    return Checked.inconclusive("unsuitable inputs", checked.blame.why).blaming(blame)


def _beside_first(trial: _Trial, first: _Trial) -> Checked:
    """An output that is whole at one size and not at another shows a mistake, even with no golden."""
    if first.checked.outcome.verdict is not Verdict.PASS or trial.checked.outcome.verdict in FAILING:
        return trial.checked
    for name, count in trial.unwritten.items():
        if name not in first.unwritten:
            message = f"{count} elements of {name} get no value, though all of them do at {_spelled(first.sizes)}."
            failed = Checked(Outcome(Verdict.MISMATCH, "part of an output is not written", message))
            return failed.blaming(of_disagreement(trial.launch, None))
    return trial.checked


def _spelled(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())
