"""Chooses the runs to judge: the files and folders that the user named, or the newest ones under `runs/`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.run import MetricMissing, Run
from fuzzgen.latency_judge.side import Side, gather
from fuzzgen.store.files import reading

RUNS = Path("runs")
RUN_LIMIT = 1000
RUN_ID = "%Y%m%d-%H%M%S-%f"
"""The name of a folder that a run makes: the time in UTC."""
_Reader = Callable[[Path], Run]


@dataclass(frozen=True)
class Selection:
    old: list[Run]
    """Empty when none was named and no earlier run can be the baseline."""
    new: list[Run]
    notes: list[str]
    """What the user should know of the choice."""


class _Fit(NamedTuple):
    """How good a run is as the baseline of the new side. The first field counts most."""

    shared_cases: int
    mostly_passed: bool
    """A case that failed has no latency, so a slowdown in it cannot be seen."""
    same_metric: bool


def select(old_paths: Sequence[Path], new_paths: Sequence[Path], read: _Reader = read_run) -> Selection:
    old = _read_side(old_paths, read)
    new = _read_side(new_paths or [_newest_stored()], read)
    if not old:
        return _with_baseline(new, read)
    notes = []
    if on_both_sides := next((run for run in new if any(map(run.is_same_as, old))), None):
        if not new_paths:
            raise InputError(
                f"--old names the newest run, {on_both_sides.path}, which would be compared with itself. "
                "Make a newer run, or name one with --new."
            )
        notes.append(f"{on_both_sides.path} is on both sides")
    elif _all_made_after(old, new):
        notes.append("the old side was made after the new side")
    return Selection(old, new, notes)


def _all_made_after(runs: list[Run], others: list[Run]) -> bool:
    times = [run.created for run in runs if run.created]
    other_times = [run.created for run in others if run.created]
    return bool(times and other_times) and min(times) > max(other_times)


def _read_side(paths: Sequence[Path], read: _Reader) -> list[Run]:
    files = [file for path in paths for file in _files_of(path)]
    if len(files) > RUN_LIMIT:
        raise InputError(f"{paths[0]}: {len(files)} runs on one side, and the limit is {RUN_LIMIT}")
    runs: dict[Path, Run] = {}
    for file in files:
        run = _read(file, read)
        if file.resolve() in runs:
            raise InputError(f"{file}: named twice on one side, which would hide the noise between runs")
        runs[file.resolve()] = run
    return list(runs.values())


def _files_of(path: Path) -> list[Path]:
    """Returns the file itself, or the results in a folder. Logs count only in a folder that has nothing else."""
    with reading(path):
        if not path.is_dir():
            return [path]
        visible = [file for file in [*path.iterdir(), *path.glob("*/results.json")] if not file.name.startswith(".")]
    for suffixes in ((".json", ".csv", ".tsv"), (".log", ".txt")):
        if files := [file for file in visible if file.suffix.lower() in suffixes]:
            return sorted(files)
    raise InputError(f"{path}: the folder has no *.json, *.csv, *.tsv, */results.json, *.log or *.txt")


def _read(path: Path, read: _Reader) -> Run:
    run = read(path)
    return replace(run, created=_time_in_name(path) or run.created)


def _time_in_name(path: Path) -> datetime | None:
    if path.name == "results.json":
        with suppress(ValueError):
            return datetime.strptime(path.parent.name, RUN_ID).replace(tzinfo=timezone.utc)
    return None


def _time_made(path: Path) -> datetime:
    """The folder's name comes first, so that a long history is ordered without reading its files."""
    time = _time_in_name(path)
    if time is None:
        with suppress(InputError):  # If the file is chosen, its error is reported then.
            time = read_run(path).created
    if time is None:
        with reading(path):
            time = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc)
    return time


def _stored() -> list[tuple[datetime, Path]]:
    """Returns the runs under `runs/`, newest first."""
    return sorted(((_time_made(path), path) for path in RUNS.glob("*/results.json")), reverse=True)


def _newest_stored() -> Path:
    stored = _stored()
    if not stored:
        raise InputError(f"{RUNS}/: no run to judge. Run `pytest generated/` first, or name --old and --new.")
    _, path = stored[0]
    return path


def _stored_before(new: list[Run]) -> Iterator[Path]:
    """Yields the stored runs that were made before all of `new`, newest first."""
    stored = _stored()
    new_files = {run.path.resolve() for run in new}
    times = [time for time, path in stored if path.resolve() in new_files]
    times += [run.created for run in new if run.created]
    for time, path in stored:
        if path.resolve() not in new_files and all(time <= new_time for new_time in times):
            yield path


def _with_baseline(new_runs: list[Run], read: _Reader) -> Selection:
    """The baseline is the earlier run that fits the new side best. Of equally good ones, it is the newest."""
    new = gather(new_runs)
    passed_over: list[str] = []
    best, best_fit = Selection([], new_runs, passed_over), None
    for path in _stored_before(new_runs):
        try:
            run = _read(path, read)
        except MetricMissing:
            continue
        except InputError as error:
            passed_over.append(f"passed over {str(error).splitlines()[0]}")
            continue
        if not _is_comparable(run, new):
            continue
        if objection := _why_no_baseline(run):
            passed_over.append(f"passed over {path}: {objection}")
            continue
        fit = _fit(run, new)
        if best_fit is None or fit > best_fit:
            best, best_fit = Selection([run], new_runs, passed_over.copy()), fit
        shortfall = _shortfall(fit, new)
        if shortfall is None:
            break
        passed_over.append(f"passed over {path}: {shortfall}")
    return best


def _is_comparable(run: Run, new: Side) -> bool:
    if run.target != new.runs[0].target or run.names.isdisjoint(new.names):
        return False
    if any(map(run.is_same_as, new.runs)):
        return False
    # Where nothing passed, the file names no metric.
    return _has_same_metric(run, new) or not new.latencies or not gather([run]).passed


def _has_same_metric(run: Run, new: Side) -> bool:
    metric = next((each.metric for each in new.runs if each.metric.name), new.runs[0].metric)
    return (run.metric.name, run.metric.unit) == (metric.name, metric.unit)


def _why_no_baseline(run: Run) -> str | None:
    if run.partial:
        return "it was interrupted"
    if not gather([run]).passed:
        return "no case passed in it"
    return None


def _fit(run: Run, new: Side) -> _Fit:
    failed_then = new.passed & run.failures.keys()
    return _Fit(
        shared_cases=len(run.names & new.names),
        mostly_passed=len(failed_then) <= len(new.passed) / 2,
        same_metric=_has_same_metric(run, new) or not new.passed,
    )


def _shortfall(fit: _Fit, new: Side) -> str | None:
    """Returns None if no other run could fit better."""
    if fit.shared_cases < len(new.names):
        return f"it has {fit.shared_cases} of the {len(new.names)} new cases"
    if not fit.mostly_passed:
        return "most cases that pass now failed in it"
    if not fit.same_metric:
        return "it has latencies, and the new run has none"
    return None
