"""Runs a user's file with the mock device, and records each launch. For a child process only."""

import io
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
import torch

from fuzzgen import emulator
from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.handwritten.captured import Captured
from fuzzgen.handwritten.printing import module_text
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.pl.emulation import EMULATOR
from fuzzgen.targets.pl.mock.device import Compilation, MockDevice, entry_of
from fuzzgen.targets.pl.mock.install import install
from fuzzgen.targets.pl.mock.pytest_plugin import EmulatedTests
from fuzzgen.targets.tensors import Arguments, as_numpy, copied

SCRIPT = Activity("the script", is_compiler=False)
KEPT_BYTES = 512 << 20
"""The arguments of launches are kept up to this size in all. Later launches run, but have no values to compare."""
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py", ".github")


@dataclass
class Launch:
    folder: Path
    entry: str
    compilation: Compilation | None
    writable: set[str]
    before: Arguments | None
    """None if they are too large to keep, or of a type that NumPy lacks."""
    after: Arguments | None = None
    faults: list[emulator.Fault] = field(default_factory=list)
    seconds: float = 0.0

    def captured(self, name: str) -> Captured | None:
        if self.compilation is None or self.before is None or self.folder.parent.name == "next_levels":
            return None
        return Captured(name, module_text(self.compilation, self.entry, self.writable), self.before, None)


class RecordingDevice(MockDevice):
    """A fault does not stop the script, so that its own checks still run."""

    def __init__(self, on_launch: Callable[[Launch], None] = lambda launch: None) -> None:
        super().__init__()
        self.launches: list[Launch] = []
        self.gives_wrong_values = False
        self._on_launch = on_launch

    def profile(self) -> None:
        """A script asks for these files besides its results, so it runs without them."""

    def run(self, folder: Path, arguments: dict[str, Any]) -> None:
        writable = self.writable(folder, arguments)
        if self.gives_wrong_values:
            for name in writable:
                if isinstance(arguments[name], torch.Tensor):
                    arguments[name].view(-1).view(torch.uint8).random_(0x50, 0x7B)
            return
        launch = Launch(folder, entry_of(folder), self.compilation_of(folder), writable, self._copy(arguments))
        start = time.process_time()
        try:
            with doing(EMULATOR):
                emulator.run(folder, *arguments.values(), writable=writable, keep_going=True)
        except emulator.Fault as fault:
            launch.faults = [fault, *fault.later_faults]
        launch.seconds = time.process_time() - start
        if launch.before is not None:
            launch.after = launch.before | copied({name: as_numpy(arguments[name]) for name in writable})
        self.launches.append(launch)
        self._on_launch(launch)

    def _copy(self, arguments: dict[str, Any]) -> Arguments | None:
        kept = [value for launch in self.launches for value in (launch.before or {}).values()]
        if sum(getattr(value, "nbytes", 0) for value in [*kept, *arguments.values()]) > KEPT_BYTES:
            return None
        try:
            return copied({name: as_numpy(value) for name, value in arguments.items()})
        except TypeError:
            return None


@dataclass(frozen=True)
class Ending:
    """How a run of a file ended."""

    names: dict[str, Any]
    error: BaseException | None
    output: str


def enter(path: Path, device: MockDevice) -> None:
    """Move from the child's scratch folder to the file's own, and leave nothing there."""
    os.environ["PYPTO_PROG_BUILD_DIR"] = str(Path.cwd() / "build_output")
    os.environ["PYPTO_EMIT_PTO_LOC"] = "1"
    sys.dont_write_bytecode = True
    folder = path.parent
    roots = [each for each in (folder, *folder.parents) if any((each / mark).exists() for mark in _ROOT_MARKS)]
    sys.path[:0] = [str(each) for each in (folder, *roots[:1])]
    os.chdir(folder)
    install(device)


@contextmanager
def _recorded_output() -> Iterator[io.StringIO]:
    with io.StringIO() as output, redirect_stdout(output), redirect_stderr(output), doing(SCRIPT):
        yield output


def run_file(path: Path, arguments: Sequence[str] = (), as_main: bool = True) -> Ending:
    sys.argv = [str(path), *arguments]
    torch.manual_seed(0)
    names: dict[str, Any] = {}
    error: BaseException | None = None
    with _recorded_output() as output:
        try:
            names = runpy.run_path(str(path), run_name="__main__" if as_main else path.stem)
        except SystemExit as stop:
            if stop.code:
                error = stop
                print(f"It exited with {stop.code!r}.")
        except MemoryError:
            raise
        except Exception as raised:
            error = raised
            if not isinstance(raised, EmulatorError):
                print(_story_of(raised, path))
        return Ending(names, error, output.getvalue())


def run_tests(path: Path, device: MockDevice) -> Ending:
    torch.manual_seed(0)
    options = ["-q", "--tb=line", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    with _recorded_output() as output:
        status = pytest.main([str(path), *options], plugins=[EmulatedTests(device)])
        return Ending({}, SystemExit(status) if status else None, output.getvalue())


def _story_of(error: Exception, path: Path) -> str:
    """The error, after the last line of the user's file that it passed through."""
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    span = getattr(error, "span", None)
    if isinstance(span, dict) and span.get("filename"):
        place = f"{span['filename']}:{span.get('line') or span.get('begin_line')}: "
    else:
        place = f"{path}:{own[-1].lineno}: " if own else ""
    return f"{place}{type(error).__name__}: {error}"
