"""Importing the wheel so that it can be forked, and compiling one module's entry with it."""

import contextlib
import ctypes
import gc
import inspect
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cann.running import failures
from fuzzgen.targets.cann.running.build import Libraries
from fuzzgen.targets.cann.running.layout import Layout
from fuzzgen.targets.cann.running.tap import AT_END, Journal, Tap, read_journal
from fuzzgen.targets.tensors import as_torch

OUTPUT = Path("output")
"""Where in the working directory a compile leaves its files."""
_LOG = Path("compiler.log")
_ENVIRONMENT = {
    # Otherwise the log goes to a folder under ~/ascend that is fixed at import and shared by all children.
    "ASCEND_SLOG_PRINT_TO_STDOUT": "1",
    "ASCEND_GLOBAL_LOG_LEVEL": "3",
    "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
    "OMP_NUM_THREADS": "1",
}
_CLEARED = ("ASCEND_HOME_PATH", "ASCEND_MODULE_LOG_LEVEL")
"""With these set the wheel would look for a device, or log more than errors."""
_FAILED_PASS = re.compile(r"Run pass <(\w+)> failed")
_BUILDS_CALCULATOR = "build_and_load_calculator"


class Goal(Enum):
    """How far a compile goes."""

    PASSES = "passes"
    VALUES = "values"
    """All the passes, with the interpreter on."""
    DEVICE_CODE = "device code"
    CYCLES = "cycles"


_STAGES = {
    Goal.PASSES: "EXECUTE_GRAPH",
    Goal.VALUES: "EXECUTE_GRAPH",
    Goal.DEVICE_CODE: "CODEGEN_INSTRUCTION",
    Goal.CYCLES: "ALL_COMPLETE",
}


class MissingHook(Exception):
    """The wheel lacks something that a goal needs. The message names it."""


@dataclass(frozen=True)
class Hooks:
    """What we put into the wheel's process. survey.py finds out what an installed build takes."""

    tap: bool = False
    shortcuts: bool = False
    """The library and the settings that only save time."""
    layout: Layout | None = None
    last_pass: str = ""


class Wheel:
    """The imported compiler. It has no threads until it compiles, and a process can compile only once."""

    def __init__(self, libraries: Libraries, hooks: Hooks) -> None:
        self._libraries, self._hooks = libraries, hooks
        with tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch, mock.patch.dict(os.environ):
            self._set_environment(Path(scratch))
            try:
                import_torch()
                self.tap = Tap(libraries.tap) if hooks.tap else None
                if hooks.shortcuts:
                    ctypes.CDLL(str(libraries.shortcuts), mode=ctypes.RTLD_GLOBAL)
                # The import would turn on every library's debug messages.
                with mock.patch("logging.basicConfig"):
                    import pypto  # noqa: F401
                if self.tap and hooks.layout:
                    self.load_calculator()
                    self.tap.set_layout(hooks.layout, hooks.last_pass)
            except (ImportError, OSError) as error:
                raise NothingMeasured(f"cannot load pypto and its checker: {error}") from None
        self._calculator_builders = _calculator_builders()

    def load_calculator(self) -> None:
        if self._libraries.why_no_calculator:
            raise MissingHook(self._libraries.why_no_calculator)
        ctypes.CDLL(str(self._libraries.calculator), mode=ctypes.RTLD_GLOBAL)

    def compile(
        self, load: Callable[[], ModuleType], arguments: Mapping[str, Any], goal: Goal, watch: int = AT_END
    ) -> None:
        """Compile the module's `main` in the working directory. Raises `Failure` or `MissingHook`."""
        gc.disable()  # A collection would touch, and so copy, every page that the parent filled.
        self._set_environment(Path())  # Relative, since the wheel puts paths into shell commands unquoted.
        if goal is Goal.DEVICE_CODE:
            # The wheel writes out device code only if it sees a CANN installation. It reads nothing there.
            Path("include/pto").mkdir(parents=True, exist_ok=True)
            os.environ["ASCEND_HOME_PATH"] = str(Path.cwd())
        if goal is Goal.VALUES:
            self._prepare_interpreter()
        if self.tap:
            self.tap.watch(watch)
        options = _options_for(goal)
        values = [as_torch(value) for value in arguments.values()]
        try:
            with _output_to(_LOG):
                entry = load().main
                _impose(options, entry)
                entry(*values)
        except MemoryError:
            raise
        except Exception as error:
            log = _LOG.read_text(errors="replace")
            raise failures.of_compile(error, read_journal() if self.tap else _journal_from(log), log) from None

    def _prepare_interpreter(self) -> None:
        import pypto
        import torch

        # The wheel names these dtypes for every tensor, and PyTorch has them only from 2.3 on.
        for name in ("uint16", "uint32", "uint64"):
            vars(torch).setdefault(name, None)
        if not self._calculator_builders:
            raise MissingHook(f"it has no `{_BUILDS_CALCULATOR}`, so it might build its calculator for every case")
        for builder in self._calculator_builders:
            setattr(builder, _BUILDS_CALCULATOR, lambda *_: None)
        if not hasattr(pypto.pypto_impl, "CopyToHost"):
            raise MissingHook("it has no `pypto_impl.CopyToHost`, through which the interpreter gets its inputs")
        pypto.pypto_impl.CopyToHost = _copy_to_host

    def _set_environment(self, scratch: Path) -> None:
        for name in _CLEARED:
            os.environ.pop(name, None)
        os.environ.update(_ENVIRONMENT, PYPTO_HOME=str(scratch), TILE_FWK_OUTPUT_DIR=str(scratch / OUTPUT))
        if self._hooks.shortcuts:
            os.environ["FUZZGEN_PRELUDE"] = str(self._libraries.prelude)
            if self._libraries.config.exists():
                os.environ["TILEFWK_CONFIG_PATH"] = str(self._libraries.config)


def import_torch() -> None:
    """It must come before the tap and the wheel, whose older C++ ABI would break it."""
    with mock.patch.dict(os.environ, _ENVIRONMENT):
        import torch

    torch.set_num_threads(1)


def _calculator_builders() -> set[type]:
    """The classes that would build the calculator again in each process. They are found by what they do."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("pypto.")]
    members = (member for module in modules for member in vars(module).values())
    return {member for member in members if isinstance(member, type) and hasattr(member, _BUILDS_CALCULATOR)}


def warm_up() -> None:
    """Fill the caches that each child would fill again. A trial compile would start threads."""
    import sympy  # type: ignore[import-untyped]

    sympy.sympify("(i * 8 + 8) - i * 8")  # It finds the size of a slice so.
    inspect.stack()  # It finds the line of a condition so, which maps every module to its file.
    # From 0.2.1 on, the first call of a `jit` function imports much of torch.distributed through this.
    if find_dtensor := getattr(sys.modules.get("pypto._utils"), "get_dtensor_type", None):
        find_dtensor()


def _options_for(goal: Goal) -> dict[str, dict[str, Any]]:
    import pypto

    stage = _STAGES[goal]
    if stage not in pypto.CompStage.__members__:
        if goal is not Goal.PASSES:
            raise MissingHook(f"it has no `CompStage.{stage}`")
        stage = _STAGES[Goal.CYCLES]  # Going further than the passes only costs time.
    options: dict[str, dict[str, Any]] = {"host_options": {"compile_stage": pypto.CompStage[stage]}}
    if goal is Goal.VALUES:
        # The tap picks among the passes.
        options["verify_options"] = {"enable_pass_verify": True, "pass_verify_pass_filter": ["all"]}
    return options


def _impose(options: Mapping[str, dict[str, Any]], entry: Any) -> None:
    """The public setters give the defaults. A `jit` function's own options would win, so those are changed too."""
    import pypto

    for group, settings in options.items():
        getattr(pypto, f"set_{group}")(**settings)
    always = {"runtime_options": {"run_mode": pypto.RunMode.SIM.value}, "verify_options": {"enable_pass_verify": False}}
    for group, settings in {**always, **options}.items():
        if isinstance(own := getattr(entry, f"_{group}", None), dict):
            setattr(entry, f"_{group}", own | settings)


def _copy_to_host(source: Any, destination: Any) -> None:
    """The wheel's own copies from a device, and without one leaves the interpreter with zeros."""
    import pypto

    address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    size = math.prod(source.GetShape()) * pypto.bytes_of(source.GetDataType())
    if size:
        ctypes.memmove(address_in(destination.GetDataPtr(), None), address_in(source.GetDataPtr(), None), size)


def _journal_from(log: str) -> Journal:
    """Without the tap, only a pass that gives up is named, and only in the log."""
    failed = _FAILED_PASS.search(log)
    return Journal((), None, failed[1] if failed else None, reached_passes=True)


@contextlib.contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """Native code writes to the descriptor, so replacing `sys.stdout` would not do."""
    sys.stdout.flush()
    saved = os.dup(1)
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
