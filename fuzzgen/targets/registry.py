"""The targets by name, and which one is installed. Nothing here imports a compiler."""

from functools import cache
from importlib import metadata, util
from pathlib import Path

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cann.target import CANN
from fuzzgen.targets.pl.target import PL
from fuzzgen.targets.target import Target
from fuzzgen.targets.user_ops import add_user_ops

TARGETS = {target.name: target for target in (PL, CANN)}
DEFAULT = PL
SOURCE = "source"
"""The version of a compiler that is used from its checkout, and so has none."""
add_user_ops(TARGETS)


def package_folders() -> list[Path]:
    """Returns those of the installed `pypto`."""
    spec = util.find_spec("pypto")
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or ()]


@cache
def installed() -> Target | None:
    folders = package_folders()
    return next((each for each in TARGETS.values() for folder in folders if (folder / each.marker).exists()), None)


@cache
def installed_version() -> str:
    try:
        return metadata.version("pypto")
    except metadata.PackageNotFoundError:
        return SOURCE


def choose(name: str) -> Target:
    """`auto` is the installed one. Emitting needs no compiler, so without one it is the default."""
    return (installed() or DEFAULT) if name == "auto" else TARGETS[name]


def require_installed(target: Target) -> None:
    present = installed()
    if present is target:
        return
    message = f"these cases need the {target.name} compiler, which is not installed. {target.how_to_install}"
    if present:
        message += f" Or emit them again with `--target {present.name}`, which is."
    elif target is not CANN:
        message += f" The quickest way to a compiler is the other target. {CANN.how_to_install} Then emit again."
    raise NothingMeasured(message)
