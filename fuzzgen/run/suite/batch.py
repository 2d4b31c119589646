"""Finds the modules under some paths and runs them on local workers."""

from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import read_module
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.plugin import is_generated
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.run.suite.modules import Suppress, check_module
from fuzzgen.run.workers import in_order
from fuzzgen.targets.target import Target


def find_modules(paths: Sequence[Path]) -> tuple[dict[str, Path], Target]:
    """Returns them by case name, with their one target. In a folder, other people's tests are passed over."""
    found: dict[str, Path] = {}
    targets: dict[str, Target] = {}
    for given in paths:
        inside = sorted(filter(is_generated, given.rglob("test_*.py")))
        if given.is_dir() and not inside:
            raise InputError(f"{given}: there is no generated module in it. `fuzzgen emit` writes them.")
        for path in inside or [given]:
            module = read_module(path)
            targets[module.target.name] = module.target
            taken = module.name in found and found[module.name].resolve() != path.resolve()
            found[str(path) if taken else module.name] = path
    if len(targets) > 1:
        raise InputError(f"{paths[0]}: the modules are for {' and '.join(targets)}. A run takes one target.")
    return found, next(iter(targets.values()))


def run_locally(
    paths: Sequence[Path], options: Options, suppress: Suppress, jobs: int
) -> Generator[Outcome, None, None]:
    return in_order(partial(_check_path, options=options, suppress=suppress), paths, jobs)


def _check_path(path: Path, options: Options, suppress: Suppress) -> Outcome:
    module = read_module(path)
    return check_module(runner_for(module.target.name), module, options, suppress)
