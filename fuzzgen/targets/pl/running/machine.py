"""What pl can use on a machine, for `doctor`."""

import os
import shutil
from collections.abc import Iterator
from importlib import util
from pathlib import Path

from fuzzgen.targets.target import Observation

_ASSEMBLERS = ("ptoas", "ptoas.sh", "bin/ptoas")
"""Where PyPTO looks under `PTOAS_ROOT`."""
_DEVICES = Path("/dev")


def find_assembler() -> str | None:
    root = os.environ.get("PTOAS_ROOT")
    places = [str(Path(root, name)) for name in _ASSEMBLERS] if root else ["ptoas"]
    return next(filter(None, map(shutil.which, places)), None)


def observe_machine() -> Iterator[Observation]:
    root, assembler = os.environ.get("PTOAS_ROOT"), find_assembler()
    looked = f"in PTOAS_ROOT ({root})" if root else "on PATH"
    yield Observation("assembler", assembler or f"no ptoas {looked}")

    runtime = util.find_spec("simpler") is not None
    yield Observation("runtime", "installed" if runtime else "not installed")

    devices = sorted(path.name for path in _DEVICES.glob("davinci[0-9]*"))
    yield Observation("devices", ", ".join(devices) or "none")

    if assembler and runtime:
        platforms = "simulators and devices" if devices else "simulators"
        yield Observation("runs on", f"the emulator, and with `--platform` the {platforms}")
    else:
        yield Observation("runs on", "the emulator. `--platform` needs the assembler and the runtime.")
