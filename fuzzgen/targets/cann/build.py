"""Building the wheel's calculator and our tap, once, into the user's cache."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from fuzzgen import __version__
from fuzzgen.errors import NothingMeasured

_TAP_SOURCE = Path(__file__).with_name("tap.cpp")
_INSTALL_COMPILER = "`apt install build-essential` or `dnf install gcc-c++ make`"
_HOW_TO_INSTALL = {
    "g++": _INSTALL_COMPILER,
    "make": _INSTALL_COMPILER,
    "cmake": "`pip install 'fuzzgen[cann]'`",
}
_LOG_LINES_SHOWN = 20


@dataclass(frozen=True)
class Libraries:
    calculator: Path
    """The wheel's torch back end for its interpreter, which it ships as source."""
    tap: Path


@dataclass(frozen=True)
class Status:
    cache: Path
    built: bool
    missing: tuple[str, ...]
    """A sentence for each tool that is needed and absent, with what to install."""


def status() -> Status:
    """What `prepare` would find. Imports and builds nothing, but pypto and torch must be installed."""
    libraries = _cached()
    built = libraries.calculator.is_file() and libraries.tap.is_file()
    # The wheel itself calls g++ whenever it generates code.
    needed = ["g++"] if libraries.calculator.is_file() else _HOW_TO_INSTALL
    missing = tuple(
        f"{tool} is not installed, and the cann target needs it. Install it with {_HOW_TO_INSTALL[tool]}."
        for tool in needed
        if _find(tool) is None
    )
    return Status(libraries.tap.parent, built, missing)


def ensure_built() -> Libraries:
    """The libraries, built first if need be. Raises `NothingMeasured`."""
    found, libraries = status(), _cached()
    if found.missing:
        raise NothingMeasured("\n".join(found.missing))
    if not found.built:
        try:
            found.cache.mkdir(parents=True, exist_ok=True)
            with FileLock(found.cache / "lock"):
                _install(libraries.tap, _build_tap, "the read-out library (a few seconds)")
                _install(libraries.calculator, _build_calculator, "PyPTO's calculator (a minute or two)")
        except OSError as error:
            raise NothingMeasured(
                f"{found.cache}: cannot build there: {error.strerror}. Set FUZZGEN_CACHE to another folder."
            ) from None
    return libraries


def _cached() -> Libraries:
    root = Path(os.environ.get("FUZZGEN_CACHE") or user_cache_path("fuzzgen")).expanduser().absolute()
    versions = f"pypto-{metadata.version('pypto')}-torch-{metadata.version('torch')}-fuzzgen-{__version__}"
    folder = root / f"{versions}-{platform.machine()}"
    digest = hashlib.sha256(_TAP_SOURCE.read_bytes()).hexdigest()[:16]
    return Libraries(folder / "libtile_fwk_calculator.so", folder / f"tap-{digest}.so")


def _find(tool: str) -> str | None:
    # pip puts cmake beside the interpreter, which is not on PATH unless the environment is activated.
    return shutil.which(tool, path=sysconfig.get_path("scripts")) or shutil.which(tool)


def _install(library: Path, build: Callable[[Path], Path], what: str) -> None:
    if library.is_file():  # Another process may have built it while we waited for the lock.
        return
    print(f"fuzzgen: building {what}, once, into {library.parent}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=library.parent, prefix="building-") as folder:
        build(Path(folder)).replace(library)


def _build_tap(folder: Path) -> Path:
    # The wheel is built with the old std::string.
    _run(
        folder,
        "g++",
        "-std=c++17",
        "-O1",
        "-shared",
        "-fPIC",
        "-D_GLIBCXX_USE_CXX11_ABI=0",
        str(_TAP_SOURCE),
        "-o",
        "tap.so",
        "-ldl",
    )
    return folder / "tap.so"


def _build_calculator(folder: Path) -> Path:
    import torch

    source = metadata.distribution("pypto").locate_file("pypto/lib/calculator")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": _find("g++"),
        "CMAKE_CXX_FLAGS": "-w",  # Its -Werror would fail on the new warnings of a newer g++ or torch.
        "PY3_MOD_TORCH_VERSION": torch.__version__,
        "PY3_MOD_TORCH_ROOT_PATH": Path(torch.__file__).parent,
        "PY3_MOD_TORCH_C_GLIBCXX_USE_CXX11_ABI": int(torch.compiled_with_cxx11_abi()),
    }
    defines = (f"-D{name}={value}" for name, value in settings.items())
    _run(folder, "cmake", "-G", "Unix Makefiles", "-S", str(source), "-B", ".", *defines)
    _run(folder, "cmake", "--build", ".", "--parallel", "2")
    return folder / "libtile_fwk_calculator.so"


def _run(folder: Path, tool: str, *arguments: str) -> None:
    done = subprocess.run(
        [_find(tool) or tool, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-_LOG_LINES_SHOWN:])
        raise NothingMeasured(f"{tool} failed while building the checker for the cann target:\n{tail}")
