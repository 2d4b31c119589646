"""Where a campaign's cases run: on this machine's cores, or on a Dask cluster, through one interface."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fuzzgen import __version__
from fuzzgen.errors import FuzzgenError, InputError, NothingMeasured
from fuzzgen.run.workers import local_workers

_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class WorkerPool:
    executor: Executor
    size: Callable[[], int]
    """How many cases can run at once, now."""
    losses: tuple[type[BaseException], ...] = ()
    """The errors that mean a worker was lost, so that its case is to be handed out again."""


@contextmanager
def on_this_machine(jobs: int) -> Iterator[WorkerPool]:
    with local_workers(jobs) as executor:
        yield WorkerPool(executor, lambda: jobs)


@contextmanager
def on_cluster(address: str) -> Iterator[WorkerPool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask. Install fuzzgen with its `cluster` extra.") from None
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    except (OSError, AssertionError):
        raise NothingMeasured(f"no Dask scheduler answered at {address} in {_CONNECT_SECONDS} s") from None
    lost = NothingMeasured(f"lost the scheduler at {address}. The same command goes on where this stopped.")

    def size() -> int:
        if client.status != "running":
            raise lost
        return sum(client.nthreads().values())

    try:
        with client:
            _require_this_fuzzgen(client.get_versions(packages=["fuzzgen"]), address)
            yield WorkerPool(client.get_executor(pure=False), size, (KilledWorker,))
    except FuzzgenError:
        raise
    except (CancelledError, OSError):
        raise lost from None
    except Exception as error:
        # Dask raises many classes when a scheduler goes away, or when a worker that joined late cannot load a task.
        raise NothingMeasured(f"the cluster at {address} could not run a case: {error!r}") from None


def _require_this_fuzzgen(versions: dict[str, Any], address: str) -> None:
    """The scheduler unpacks each task, so it needs fuzzgen too."""
    machines = {f"the scheduler at {address}": versions["scheduler"]}
    machines |= {f"the worker at {worker}": facts for worker, facts in versions["workers"].items()}
    for machine, facts in machines.items():
        found = facts["packages"].get("fuzzgen")
        if found != __version__:
            has = f"has fuzzgen {found}" if found else "has no fuzzgen"
            raise NothingMeasured(f"{machine} {has}. Install fuzzgen {__version__} there.")
