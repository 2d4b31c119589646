"""Replaces the lowest layers of PyPTO: the assembler, the C++ compilers and the `simpler` runtime."""

import importlib
import pkgutil
import runpy
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from pypto import backend
from pypto.pypto_core import passes

from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.pl.mock import simpler
from fuzzgen.targets.pl.mock.device import Compilation, MockDevice
from fuzzgen.targets.pl.options import COMPILE_OPTIONS, CONTEXT_OPTIONS


def install(device: MockDevice) -> None:
    """From now on, every launch in this process goes to `device`."""
    _mock_simpler(device)
    _replace("pypto.backend.pto_backend", _run_ptoas=_assemble)
    _replace("pypto.jit.decorator", _ptoas_available=lambda: True)
    _replace("pypto.runtime.device_runner", compile_and_assemble=load)
    # The real ones clone the ISA's headers from the network.
    for module in ("pypto.runtime", "pypto.runtime.pto_isa"):
        _replace(module, ensure_pto_isa_root=Path.cwd, pto_isa_include_dir=Path.cwd)
    for module in ("pypto.runtime", "pypto.runtime.bench"):
        _replace(module, benchmark=_refusal(device, "timing on a device"))
    several_devices = _refusal(device, "a program for several devices")
    _replace("pypto.runtime.distributed_runner", execute_distributed=several_devices)
    _replace("pypto.runtime.distributed_runner.DistributedWorker", __init__=several_devices)
    for module in ("pypto.backend", "pypto.pypto_core.backend"):
        _replace(module, set_backend_type=partial(_switch_back_end, backend.set_backend_type))
    _watch_compiler(device)


def _replace(owner_name: str, **attributes: object) -> None:
    """Raises AttributeError if PyPTO has lost one of the names, because then the mock would be bypassed."""
    owner = pkgutil.resolve_name(owner_name)
    for name, value in attributes.items():
        getattr(owner, name)
        setattr(owner, name, value)


def _refusal(device: MockDevice, what: str) -> Callable[..., NoReturn]:
    return lambda *_arguments, **_options: device.refuse(what)


def _mock_simpler(device: MockDevice) -> None:
    # PyPTO imports these names, but only code that is replaced here uses them.
    unused = _refusal(device, "direct calls to the simpler runtime")
    modules: dict[str, dict[str, object]] = {
        "simpler": {},
        "simpler.worker": {"Worker": partial(simpler.Worker, device.launch, device.refuse)},
        "simpler.task_interface": {
            **dict.fromkeys(("ChipStorageTaskArgs", "ChipTensor", "CoreCallable", "DataType"), unused),
            **{name: getattr(simpler, name) for name in ("CallConfig", "ChipCallable", "TaskArgs", "Tensor")},
            "ArgDirection": SimpleNamespace(**{name: name for name in ("SCALAR", "IN", "OUT", "INOUT")}),
            "scalar_to_uint64": lambda scalar: scalar.value,
        },
        "simpler_setup": {"KernelCompiler": object},
        "simpler_setup.torch_interop": {
            "make_chip_tensor_arg": unused,
            "make_tensor_arg": lambda _worker, tensor: tensor,
            "torch_dtype_to_datatype": lambda dtype: dtype,
        },
    }
    for name, members in modules.items():
        sys.modules[name] = module = ModuleType(name)
        vars(module).update(members)


def _switch_back_end(set_back_end: Callable[[Any], None], back_end: Any) -> None:
    """PyPTO lets a process choose only once, because it has one kind of device. The emulator has both."""
    if backend.is_backend_configured() and backend.get_backend_type() != back_end:
        backend.reset_for_testing()
    set_back_end(back_end)


def _assemble(_pto_path: str, output_path: str, **_options: object) -> None:
    """The emulator reads the `.pto` file, which stays in the folder's ptoas/."""
    Path(output_path).write_text("// Not assembled: this build is for fuzzgen's emulator.\n", encoding="utf-8")


def load(folder: Path, _platform: str = "") -> tuple[simpler.ChipCallable, str, dict[str, Any]]:
    """Returns the program in a folder, with the name and the settings of its runtime."""
    file = Path(folder, "kernel_config.py")
    settings = runpy.run_path(str(file)) if file.exists() else {}
    config, directions = settings.get("RUNTIME_CONFIG", {}), settings.get("ORCHESTRATION", {}).get("signature", ())
    default = passes.runtime_kind_to_name(passes.RuntimeKind.TENSORMAP_AND_RINGBUFFER)
    return simpler.ChipCallable(Path(folder), directions), config.get("runtime", default), config


def _watch_compiler(device: MockDevice) -> None:
    # Callers hold `ir.compile` under names of their own, but it always looks these functions up in its module.
    module: Any = importlib.import_module("pypto.ir.compile")
    run_passes, generate = module._run_pass_pipeline, module.generate

    def watched(program: Any, **given: Any) -> Any:
        if given["operation"] == "compile":
            folder = Path(given["passes_dump_dir"]).parent
            device.compiling(folder, Compilation(program, _options(given)))
        with doing(Activity()):
            return run_passes(program, **given)

    def generated(*arguments: Any, **given: Any) -> Any:
        with doing(Activity()):
            files = generate(*arguments, **given)
        device.unfinished = None
        return files

    module._run_pass_pipeline, module.generate = watched, generated


def _options(given: dict[str, Any]) -> dict[str, Any]:
    """Some options may also come from a `PassContext` around the call."""
    options = {name: given[name] for name in ("backend_type", "platform", *COMPILE_OPTIONS)}
    context = passes.PassContext.current()
    for name in ("memory_planner", *CONTEXT_OPTIONS):
        inherited = None if context is None else getattr(context, f"get_{name}")()
        options[name] = inherited if given[name] is None else given[name]
    return options
