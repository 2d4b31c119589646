"""Runs the Python that the compiler emits for the host of several devices, and then what that has submitted."""

import builtins
import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fuzzgen.emulator import Fault, FaultKind, Unsupported
from fuzzgen.emulator.arguments import HOST_SIGNATURE, read_signature
from fuzzgen.emulator.errors import EmulatorError, Place, Source
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import Run
from fuzzgen.emulator.ranks.host import HOST_FILE, execute_dispatches
from fuzzgen.emulator.words import Words
from fuzzgen.targets.pl.capturing import host, simpler
from fuzzgen.targets.pl.capturing.dispatches import Dispatches, spoil
from fuzzgen.targets.pl.running.compiler import Build
from fuzzgen.targets.tensors import Arguments, as_torch

_COPIES = {"input": "IN", "output": "OUT"}


def execute_on_ranks(
    build: Build, arguments: Arguments, words: Words, timeline: Timeline | None, assembled: bool
) -> Run:
    """Raises the emulator's errors."""
    folder, source = build.folder, build.source
    run = _submitted(folder, arguments, source.ranks)
    dispatches = Dispatches(run, source.program, may_write_inputs=False).all
    return execute_dispatches(
        folder, dispatches, run.contexts, source.backend, False, words, spoil, timeline, assembled
    )


def _submitted(folder: Path, arguments: Arguments, ranks: int) -> host.HostRun:
    """It does the work of PyPTO's runner, which needs a build for a device."""
    source, parameters = Source.read(folder, HOST_FILE), read_signature(folder, HOST_SIGNATURE).parameters
    tensors = {each.name: as_torch(value) for each, value in zip(parameters, arguments.values(), strict=True)}
    programs = {path.name: simpler.ChipCallable(path, ()) for path in (folder / "next_levels").iterdir()}
    run = host.HostWorker(print, print, range(ranks)).new_run()
    namespace: dict[str, Any] = {"__builtins__": {**vars(builtins), "__import__": _import}}
    try:
        exec(compile("\n".join(source.lines), HOST_FILE, "exec"), namespace)
        (entry,) = (each for each in namespace.values() if hasattr(each, "_pypto_distributed_entry"))
        if allocate := namespace.get("_alloc_intermediates"):
            allocate(*(tensors, ranks)[: len(inspect.signature(allocate).parameters)])
        run.arguments = dict(tensors)
        config = simpler.CallConfig()
        entry(run, None, config, tensors=tensors, callables=programs, sub_ids={}, _keep=[], world_size=ranks)
    except (EmulatorError, OSError, MemoryError):
        raise
    except (AttributeError, ImportError, TypeError) as error:
        raise Unsupported(f"host code that needs another runtime: {error}", Place(source, _line_of(error))) from None
    except Exception as error:
        kind = FaultKind.SCOPE if isinstance(error, NameError | KeyError | SyntaxError) else FaultKind.OUT_OF_BOUNDS
        raise Fault(kind, f"the host code raises {error!r}", Place(source, _line_of(error))) from None
    return run


def _line_of(error: Exception) -> int:
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    lines = [frame.lineno for frame in frames if frame.filename == HOST_FILE]
    return lines[-1] if lines else getattr(error, "lineno", 0)


def _submit_chip(
    run: host.HostRun, program: simpler.ChipCallable, given: simpler.TaskArgs, config: simpler.CallConfig, rank: int
) -> None:
    """Only a build for a device lists which ways each tensor is copied. It lists what the tags say."""
    copies = [_COPIES.get(tag, "INOUT") for tag in given.tags]
    run.submit_next_level(simpler.ChipCallable(program.folder, copies), given, config, rank)


_RUNTIME = SimpleNamespace(**host.TASK_INTERFACE, make_tensor_arg=host.make_tensor_arg, _submit_chip=_submit_chip)


def _import(name: str, *arguments: Any) -> Any:
    """The real runtime may be installed too, so the mocks stay out of `sys.modules`."""
    return _RUNTIME if name.startswith(("simpler", "pypto.runtime")) else builtins.__import__(name, *arguments)
