"""Choosing the runs to judge: named files and folders, or the newest comparable ones under `runs/`."""

from collections.abc import Sequence
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.judge.results import read_run
from fuzzgen.judge.run import MetricMissing, Run

RUNS = Path("runs")
RUN_LIMIT = 1000


def choose(old: Sequence[Path], new: Sequence[Path], metric: str | None) -> tuple[list[Run], list[Run]]:
    """The old and the new runs. There is no old one when none was named and none is comparable."""
    old_runs = _read_side(old, metric)
    new_runs = _read_side(new or [_newest()], metric)
    return old_runs or _baseline(new_runs, metric), new_runs


def _stored() -> list[Path]:
    return sorted(RUNS.glob("*/results.json"), reverse=True)


def _newest() -> Path:
    if stored := _stored():
        return stored[0]
    raise InputError(f"{RUNS}/: no run to judge. Run `pytest generated/` first, or name --old and --new.")


def _baseline(new: list[Run], metric: str | None) -> list[Run]:
    taken = {run.path.resolve() for run in new}
    kind, names = _kind(new[0]), new[0].names
    for path in _stored():
        if path.resolve() in taken:
            continue
        try:
            run = read_run(path, metric)
        except MetricMissing:
            continue
        if _kind(run) == kind and not names.isdisjoint(run.names):
            return [run]
    return []


def _kind(run: Run) -> tuple[str | None, ...]:
    return run.target, run.metric.name, run.metric.unit


def _read_side(paths: Sequence[Path], metric: str | None) -> list[Run]:
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    if len(files) > RUN_LIMIT:
        raise InputError(f"{paths[0]}: {len(files)} runs on one side, and the limit is {RUN_LIMIT}")
    runs: dict[Path, Run] = {}
    for file in files:
        run = read_run(file, metric)
        if runs.setdefault(file.resolve(), run) is not run:
            raise InputError(f"{file}: named twice on one side, which would hide the noise between runs")
    return list(runs.values())


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in [*folder.glob("*"), *folder.glob("*/results.json")]
        if file.suffix.lower() in (".json", ".csv") and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(f"{folder}: the folder has no *.json, *.csv or */results.json")
    return sorted(files)
