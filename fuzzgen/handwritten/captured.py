"""A hand-written program as the runner takes it: its printed IR, which has no closures, and its arguments."""

import io
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np

from fuzzgen.errors import InputError
from fuzzgen.files import read_text, reading
from fuzzgen.runner.job import Given, Job, Load
from fuzzgen.runner.reference import Reference
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.pl.failures import ENTRY
from fuzzgen.targets.tensors import Arguments

TARGET = "pl"
SOURCE_LIMIT = 16 << 20
INTERPRETER = Activity("the interpreter", is_compiler=False)
_BF16 = "bf16"


@dataclass(frozen=True)
class Captured:
    name: str
    source: str
    """A module with a `Program` whose entry is `main`, and its settings."""
    arguments: Arguments
    reference: Reference | None = None
    """None stands for the meaning of the source, which also holds for a source that was changed."""

    def job(self) -> Job:
        reference = meaning_of if self.reference is None else Given(self.reference)
        return Job(self.name, self.source, Given(self.arguments), reference, shares_process=True)

    def valid_job(self, strict: bool) -> Job:
        """It is inconclusive unless the source has a meaning. With `strict`, that must define all that it writes."""
        arguments = partial(_if_valid, self.arguments, strict)
        return Job(self.name, self.source, arguments, meaning_of, shares_process=True)


def meaning_of(load: Load, arguments: Arguments, strict: bool = False) -> Reference:
    from fuzzgen.handwritten.meaning.reference import reference_from_meaning
    from fuzzgen.handwritten.meaning.values import NoMeaning

    program = load().Program
    try:
        with doing(INTERPRETER):
            return reference_from_meaning(program, ENTRY, arguments, strict)
    except NoMeaning as error:
        raise Failure(Verdict.INCONCLUSIVE, "no reference", f"The source gives no reference: {error}.") from None


def _if_valid(arguments: Arguments, strict: bool, load: Load) -> Arguments:
    meaning_of(load, arguments, strict)
    return arguments


def packed(captured: Captured) -> bytes:
    """The arguments and the reference as an .npz file. NumPy cannot store BF16, so that is widened and marked."""
    groups = {"argument": captured.arguments}
    if captured.reference is not None:
        groups |= {"expected": dict(captured.reference.expected), "tolerance": dict(captured.reference.tolerances)}
    arrays = {}
    for group, values in groups.items():
        for name, value in values.items():
            array = np.asarray(value)
            if array.dtype == ml_dtypes.bfloat16:
                arrays[f"{group}/{name}/{_BF16}"] = array.astype(np.float32)
            else:
                arrays[f"{group}/{name}"] = array
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()


def read_captured(source: Path, data: Path, name: str) -> Captured:
    groups: dict[str, Arguments] = {"argument": {}, "expected": {}, "tolerance": {}}
    try:
        with reading(data), np.load(data) as arrays:
            for key, array in arrays.items():
                group, parameter, *marks = key.split("/")
                value = array.astype(ml_dtypes.bfloat16) if _BF16 in marks else array
                groups[group][parameter] = value if value.ndim else value.item()
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{data}: it does not hold a program's arguments ({error})") from None
    expected = {parameter: np.asarray(value) for parameter, value in groups["expected"].items()}
    reference = Reference(expected, groups["tolerance"]) if expected else None
    return Captured(name, read_text(source, SOURCE_LIMIT), groups["argument"], reference)
