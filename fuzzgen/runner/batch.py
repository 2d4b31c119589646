"""Finds the modules under some paths and runs them on local workers."""

from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

from fuzzgen.emit.module import HEADER, MAX_BYTES, read_module
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.files import read_text
from fuzzgen.known.entries import Known
from fuzzgen.runner.outcome import Outcome
from fuzzgen.runner.runner import Job, Options, runner_for
from fuzzgen.runner.workers import local_workers
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.target import Target


def find_modules(paths: Sequence[Path]) -> tuple[dict[str, Path], Target]:
    """By case name, with their one target. In a folder, other people's tests are passed over."""
    found: dict[str, Path] = {}
    targets: dict[str, Target] = {}
    for given in paths:
        inside = [path for path in sorted(given.rglob("test_*.py")) if HEADER.search(read_text(path, MAX_BYTES))]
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


def run_locally(paths: Sequence[Path], options: Options, known: Known, jobs: int) -> Iterator[Outcome]:
    with local_workers(min(jobs, len(paths))) as workers:
        try:
            yield from workers.map(partial(check_path, options=options, known=known), paths)
        except BrokenProcessPool:
            raise NothingMeasured("a worker was killed, perhaps for want of memory. Try fewer --jobs.") from None


def check_path(path: Path, options: Options, known: Known) -> Outcome:
    module = read_module(path)
    runner = runner_for(module.target.name)
    try:
        job = Job.of_module(module)
    except InputError as error:
        return Outcome(Verdict.ERROR, "unreadable case", str(error))
    return runner.check(job, options, known)
