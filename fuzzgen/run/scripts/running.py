"""Runs a user's script or tests. For a child process only."""

import io
import linecache
import os
import random
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import torch

from fuzzgen.emulator.errors import EmulatorError
from fuzzgen.targets.activity import Activity, doing

SCRIPT = Activity("the script", is_compiler=False)
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py", ".github")
_OUTPUT_LINES = 25
# PyTorch raises no MemoryError, and a harness may catch NumPy's.
_OUT_OF_MEMORY = re.compile(r"can't allocate memory|Unable to allocate|std::bad_alloc")
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+(\.+)", re.MULTILINE)


@dataclass(frozen=True)
class Ending:
    """How a run of a file ended."""

    names: dict[str, Any]
    error: BaseException | None
    output: str
    gist: str = ""
    """One line on the error."""

    @property
    def last_lines(self) -> str:
        return "\n".join(self.output.strip().splitlines()[-_OUTPUT_LINES:])


def enter(path: Path, builds: Path | None = None) -> None:
    """Moves from the child's scratch folder to the file's own, and leaves nothing there."""
    os.environ["PYPTO_PROG_BUILD_DIR"] = str(builds or Path.cwd() / "build_output")
    os.environ["PYPTO_EMIT_PTO_LOC"] = "1"
    sys.dont_write_bytecode = True
    folder = path.parent
    roots = [each for each in (folder, *folder.parents) if any((each / mark).exists() for mark in _ROOT_MARKS)]
    sys.path[:0] = [str(each) for each in (folder, *roots[:1])]
    os.chdir(folder)


def use_edits(edits: Mapping[Path, str]) -> None:
    """From now on, Python and the compiler's front end read these texts in the place of the files."""
    get_code = SourceFileLoader.get_code

    def edited_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if (text := edits.get(Path(loader.path))) is None:
            return get_code(loader, name)
        # An entry with no time stamp is never taken for out of date.
        linecache.cache[loader.path] = len(text), None, text.splitlines(keepends=True), loader.path
        return loader.source_to_code(text, loader.path)

    SourceFileLoader.get_code = edited_code  # type: ignore[method-assign, assignment]


@contextmanager
def _recorded_output() -> Iterator[io.StringIO]:
    for seed in (torch.manual_seed, np.random.seed, random.seed):
        seed(0)
    with io.StringIO() as output, redirect_stdout(output), redirect_stderr(output), doing(SCRIPT):
        yield output


def run_file(path: Path, arguments: Sequence[str] = (), as_main: bool = True) -> Ending:
    sys.argv = [str(path), *arguments]
    name = "__main__" if as_main else f"_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(path), __package__=_package_of(path))
    error: BaseException | None = None
    story = ""
    with _recorded_output() as output:
        try:
            exec(SourceFileLoader(name, str(path)).get_code(name) or "", vars(module))
        except SystemExit as stop:
            if stop.code:
                error, story = stop, f"It exited with {stop.code!r}."
        except MemoryError:
            raise
        except Exception as raised:
            error, story = raised, "" if isinstance(raised, EmulatorError) else _story_of(raised, path)
        print(story)
        if error is not None and _OUT_OF_MEMORY.search(output.getvalue()):
            raise MemoryError
        return Ending(vars(module), error, output.getvalue(), story.partition("\n")[0])


def run_tests(path: Path, plugins: Sequence[object]) -> Ending:
    import pytest

    options = ["-q", "--tb=line", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    with _recorded_output() as output:
        status = pytest.main([str(path), *options], plugins=list(plugins))
        return Ending({}, SystemExit(status) if status else None, output.getvalue())


def _package_of(path: Path) -> str | None:
    """A file with relative imports runs as a part of its package, as under `python -m`."""
    levels = max(map(len, _RELATIVE_IMPORT.findall(path.read_bytes())), default=0)
    if not levels:
        return None
    marked = len(list(takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents)))
    root = path.parents[min(max(levels, marked), len(path.parents) - 1)]
    sys.path.append(str(root))
    return ".".join(path.parent.relative_to(root).parts)


def _story_of(error: Exception, path: Path) -> str:
    """The error, after the last line of the user's file that it passed through."""
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    span = getattr(error, "span", None)
    if isinstance(span, dict) and span.get("filename"):
        place = f"{span['filename']}:{span.get('line') or span.get('begin_line')}: "
    else:
        place = f"{path}:{own[-1].lineno}: " if own else ""
    return f"{place}{type(error).__name__}: {error}"
