"""What pl can use on a machine, for `doctor`."""

import os
from collections.abc import Iterator
from importlib import util
from pathlib import Path

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.pl.running.assembler import SWITCH, find_assembler, installed_assembler
from fuzzgen.targets.target import Observation

_DEVICES = Path("/dev")


def observe_machine() -> Iterator[Observation]:
    assembler = find_assembler()
    yield _of_assembler(assembler)

    runtime = util.find_spec("simpler") is not None
    yield Observation("runtime", "installed" if runtime else "not installed")

    devices = sorted(path.name for path in _DEVICES.glob("davinci[0-9]*"))
    yield Observation("devices", ", ".join(devices) or "none")

    if assembler and runtime:
        platforms = "simulators and devices" if devices else "simulators"
        yield Observation("runs on", f"the emulator, and with `--platform` the {platforms}")
    else:
        yield Observation("runs on", "the emulator. `--platform` needs the assembler and the runtime.")


def _of_assembler(path: str | None) -> Observation:
    if path is None:
        root = os.environ.get("PTOAS_ROOT")
        return Observation("assembler", f"no ptoas in PTOAS_ROOT ({root})" if root else "no ptoas on PATH")
    if (assembler := installed_assembler()) is None:
        return Observation("assembler", f"{path}, which {SWITCH} leaves out of the check")
    try:
        return Observation("assembler", f"{path}, {assembler.identity}")
    except NothingMeasured as error:
        return Observation("assembler", str(error), blocks=True)
