"""Tells one build of a compiler from another, since the version number seldom changes."""

import hashlib
import json
import subprocess
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from fuzzgen.targets.registry import installed, installed_version, package_folders

_CODE = ("*.py", "*.so", "*.so.*", "*.json", "*.ini", "*.h")


class Build(BaseModel):
    model_config = ConfigDict(frozen=True)

    fingerprint: str
    """A hash of the package's files."""
    commit: str | None = None
    assembler: str | None = None
    """It is the version and a hash of the assembler, if one took part in the check."""

    def __str__(self) -> str:
        compiler = f"{self.fingerprint} (commit {self.commit[:12]})" if self.commit else self.fingerprint
        return f"{compiler} with {self.assembler}" if self.assembler else compiler


@dataclass(frozen=True)
class Compiler:
    version: str
    build: Build | None = None
    passes: tuple[str, ...] = field(default=(), compare=False)
    """Their names, if it shows which ones change a program."""

    def __str__(self) -> str:
        return f"pypto {self.version}, build {self.build}" if self.build else f"pypto {self.version}"


def installed_compiler() -> Compiler:
    return Compiler(installed_version(), installed_build())


@cache
def installed_build() -> Build:
    folders = sorted(folder.resolve() for folder in package_folders())
    target = installed()
    return build_of(folders, _recorded_commit()).model_copy(update={"assembler": target and target.assembler()})


def build_of(folders: list[Path], recorded_commit: str | None = None) -> Build:
    """An editable install has its Python and its native code in two folders."""
    digest = hashlib.sha256()
    for folder in folders:
        for file in sorted({file for pattern in _CODE for file in folder.rglob(pattern) if file.is_file()}):
            digest.update(f"{file.relative_to(folder)}\0{file.stat().st_size}\0".encode(errors="replace"))
            digest.update(file.read_bytes())
    commit = next(filter(None, map(_checkout_commit, folders)), recorded_commit)
    return Build(fingerprint=digest.hexdigest()[:16], commit=commit)


def git(folder: Path, *arguments: str) -> str | None:
    """Returns its output, or None if it fails or is not installed."""
    # Without the flag, `status` rewrites the index, and may get in the way of the user's own git.
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def checkout_of(package: Path) -> Path | None:
    """The checkout must track the package, since a virtual environment often lies inside some other project."""
    top = git(package, "ls-files", "__init__.py") and git(package, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def _checkout_commit(package: Path) -> str | None:
    return git(package, "rev-parse", "HEAD") if checkout_of(package) else None


def _recorded_commit() -> str | None:
    """pip records it for an install from a git URL."""
    try:
        return str(
            json.loads(metadata.distribution("pypto").read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
        )
    except (metadata.PackageNotFoundError, KeyError):
        return None
