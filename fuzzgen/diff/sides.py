"""The two compilers, as each worker holds them."""

from dataclasses import dataclass
from functools import cache

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.runner.other_python import OtherPython
from fuzzgen.runner.runner import Runner
from fuzzgen.targets.identity import Compiler


@dataclass(frozen=True)
class Pythons:
    old: str
    new: str


@dataclass(frozen=True)
class Sides:
    old: OtherPython
    new: OtherPython


@dataclass(frozen=True)
class Identity:
    target: str
    old: Compiler
    new: Compiler


@cache
def sides_of(pythons: Pythons) -> Sides:
    """They end with the worker. Either may fail on every program: that is what a change can do, or undo."""
    return Sides(OtherPython(pythons.old, may_be_broken=True), OtherPython(pythons.new, may_be_broken=True))


def identify(pythons: Pythons) -> Identity:
    sides = sides_of(pythons)
    old_target, old_problem = sides.old.call(_condition)
    new_target, new_problem = sides.new.call(_condition)
    if old_target != new_target:
        raise InputError(f"--old has the {old_target} compiler and --new has {new_target}. Both must have the same.")
    if old_problem and new_problem:
        raise NothingMeasured(f"on both sides, {old_problem}")
    return Identity(old_target, sides.old.compiler, sides.new.compiler)


def _condition(runner: Runner) -> tuple[str, str | None]:
    return runner.target.name, runner.self_test_problem
