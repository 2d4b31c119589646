"""Importing the wheel so that it can be forked, and compiling one module's entry with it."""

import contextlib
import ctypes
import gc
import inspect
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any
from unittest import mock

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cann.running import failures
from fuzzgen.targets.cann.running.build import ensure_built
from fuzzgen.targets.cann.running.tap import AT_END, Tap, read_journal
from fuzzgen.targets.driver import Subject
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


class Goal(Enum):
    """How far a compile goes."""

    VALUES = "EXECUTE_GRAPH"
    DEVICE_CODE = "CODEGEN_INSTRUCTION"
    CYCLES = "ALL_COMPLETE"


class Wheel:
    """The imported compiler. It has no threads until it compiles, and a process can compile only once."""

    def __init__(self) -> None:
        libraries = self._libraries = ensure_built()
        with tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch, mock.patch.dict(os.environ):
            self._set_environment(Path(scratch))
            try:
                import torch  # Before the tap and the wheel, whose older C++ ABI would break it.

                torch.set_num_threads(1)
                self._tap = Tap(libraries.tap)
                # The import would turn on every library's debug messages.
                with mock.patch("logging.basicConfig"):
                    import pypto

                ctypes.CDLL(str(libraries.calculator), mode=ctypes.RTLD_GLOBAL)
            except (ImportError, OSError) as error:
                raise NothingMeasured(f"cannot load pypto and its checker: {error}") from None
        pypto._utils.BuildOnlineManager().calculator_loaded = True
        _warm_up()

    def compile(self, subject: Subject, arguments: Mapping[str, Any], goal: Goal, watch: int = AT_END) -> None:
        """Compile `main` in the working directory. Raises `Failure`."""
        gc.disable()  # A collection would touch, and so copy, every page that the parent filled.
        self._set_environment(Path())  # Relative, since the wheel puts paths into shell commands unquoted.
        if goal is Goal.DEVICE_CODE:
            # The wheel writes out device code only if it sees a CANN installation. It reads nothing there.
            Path("include/pto").mkdir(parents=True, exist_ok=True)
            os.environ["ASCEND_HOME_PATH"] = str(Path.cwd())
        self._tap.watch(watch)
        values = [as_torch(value) for value in arguments.values()]
        try:
            with _output_to(_LOG):
                entry = subject.load().main
                _aim(entry, goal)
                entry(*values)
        except MemoryError:
            raise
        except Exception as error:
            raise failures.of_compile(error, read_journal(), _LOG.read_text(errors="replace")) from None

    def _set_environment(self, scratch: Path) -> None:
        for name in _CLEARED:
            os.environ.pop(name, None)
        os.environ.update(
            _ENVIRONMENT,
            PYPTO_HOME=str(scratch),
            TILE_FWK_OUTPUT_DIR=str(scratch / OUTPUT),
            TILEFWK_CONFIG_PATH=str(self._libraries.config),
            FUZZGEN_PRELUDE=str(self._libraries.prelude),
        )


def _warm_up() -> None:
    """Fill the caches that each child would fill again. A trial compile would start threads."""
    import sympy  # type: ignore[import-untyped]

    sympy.sympify("(i * 8 + 8) - i * 8")  # It finds the size of a slice so.
    inspect.stack()  # It finds the line of a condition so, which maps every module to its file.


def _aim(entry: Any, goal: Goal) -> None:
    """Set the options that the goal needs on a `jit` function, and keep its others."""
    import pypto

    entry._runtime_options = {**entry._runtime_options, "run_mode": pypto.RunMode.SIM.value}
    entry._host_options = {**(entry._host_options or {}), "compile_stage": pypto.CompStage[goal.value]}
    entry._verify_options = {
        **(entry._verify_options or {}),
        "enable_pass_verify": goal is Goal.VALUES,
        "pass_verify_pass_filter": ["all"],  # The tap picks among them.
    }
    if goal is Goal.VALUES:
        entry._setup_verify_data = _give_to_interpreter
    if goal is not Goal.CYCLES:
        entry._run_with_cpu = lambda inputs, outputs: None


def _give_to_interpreter(tensors: list[Any]) -> None:
    """The wheel's own way copies from a device, and without one leaves the interpreter with zeros."""
    import pypto

    pypto.pypto_impl.SetVerifyData(pypto.frontend.parser.entry._pto_to_tensor_data(tensors), [], [])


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
