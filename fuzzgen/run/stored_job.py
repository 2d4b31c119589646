"""A job whose arguments and reference are data: a folder with program.py and data.npz."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from fuzzgen.errors import InputError
from fuzzgen.run.job import Given, Job
from fuzzgen.run.reference import Reference, anything_goes
from fuzzgen.store.files import read_text, reading
from fuzzgen.targets.tensors import Arguments

PROGRAM_FILE = "program.py"
DATA_FILE = "data.npz"
SOURCE_LIMIT = 16 << 20
_BF16 = "bf16"


@dataclass(frozen=True)
class Stored:
    source: str
    arguments: Arguments
    reference: Reference | None

    def job(self, name: str) -> Job:
        """Without a reference, it passes if it runs with no fault."""
        reference = self.reference or anything_goes(self.arguments)
        return Job(name, self.source, Given(self.arguments), Given(reference))


def packed(arguments: Arguments, reference: Reference | None) -> bytes:
    """The keys are `argument/NAME`, `expected/NAME` and `tolerance/NAME`. BF16 is widened, and its key gets `/bf16`."""
    groups = {"argument": arguments}
    if reference is not None:
        groups |= {"expected": dict(reference.expected), "tolerance": dict(reference.tolerances)}
    arrays = {}
    for group, values in groups.items():
        for name, value in values.items():
            array = np.asarray(value)
            if array.dtype == ml_dtypes.bfloat16:
                arrays[f"{group}/{name}/{_BF16}"] = array.astype(np.float32)
            else:
                arrays[f"{group}/{name}"] = array
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def read_stored(folder: Path) -> Stored:
    groups: dict[str, Arguments] = {"argument": {}, "expected": {}, "tolerance": {}}
    data = folder / DATA_FILE
    try:
        with reading(data), np.load(data) as arrays:
            for key, array in arrays.items():
                group, name, *marks = key.split("/")
                value = array.astype(ml_dtypes.bfloat16) if _BF16 in marks else array
                groups[group][name] = value if value.ndim else value.item()
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{data}: it does not hold a program's arguments ({error})") from None
    expected = {name: np.asarray(value) for name, value in groups["expected"].items()}
    reference = Reference(expected, groups["tolerance"]) if expected else None
    return Stored(read_text(folder / PROGRAM_FILE, SOURCE_LIMIT), groups["argument"], reference)
