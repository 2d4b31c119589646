"""Says what this machine has, without importing a compiler."""

import platform
from collections.abc import Iterator
from importlib import metadata

from fuzzgen import __version__
from fuzzgen.store.settings import settings_file
from fuzzgen.targets.registry import SOURCE, installed_version, package_folders
from fuzzgen.targets.target import Observation, Target

_ABSENT = "not installed"


def observe(target: Target | None) -> Iterator[Observation]:
    yield Observation("fuzzgen", f"{__version__} on Python {platform.python_version()}, {platform.machine()}")
    torch = _version("torch")
    yield Observation("torch", torch or f"{_ABSENT}: no case can run without it", blocks=not torch)
    yield Observation("compiler", _compiler(target))
    if file := settings_file(package_folders()):
        yield Observation("settings", str(file))
    if target and torch:
        yield from target.observe_machine()
    yield Observation("dask", _version("distributed") or f"{_ABSENT}: `fuzz --scheduler` needs the `cluster` extra")


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _compiler(target: Target | None) -> str:
    if target is None:
        return f"{_ABSENT}: `emit`, `judge`, `compare`, `bench` and `run --host` work without one"
    text = f"{target.name}, pypto {installed_version()}"
    if installed_version() not in (target.tested, SOURCE):
        return f"{text}, an untested version: fuzzgen was tested on {target.tested}"
    return text
