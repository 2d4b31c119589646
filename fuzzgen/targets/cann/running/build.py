"""Builds and caches the torch back end of the wheel's interpreter, and our own C++ libraries."""

import hashlib
import json
import platform
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from fuzzgen import __version__
from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cache import cache_folder, install, is_intact
from fuzzgen.targets.registry import installed_version, package_folders

_HERE = Path(__file__).parent
_EXPORTS = "{ global: fuzzgen_*; _ZN3npu*; _ZNK3npu*; _ZN9CostModel*; local: *; };"
"""Otherwise the wheel would bind to our copies of the standard templates too."""
_CONFIG = "configs/tile_fwk_config.json"
_PRELUDE = """\
#define __TILE_FWK_AICPU__ 1
#include <stdint.h>
#include "tilefwk/aikernel_data.h"
#include "tilefwk/aicpu_runtime.h"
#include "tilefwk/aicpu_distributed.h"
"""
_INSTALL_COMPILER = "`apt install build-essential` or `dnf install gcc-c++ make`"
HOW_TO_INSTALL = {
    "g++": _INSTALL_COMPILER,
    "make": _INSTALL_COMPILER,
    "cmake": "`pip install cmake`",
}
_LOG_LINES_SHOWN = 20


@dataclass(frozen=True)
class Libraries:
    calculator: Path
    """The wheel's torch back end for its interpreter, which it ships as source."""
    support: Path
    """The folder of the files below."""
    why_no_calculator: str | None = None

    @property
    def tap(self) -> Path:
        return self.support / "tap.so"

    @property
    def shortcuts(self) -> Path:
        return self.support / "shortcuts.so"

    @property
    def prelude(self) -> Path:
        """The headers that the wheel's generated control flow includes, with a precompiled copy beside it."""
        return self.support / "prelude.h"

    @property
    def config(self) -> Path:
        """The wheel's settings, less its plots and thread pools."""
        return self.support / "config.json"


@dataclass(frozen=True)
class Status:
    cache: Path
    built: bool
    missing: tuple[str, ...]
    """A sentence for each tool that is needed and absent, with what to install."""


class _CannotConfigure(NothingMeasured):
    """cmake does not take our settings for the calculator, so this wheel builds it in another way."""


def status() -> Status:
    """What `prepare` would find. Imports and builds nothing, but pypto and torch must be installed."""
    libraries = _cached()
    needs_calculator = not (libraries.why_no_calculator or is_intact(libraries.calculator))
    built = not needs_calculator and is_intact(libraries.support)
    # The wheel itself calls g++ whenever it generates code.
    needed = HOW_TO_INSTALL if needs_calculator else ["g++"]
    missing = tuple(
        f"{tool} is not installed, and the cann target needs it. Install it with {HOW_TO_INSTALL[tool]}."
        for tool in needed
        if find_tool(tool) is None
    )
    return Status(libraries.support.parent, built, missing)


def ensure_built() -> Libraries:
    """The libraries, built first if need be. Raises `NothingMeasured`."""
    found, libraries = status(), _cached()
    if found.missing:
        raise NothingMeasured("\n".join(found.missing))
    if found.built:
        return libraries
    with locked(found.cache):
        install(libraries.support, _build_support, "the read-out library (a few seconds)")
        try:
            if not libraries.why_no_calculator:
                install(libraries.calculator, _build_calculator, "PyPTO's calculator (a minute or two)")
        except _CannotConfigure as error:
            return replace(libraries, why_no_calculator=str(error))
    return libraries


@contextmanager
def locked(cache: Path) -> Iterator[None]:
    """Keeps other processes from writing to that folder. Raises `NothingMeasured` if we cannot write there."""
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            yield
    except OSError as error:
        raise NothingMeasured(
            f"{cache}: cannot build there: {error.strerror}. Set FUZZGEN_CACHE to another folder."
        ) from None


def digest_of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files) if file.is_file())).hexdigest()[:16]


def _cached() -> Libraries:
    """Two builds of one version can differ, so each name holds a digest of what the file is built from."""
    versions = f"pypto-{installed_version()}-torch-{metadata.version('torch')}-fuzzgen-{__version__}"
    folder = cache_folder() / f"{versions}-{platform.machine()}"
    ours = [*_HERE.glob("*.cpp"), *_HERE.glob("*.h"), Path(__file__)]
    theirs = [*_in_wheel("include/tilefwk").glob("*.h"), _in_wheel(_CONFIG)]
    support = folder / f"support-{digest_of_files(ours)}-{digest_of_files(theirs)}"
    source = _calculator_source()
    if source is None:
        return Libraries(folder / "no-calculator", support, "it ships no source of the interpreter's calculator")
    # The calculator's headers may lie beside its folder, under the same child of `lib`.
    tree = _in_wheel(source.relative_to(_in_wheel("")).parts[0])
    return Libraries(folder / f"calculator-{digest_of_files(tree.rglob('*'))}.so", support)


def _in_wheel(path: str) -> Path:
    return package_folders()[0] / "lib" / path


def _calculator_source() -> Path | None:
    return next((file.parent for file in sorted(_in_wheel("").glob("**/calculator/CMakeLists.txt"))), None)


def find_tool(tool: str) -> str | None:
    # pip puts cmake beside the interpreter, which is not on PATH unless the environment is activated.
    return shutil.which(tool, path=sysconfig.get_path("scripts")) or shutil.which(tool)


def _build_support(folder: Path) -> Path:
    built = Libraries(calculator=folder, support=folder / "support")
    built.support.mkdir()

    (folder / "exports").write_text(_EXPORTS)
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-Wl,--version-script=exports"]
    flags.append("-D_GLIBCXX_USE_CXX11_ABI=0")  # The wheel is built with the old std::string.
    for library, sources in {built.tap: ("tap.cpp", "tap_repairs.cpp"), built.shortcuts: ("shortcuts.cpp",)}.items():
        _run(folder, "g++", *flags, *(str(_HERE / name) for name in sources), "-o", str(library), "-ldl")
    _write_prelude(built)
    _write_config(built)
    return built.support


def _write_prelude(built: Libraries) -> None:
    """It only saves time, so it is left empty if the wheel has other headers."""
    # These are the wheel's flags. With any others, or another g++, the plain header is read instead.
    flags = ["-fPIC", "-fno-stack-protector", "-O2", f"-I{_in_wheel('include')}"]
    flags += ["-mno-sse2", "-mno-sse"] if platform.machine() == "x86_64" else ["-mgeneral-regs-only"]
    built.prelude.write_text(_PRELUDE)
    try:
        _run(built.support, "g++", *flags, "-x", "c++-header", str(built.prelude))
    except NothingMeasured:
        built.prelude.write_text("")


def _write_config(built: Libraries) -> None:
    """It only saves time, so there is none if the wheel keeps its settings in another way."""
    with suppress(FileNotFoundError, KeyError):
        config = json.loads(_in_wheel(_CONFIG).read_bytes())
        config["global"]["codegen"]["parallel_compile"] = 1
        config["global"]["simulation"]["draw_function_graph"] = False
        config["global"]["simulation"]["args"].append("Model.drawPngThresholdCycle=0")
        built.config.write_text(json.dumps(config))


def _build_calculator(folder: Path) -> Path:
    import torch

    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": find_tool("g++"),
        "CMAKE_CXX_FLAGS": "-w",  # Its -Werror would fail on the new warnings of a newer g++ or torch.
        "PY3_MOD_TORCH_VERSION": torch.__version__,
        "PY3_MOD_TORCH_ROOT_PATH": Path(torch.__file__).parent,
        "PY3_MOD_TORCH_C_GLIBCXX_USE_CXX11_ABI": int(torch.compiled_with_cxx11_abi()),
    }
    defines = (f"-D{name}={value}" for name, value in settings.items())
    try:
        _run(folder, "cmake", "-G", "Unix Makefiles", "-S", str(_calculator_source()), "-B", ".", *defines)
    except NothingMeasured as error:
        raise _CannotConfigure(str(error)) from None
    _run(folder, "cmake", "--build", ".", "--parallel", "2")
    return folder / "libtile_fwk_calculator.so"


def _run(folder: Path, tool: str, *arguments: str) -> None:
    done = subprocess.run(
        [find_tool(tool) or tool, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-_LOG_LINES_SHOWN:])
        raise NothingMeasured(f"{tool} failed while building the checker for the cann target:\n{tail}")
