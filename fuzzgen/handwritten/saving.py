"""The child-process side of capturing.py: runs one file and saves each program that it launches."""

import hashlib
from pathlib import Path

import numpy as np

from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.errors import InputError
from fuzzgen.files import write_bytes, write_text
from fuzzgen.handwritten import definitions
from fuzzgen.handwritten.launches import Launch, RecordingDevice, enter, run_file, run_tests
from fuzzgen.runner.reference import Reference
from fuzzgen.runner.stored_job import DATA_FILE, PROGRAM_FILE, packed
from fuzzgen.targets.pl.interpreter.values import Array, is_float
from fuzzgen.targets.pl.limits import BACKENDS
from fuzzgen.targets.tensors import as_torch, tensors_of

MOST_SECONDS = 3.0
"""Of emulation. A campaign would get through too few variants of a slower program."""
MOST_BYTES = 64 << 20
_PRODUCTS = ("matmul", "gemv")
_PRODUCT_TOLERANCE = 0.01


def run_and_save(path: Path, folder: Path) -> list[str]:
    """Why programs were left out."""
    reasons: list[str] = []
    launched = False

    def save(launch: Launch) -> None:
        nonlocal launched
        launched = True
        device.launches.clear()
        if reason := _save(launch, folder):
            reasons.append(reason)

    device = RecordingDevice(save)
    enter(path, device)
    ending = run_tests(path, device) if path.name.startswith("test_") else run_file(path)
    if not launched and ending.names:
        try:
            built = definitions.compile_entry(definitions.find_entry(path, ending.names, None), BACKENDS[0])
            arguments = definitions.draw_arguments(path, built, next(iter(definitions.DRAWS.values())), seed=0)
            device.run(built, {name: as_torch(value) for name, value in arguments.items()})
        except (InputError, EmulatorError, TypeError):
            return ["a file that launches no program, and defines no single one for which inputs can be drawn"]
    if launched:
        return reasons
    if device.errors:
        return [f"the emulator cannot run it: {device.errors[0].detail}"]
    last_line = "".join(ending.output.strip().splitlines()[-1:])
    return [f"{path.name} launches no program that the emulator can run. It ends with: {last_line}"]


def _save(launch: Launch, folder: Path) -> str | None:
    captured = launch.captured("")
    if launch.faults:
        return "it has a fault, which `fuzzgen check` shows"
    if captured is None or launch.after is None:
        return "its source or its arguments could not be kept"
    if launch.seconds > MOST_SECONDS or sum(each.nbytes for each in tensors_of(launch.after).values()) > MOST_BYTES:
        return f"it takes more than {MOST_SECONDS:g} s or {MOST_BYTES >> 20} MiB"
    expected = {name: values for name, values in tensors_of(launch.after).items() if name in launch.writable}
    has_product = any(word in captured.source for word in _PRODUCTS)
    tolerances = {name: _product_tolerance(values) if has_product else 0.0 for name, values in expected.items()}
    saved = folder / f".{hashlib.sha256(captured.source.encode()).hexdigest()[:12]}"
    if not saved.exists():
        write_text(saved / PROGRAM_FILE, captured.source)
        write_bytes(saved / DATA_FILE, packed(captured.arguments, Reference(expected, tolerances)))
    return None


def _product_tolerance(values: Array) -> float:
    """The compiler may split a product in another way, which changes its rounding and that of what follows."""
    if not is_float(values.dtype):
        return 1.0
    sizes = np.abs(values.astype(np.float64))
    return _PRODUCT_TOLERANCE * float(sizes[np.isfinite(sizes)].max(initial=0))
