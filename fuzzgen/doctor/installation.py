"""Says what this machine has, without importing a compiler."""

import os
import platform
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

from fuzzgen import __version__
from fuzzgen.targets.cann import build
from fuzzgen.targets.registry import installed_version
from fuzzgen.targets.target import Target

_ABSENT = "not installed"
_ASSEMBLERS = ("ptoas", "ptoas.sh", "bin/ptoas")
"""Where PyPTO looks under `PTOAS_ROOT`."""
_DEVICES = Path("/dev")


@dataclass(frozen=True)
class Fact:
    subject: str
    text: str
    blocks: bool = False
    """No case can run until it is mended."""


def facts(target: Target | None) -> Iterator[Fact]:
    yield Fact("fuzzgen", f"{__version__} on Python {platform.python_version()}, {platform.machine()}")
    torch = _version("torch")
    yield Fact("torch", torch or f"{_ABSENT}: no case can run without it", blocks=not torch)
    yield Fact("compiler", _compiler(target))
    if target and torch:
        yield from _NEEDS[target.name]()
    yield Fact("dask", _version("distributed") or f"{_ABSENT}: `fuzz --scheduler` needs the `cluster` extra")


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _compiler(target: Target | None) -> str:
    if target is None:
        return f"{_ABSENT}: `emit`, `judge`, `compare`, `bench` and `run --host` work without one"
    untested = f", an untested version: fuzzgen was tested on {target.tested}" * (installed_version() != target.tested)
    return f"{target.name}, pypto {installed_version()}{untested}"


def _cann() -> Iterator[Fact]:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    for tool in ("g++", "make", "cmake"):
        yield Fact(tool, shutil.which(tool, path=folders) or _ABSENT)
    status = build.status()
    yield Fact(
        "cache", f"{status.cache}: {'built' if status.built else 'not built: the first run takes a minute or two'}"
    )
    for sentence in status.missing:
        yield Fact("missing", sentence, blocks=True)


def _pl() -> Iterator[Fact]:
    root = os.environ.get("PTOAS_ROOT")
    places = [str(Path(root, name)) for name in _ASSEMBLERS] if root else ["ptoas"]
    assembler = next(filter(None, map(shutil.which, places)), None)
    runtime = util.find_spec("simpler") is not None
    devices = sorted(path.name for path in _DEVICES.glob("davinci[0-9]*"))
    yield Fact("assembler", assembler or f"no ptoas {f'in PTOAS_ROOT ({root})' if root else 'on PATH'}")
    yield Fact("runtime", "installed" if runtime else _ABSENT)
    yield Fact("devices", ", ".join(devices) or "none")
    if not (assembler and runtime):
        yield Fact("runs on", "the emulator. `--platform` needs the assembler and the runtime.")
    else:
        yield Fact("runs on", f"the emulator, and with `--platform` the simulators{' and devices' * bool(devices)}")


_NEEDS: dict[str, Callable[[], Iterator[Fact]]] = {"cann": _cann, "pl": _pl}
