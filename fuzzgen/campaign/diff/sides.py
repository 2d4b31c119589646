"""The two compilers, as each worker holds them."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.run.other_python import OtherPython
from fuzzgen.run.runner import Runner
from fuzzgen.store import settings
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.identity import Compiler
from fuzzgen.targets.registry import package_folders


@dataclass(frozen=True)
class Pythons:
    old: str
    new: str
    timeout: float
    """It is the number of seconds for each step of a case."""
    old_toml: Path | None = None
    new_toml: Path | None = None
    """Without one, a side finds its `fuzzgen.toml` as any command does."""
    old_assembler: Path | None = None
    new_assembler: Path | None = None
    """It becomes that side's `PTOAS_ROOT`."""


@dataclass(frozen=True)
class Sides:
    old: OtherPython
    new: OtherPython


@dataclass(frozen=True)
class Identity:
    target: str
    old: Compiler
    new: Compiler
    warning: str = ""
    dialect: Dialect | None = None
    """Cases are drawn for it. It is the old side's, without what the new side's file turns off."""


@dataclass(frozen=True)
class _Side:
    target: str
    compiler: Compiler
    self_test_problem: str | None
    environment: str
    folders: tuple[Path, ...]
    """The compiler is imported from these."""
    dialect: Dialect


@cache
def sides_of(pythons: Pythons) -> Sides:
    """They end with the worker. Either may fail on every program: that is what a change can do, or undo."""

    def side(python: str, toml: Path | None, assembler: Path | None) -> OtherPython:
        paths = {settings.VARIABLE: toml, "PTOAS_ROOT": assembler}
        extra = {variable: str(path.absolute()) for variable, path in paths.items() if path}
        return OtherPython(python, under_review=pythons.timeout, extra=extra)

    return Sides(
        side(pythons.old, pythons.old_toml, pythons.old_assembler),
        side(pythons.new, pythons.new_toml, pythons.new_assembler),
    )


def identify(pythons: Pythons) -> Identity:
    sides = sides_of(pythons)
    try:
        old, new = sides.old.call(_describe), sides.new.call(_describe)
    except NothingMeasured:
        # A script that has not reached Python yet would not end with the worker.
        sides.old.close()
        sides.new.close()
        raise
    if old.target != new.target:
        raise InputError(f"--old has the {old.target} compiler and --new has {new.target}. Both must have the same.")
    for name, side, root in (("old", old, pythons.old_assembler), ("new", new, pythons.new_assembler)):
        if root and not _assembler_of(side):
            raise InputError(f"--{name}-assembler: that side uses no ptoas from {root}. `fuzzgen doctor` says why.")
    if bool(_assembler_of(old)) != bool(_assembler_of(new)):
        raise InputError(
            f"only the {'old' if _assembler_of(old) else 'new'} side has an assembler, so the two would not get the "
            "same checks. Give both --old-assembler and --new-assembler, or set FUZZGEN_NO_ASSEMBLER=1."
        )
    if old.self_test_problem and new.self_test_problem:
        raise NothingMeasured(f"on both sides, {old.self_test_problem}")
    if pythons.old != pythons.new:
        _require_two_builds(old, new)
    warning = f"On the new side, {new.self_test_problem}" if new.self_test_problem else ""
    # What only the new side has lost stays in the cases, so that they show as no longer checked.
    dialect = old.dialect.with_changes(settings.Changes(off=new.dialect.changes.off))
    return Identity(old.target, old.compiler, new.compiler, warning, dialect)


def _assembler_of(side: _Side) -> str | None:
    return side.compiler.build.assembler if side.compiler.build else None


def _require_two_builds(old: _Side, new: _Side) -> None:
    """Two scripts that enter one environment may well mean to. Two environments that load one build never do."""
    if not old.folders or (old.folders, old.compiler) != (new.folders, new.compiler):
        return
    exported = {Path(each).resolve() for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each}
    both = f"--old and --new both load the compiler in {old.folders[0]}, so there is nothing to compare"
    if any(folder.parent in exported for folder in old.folders):
        raise InputError(f"{both}. PYTHONPATH leads there. Unset it, or set it in a script for each side.")
    if old.environment != new.environment:
        raise InputError(f"{both}. Install each build in its own environment, from a checkout of its own.")


def _describe(runner: Runner) -> _Side:
    folders = tuple(folder.resolve() for folder in package_folders())
    return _Side(runner.target.name, runner.compiler, runner.self_test_problem, sys.prefix, folders, runner.dialect)
