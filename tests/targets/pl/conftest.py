import importlib.util
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from fuzzgen.targets.pl.running.driver import PlDriver

# A child finds its step here, because a closure survives a fork but not a pipe.
_steps = []


@pytest.fixture(scope="session")
def driver():
    """A prepared driver. Skips the test where the compiler is missing."""
    spec = importlib.util.find_spec("pypto")
    if spec is None or not any(Path(p, "language").is_dir() for p in spec.submodule_search_locations):
        pytest.skip("the pl compiler (hw-native-sys/pypto) is not installed")
    with mock.patch.dict(os.environ):
        prepared = PlDriver()
        prepared.prepare()
        prepared.warm_up()
        yield prepared


@pytest.fixture
def forked(tmp_path_factory):
    """Calls a step as the runner does: in a forked child, in a scratch folder."""

    def call(step, *arguments):
        _steps[:] = [lambda: step(*arguments)]
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(_run_step, tmp_path_factory.mktemp("scratch")).result()

    return call


def _run_step(scratch):
    os.chdir(scratch)
    return _steps[0]()
