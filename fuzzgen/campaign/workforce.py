"""Where a campaign's cases run: on this machine's cores, or on a Dask cluster, through one interface."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.runner.workers import local_workers

_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workforce:
    executor: Executor
    size: Callable[[], int]
    """How many cases can run at once, now."""
    losses: tuple[type[BaseException], ...] = ()
    """The errors that mean a worker was lost, so that its case is to be handed out again."""


@contextmanager
def on_this_machine(jobs: int) -> Iterator[Workforce]:
    with local_workers(jobs) as executor:
        yield Workforce(executor, lambda: jobs)


@contextmanager
def on_cluster(address: str) -> Iterator[Workforce]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask. Install fuzzgen with its `cluster` extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    except OSError:
        raise NothingMeasured(f"no Dask scheduler answered at {address} in {_CONNECT_SECONDS} s") from None

    def size() -> int:
        if client.status != "running":
            raise NothingMeasured(f"lost the scheduler at {address}. The same command goes on where this stopped.")
        return sum(client.nthreads().values())  # type: ignore[no-untyped-call]

    with client:
        yield Workforce(client.get_executor(pure=False), size, (KilledWorker,))  # type: ignore[no-untyped-call]
