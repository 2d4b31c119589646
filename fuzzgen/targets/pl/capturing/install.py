"""Replaces the lowest layers of PyPTO: the assembler, the C++ compilers and the `simpler` runtime."""

import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from pypto import backend

from fuzzgen.targets.pl.capturing import host, simpler
from fuzzgen.targets.pl.capturing.device import MockDevice
from fuzzgen.targets.pl.capturing.watching import watch_compiler
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.language import LAUNCHES

_DEFAULT_RUNTIME = "tensormap_and_ringbuffer"


def install(device: MockDevice) -> None:
    """From now on, every launch in this process goes to `device`."""
    _mock_simpler(device)
    _replace("pypto.backend.pto_backend", _run_ptoas=_assemble)
    _replace("pypto.jit.decorator", _ptoas_available=lambda: True)
    if not _replace("pypto.runtime.device_runner", compile_and_assemble=load):
        # The real one would build for a device.
        lost = _refusal(
            device, f"on this compiler fuzzgen cannot {LAUNCHES}. Give `check` a file that only defines one"
        )
        _replace("pypto.ir.CompiledProgram", __call__=lost)
        _replace("pypto.runtime", run=lost, execute_compiled=lost)
    # The real ones clone the ISA's headers from the network.
    for module in ("pypto.runtime", "pypto.runtime.pto_isa", "pypto.runtime.device_runner"):
        _replace(module, ensure_pto_isa_root=_here, pto_isa_include_dir=_here)
    for module in ("pypto.runtime", "pypto.runtime.bench"):
        _replace(module, benchmark=_refusal(device, "timing on a device"))
    runner = "pypto.runtime.distributed_runner"
    try:
        _replace(runner, _load_orch_entry=partial(host.announcing, pkgutil.resolve_name(f"{runner}._load_orch_entry")))
    except (ImportError, AttributeError):
        several_devices = _refusal(device, "a program for several devices, on this compiler")
        _replace(runner, execute_distributed=several_devices)
        _replace(f"{runner}.DistributedWorker", __init__=several_devices)
    for module in ("pypto.backend", "pypto.pypto_core.backend"):
        _replace(module, set_backend_type=partial(_switch_back_end, backend.set_backend_type))
    watch_compiler(device)


def _replace(owner_name: str, **attributes: object) -> bool:
    """Replaces those that this version of PyPTO has, and says whether that is all of them."""
    try:
        owner = pkgutil.resolve_name(owner_name)
    except (ImportError, AttributeError):
        return False
    present = [name for name in attributes if hasattr(owner, name)]
    for name in present:
        setattr(owner, name, attributes[name])
    return len(present) == len(attributes)


def _here(*_arguments: object, **_options: object) -> Path:
    return Path.cwd()


def _refusal(device: MockDevice, what: str) -> Callable[..., NoReturn]:
    return lambda *_arguments, **_options: device.refuse(what)


def _mock_simpler(device: MockDevice) -> None:
    def unused(name: str) -> object:
        """PyPTO imports more names than these, but only code that is replaced here uses them."""
        if name.startswith("__"):
            raise AttributeError(name)
        return _refusal(device, "direct calls to the simpler runtime")

    def worker(level: int = 2, device_ids: Sequence[int] = (0,), **_placement: object) -> object:
        if level > 2:
            return host.HostWorker(device.launch_on_ranks, device.refuse, device_ids)
        return simpler.Worker(device.launch, device.refuse)

    modules: dict[str, dict[str, object]] = {
        "simpler": {},
        "simpler.worker": {"Worker": worker},
        "simpler.buffer": {
            "wrap_fork_inherited": host.host_memory,
            "mint_owner_instance_id": bytes,
            "AccessMode": SimpleNamespace(READWRITE=None),
            "BackendKind": SimpleNamespace(FORK_SHM=None),
        },
        "simpler.task_interface": {
            "ChipStorageTaskArgs": simpler.TaskArgs,
            **host.TASK_INTERFACE,
            "ArgDirection": SimpleNamespace(**{name: name for name in ("SCALAR", "IN", "OUT", "INOUT")}),
            "scalar_to_uint64": lambda scalar: scalar.value,
        },
        "simpler_setup": {"KernelCompiler": object},
        "simpler_setup.torch_interop": {
            "make_tensor_arg": host.make_tensor_arg,
            "torch_dtype_to_datatype": lambda dtype: dtype,
        },
    }
    for name, members in modules.items():
        sys.modules[name] = module = ModuleType(name)
        vars(module).update(members, __getattr__=unused)
        if "." in name:
            package, _, submodule = name.partition(".")
            setattr(sys.modules[package], submodule, module)


def _switch_back_end(set_back_end: Callable[[Any], None], back_end: Any) -> None:
    """PyPTO lets a process choose only once, because it has one kind of device. The emulator has both."""
    if backend.is_backend_configured() and backend.get_backend_type() != back_end:
        api.call("backend.reset_for_testing")
    set_back_end(back_end)


def _assemble(_pto_path: str, output_path: str, **_options: object) -> None:
    """The emulator reads the `.pto` file, which stays in the folder's ptoas/."""
    Path(output_path).write_text("// Not assembled: this build is for fuzzgen's emulator.\n", encoding="utf-8")


def load(folder: Path, *_platform: object, **_options: object) -> tuple[simpler.ChipCallable, str, dict[str, Any]]:
    """Returns the program in a folder, with the name and the settings of its runtime."""
    file = Path(folder, "kernel_config.py")
    settings = runpy.run_path(str(file)) if file.exists() else {}
    config, directions = settings.get("RUNTIME_CONFIG", {}), settings.get("ORCHESTRATION", {}).get("signature", ())
    return simpler.ChipCallable(Path(folder), directions), config.get("runtime", _DEFAULT_RUNTIME), config
