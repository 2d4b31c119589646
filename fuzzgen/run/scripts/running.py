"""Runs a user's script or tests with the mock device in place. For a child process only."""

import io
import os
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch

from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.pl.capturing.device import MockDevice
from fuzzgen.targets.pl.capturing.install import install

SCRIPT = Activity("the script", is_compiler=False)
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py", ".github")
_OUTPUT_LINES = 25


@dataclass(frozen=True)
class Ending:
    """How a run of a file ended."""

    names: dict[str, Any]
    error: BaseException | None
    output: str

    @property
    def last_lines(self) -> str:
        return "\n".join(self.output.strip().splitlines()[-_OUTPUT_LINES:])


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


def run_tests(path: Path, plugins: Sequence[object]) -> Ending:
    torch.manual_seed(0)
    options = ["-q", "--tb=line", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    with _recorded_output() as output:
        status = pytest.main([str(path), *options], plugins=list(plugins))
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
