"""Compares one launch with the meaning of its source."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from fuzzgen.run.mismatch import find_mismatch
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.run.reference import Reference
from fuzzgen.run.scripts.captured import INTERPRETER
from fuzzgen.run.scripts.judging import MEANING
from fuzzgen.run.scripts.printing import captured_from
from fuzzgen.run.scripts.reference import CPU_SECONDS, Meaning
from fuzzgen.run.scripts.request import Checked
from fuzzgen.run.scripts.tolerances import Expectation
from fuzzgen.run.scripts.wrong_line import first_wrong_line
from fuzzgen.targets.activity import doing
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.pl.capturing.garbage import count_garbage
from fuzzgen.targets.pl.interpreter.values import NoMeaning
from fuzzgen.targets.pl.running.failures import emulator_failure

_FAULTS_SHOWN = 10
_SLOWER_THAN_THE_EMULATOR = 8
"""A large program gets this many times its time on the emulator for each run of the interpreter."""


@dataclass(frozen=True)
class Comparison:
    failure: Checked | None = None
    unchecked: Mapping[str, str] = field(default_factory=dict)
    """The outputs for which the meaning proves little or nothing, each with the reason."""


def compare_with_meaning(launch: Launch) -> Comparison:
    """What the compiler's own text shows comes first, so a bug has one symptom with and without the assembler."""
    comparison = _of_the_compilers_text(launch)
    if comparison.failure is None:
        for failure, check in ((launch.once_assembled, Check.VALUES), (launch.unbuildable, Check.BUILD)):
            if failure and failure.verdict is not Verdict.INCONCLUSIVE:
                return Comparison(Checked(replace(Outcome.of(failure), check=check), captured=captured_from(launch)))
    return comparison


def _of_the_compilers_text(launch: Launch) -> Comparison:
    with doing(INTERPRETER):
        if launch.faults:
            return _faulty(launch)
        try:
            return _compared(launch)
        except NoMeaning as error:
            reason = str(error)
        except MemoryError:
            reason = "interpreting it takes more memory than there is"
    return Comparison(_without_result(launch), dict.fromkeys(launch.outputs, reason))


def meaning_of(launch: Launch) -> Meaning:
    """Raises `NoMeaning`."""
    if launch.compilation is None:
        raise NoMeaning("another process compiled it")
    if launch.before is None:
        raise NoMeaning("an argument has a type that NumPy lacks")
    if launch.inherits_windows:
        raise NoMeaning("its windows keep values from an earlier launch")
    after = launch.after
    for one, other in combinations(after, 2):
        if {one, other} & launch.writable and np.may_share_memory(after[one], after[other]):
            raise NoMeaning(f"{one} and {other} share memory")
    seconds = max(CPU_SECONDS, _SLOWER_THAN_THE_EMULATOR * launch.seconds)
    ranks = launch.host.ranks if launch.host else 0
    return Meaning(launch.compilation.program, launch.entry, launch.before, launch.staged.undefined, seconds, ranks)


def mismatch_with(launch: Launch, reference: Reference, description: str) -> Checked | None:
    assert launch.before is not None
    mismatch = find_mismatch(reference, launch.before, launch.after)
    if mismatch is None:
        return None
    checked = Checked(mismatch, description, first_wrong_line(launch) or "", captured_from(launch, reference))
    return checked.with_notes(*transfer_notes(launch))


def unwritten_elements(launch: Launch) -> dict[str, int]:
    """Counts them for each `Out` tensor that has any."""
    undefined = [name for name in launch.outputs if name in launch.staged.undefined]
    return {name: count for name in undefined if (count := count_garbage(launch.staged.arguments[name]))}


def transfer_notes(launch: Launch) -> list[str]:
    """Says which values do not get to the device or back, since that explains many a failure."""
    staged = launch.staged
    notes = [
        f"{count} of the {staged.arguments[name].numel()} elements of {name} get no value. They are undefined, "
        "because an Out tensor is not copied to the device. Write them, or declare it pl.InOut."
        for name, count in unwritten_elements(launch).items()
    ]
    notes += [
        f"The compiler makes {name} an output, so a device does not get its values. To keep them, declare it pl.InOut."
        for name in staged.not_copied_in
        if count_garbage(staged.arguments[name])
    ]
    if launch.once_assembled and launch.once_assembled.verdict is Verdict.INCONCLUSIVE:
        notes.append(f"It assembles, but its flags are not checked: {launch.once_assembled.symptom}.")
    if launch.compilation is not None:
        notes += [
            f"The program writes to {name}, which is an input and is not copied back. "
            "If the caller needs it, declare it pl.Out or pl.InOut."
            for name in sorted(launch.writable & staged.not_copied_back)
        ]
    return notes


def _compared(launch: Launch) -> Comparison:
    expectations, after = meaning_of(launch).expectations(), launch.after
    assert launch.before is not None
    for expectation in expectations:
        is_wrong = bool(expectation.reference.wrong_elements(launch.before, after))
        if not is_wrong and not expectation.loose():
            break
    if is_wrong:
        tolerance = expectation.reference.typical_tolerance()
        description = f"{MEANING}, with a tolerance from rounding of {tolerance:.2g} (the median)"
        return Comparison(mismatch_with(launch, expectation.reference, description))
    return Comparison(_without_result(launch), _unchecked(launch, expectation))


def _unchecked(launch: Launch, expectation: Expectation) -> dict[str, str]:
    if not expectation.written.keys() & launch.outputs:
        return dict.fromkeys(launch.outputs, "it changes none of its outputs")
    reasons = expectation.passed_by_zeros() | expectation.loose()
    return {name: reasons[name] for name in launch.outputs if name in reasons}


def _without_result(launch: Launch) -> Checked | None:
    """A program is wrong if it writes only to tensors that the runtime does not copy back."""
    if launch.outputs or not launch.writable:
        return None
    return Checked(Outcome(Verdict.MISMATCH, "no result is copied back")).with_notes(*transfer_notes(launch))


def _faulty(launch: Launch) -> Comparison:
    messages = [emulator_failure(fault).message for fault in launch.faults[:_FAULTS_SHOWN]]
    if len(launch.faults) > _FAULTS_SHOWN:
        messages.append(f"There are {len(launch.faults) - _FAULTS_SHOWN} more faults.")
    outcome = replace(Outcome.of(emulator_failure(launch.faults[0])), message="\n".join(messages))
    return Comparison(Checked(outcome, line=launch.faults[0].origin, captured=captured_from(launch)))
