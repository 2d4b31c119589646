"""Builds and caches two C++ libraries: the torch back end of the wheel's interpreter, and tap.cpp."""

import hashlib
import json
import platform
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from fuzzgen import __version__
from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cache import cache_folder, install, is_intact

_HERE = Path(__file__).parent
_TAP_SOURCES = ("tap.cpp", "shortcuts.cpp")
_TAP_EXPORTS = "{ global: fuzzgen_*; _ZN3npu*; _ZNK3npu*; _ZN9CostModel*; local: *; };"
"""Otherwise the wheel would bind to our copies of the standard templates too."""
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

    @property
    def tap(self) -> Path:
        return self.support / "tap.so"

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


def status() -> Status:
    """What `prepare` would find. Imports and builds nothing, but pypto and torch must be installed."""
    libraries = _cached()
    has_calculator = is_intact(libraries.calculator)
    built = has_calculator and is_intact(libraries.support)
    # The wheel itself calls g++ whenever it generates code.
    needed = ["g++"] if has_calculator else HOW_TO_INSTALL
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
    if not found.built:
        try:
            found.cache.mkdir(parents=True, exist_ok=True)
            with FileLock(found.cache / "lock"):
                install(libraries.support, _build_support, "the read-out library (a few seconds)")
                install(libraries.calculator, _build_calculator, "PyPTO's calculator (a minute or two)")
        except OSError as error:
            raise NothingMeasured(
                f"{found.cache}: cannot build there: {error.strerror}. Set FUZZGEN_CACHE to another folder."
            ) from None
    return libraries


def _cached() -> Libraries:
    versions = f"pypto-{metadata.version('pypto')}-torch-{metadata.version('torch')}-fuzzgen-{__version__}"
    folder = cache_folder() / f"{versions}-{platform.machine()}"
    recipe = b"".join((_HERE / name).read_bytes() for name in (*_TAP_SOURCES, "hooks.h", "build.py"))
    digest = hashlib.sha256(recipe).hexdigest()[:16]
    return Libraries(folder / "libtile_fwk_calculator.so", folder / f"support-{digest}")


def _in_wheel(path: str) -> Path:
    return Path(str(metadata.distribution("pypto").locate_file(f"pypto/lib/{path}")))


def find_tool(tool: str) -> str | None:
    # pip puts cmake beside the interpreter, which is not on PATH unless the environment is activated.
    return shutil.which(tool, path=sysconfig.get_path("scripts")) or shutil.which(tool)


def _build_support(folder: Path) -> Path:
    built = Libraries(calculator=folder, support=folder / "support")
    built.support.mkdir()

    (folder / "exports").write_text(_TAP_EXPORTS)
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-Wl,--version-script=exports"]
    flags.append("-D_GLIBCXX_USE_CXX11_ABI=0")  # The wheel is built with the old std::string.
    _run(folder, "g++", *flags, *(str(_HERE / name) for name in _TAP_SOURCES), "-o", str(built.tap), "-ldl")

    # These are the wheel's flags. With any others, or another g++, the plain header is read instead.
    flags = ["-fPIC", "-fno-stack-protector", "-O2", f"-I{_in_wheel('include')}"]
    flags += ["-mno-sse2", "-mno-sse"] if platform.machine() == "x86_64" else ["-mgeneral-regs-only"]
    built.prelude.write_text(_PRELUDE)
    _run(folder, "g++", *flags, "-x", "c++-header", str(built.prelude))

    config = json.loads(_in_wheel("configs/tile_fwk_config.json").read_bytes())
    config["global"]["codegen"]["parallel_compile"] = 1
    config["global"]["simulation"]["draw_function_graph"] = False
    config["global"]["simulation"]["args"].append("Model.drawPngThresholdCycle=0")
    built.config.write_text(json.dumps(config))
    return built.support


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
    _run(folder, "cmake", "-G", "Unix Makefiles", "-S", str(_in_wheel("calculator")), "-B", ".", *defines)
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
