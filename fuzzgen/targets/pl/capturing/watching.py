"""Tells the mock device of each call of `ir.compile`, and of each that `@pl.jit` wrongly leaves out."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.pl.capturing.device import Compilation, MockDevice
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.language import DIRECTIONS
from fuzzgen.targets.pl.running.compiler import before_the_passes
from fuzzgen.targets.pl.writing.options import COMPILE_OPTIONS, CONTEXT_OPTIONS

_imposed: dict[str, Any] = {}


class StaleCompilation(Compilation):
    """Its program is what the source says now, and its folder has the build of an earlier one."""


def impose(settings: Mapping[str, str | bool]) -> None:
    """From now on, these replace the options of each compile. A planner is given by its name."""
    _imposed.update(settings)
    if planner := settings.get("memory_planner"):
        _imposed["memory_planner"] = api.get(f"passes.MemoryPlanner.{planner}")


def watch_compiler(device: MockDevice) -> None:
    original = api.get("ir.compile")
    signature = inspect.signature(original)

    @wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords)
        given.apply_defaults()
        if not api.can(DIRECTIONS):
            given.arguments[api.dialect().keyword("ir.compile", "skip_ptoas")] = True
        device.unfinished = compilation = Compilation(given.args[0], _options(given.arguments) | _imposed)
        with doing(Activity()), _with_imposed(given.arguments, compilation.options):
            compiled = original(*given.args, **given.kwargs)
        device.compiled(Path(compiled.output_dir), compilation)
        return compiled

    # Callers hold it under names of their own.
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for name in [name for name, value in list(names.items()) if value is original]:
            names[name] = watched
    _watch_jit_cache(device)


def _with_imposed(given: dict[str, Any], options: Mapping[str, Any]) -> AbstractContextManager[object]:
    """`ir.compile` refuses a planner of its own inside a `PassContext`, so there another context gives it."""
    in_context = ("memory_planner", *CONTEXT_OPTIONS) if _imposed and api.get("passes.PassContext").current() else ()
    given.update({api.dialect().keyword("ir.compile", name): _imposed[name] for name in _imposed.keys() - in_context})
    settings = {name: options[name] for name in in_context if options[name] is not None}
    return api.call("passes.PassContext", [], **settings) if in_context else nullcontext()


def _watch_jit_cache(device: MockDevice) -> None:
    """A launch is compared with what its source means at that time, so a build that is used again is checked first."""
    jit = api.get("pl.JITFunction")
    original, used = jit.__call__, set[Path]()

    def call(function: Any, *arguments: Any, **keywords: Any) -> Any:
        folder = Path(function.compile(*arguments, **keywords).output_dir)
        if folder in used and (compilation := device.compilation_of(folder)):
            with suppress(Exception):
                program = before_the_passes(partial(function.lower, *arguments, **keywords))
                if not api.call("ir.structural_equal", program, compilation.program):
                    device.compiled(folder, StaleCompilation(program, compilation.options))
        used.add(folder)
        return original(function, *arguments, **keywords)

    jit.__call__ = call


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Some options may also come from a `PassContext` around the call. One that the compiler lacks is None."""
    names = ("backend_type", "platform", "memory_planner", *COMPILE_OPTIONS, *CONTEXT_OPTIONS)
    options = {name: given.get(api.dialect().keyword("ir.compile", name)) for name in names}
    context = api.get("passes.PassContext").current()
    for name in ("memory_planner", *CONTEXT_OPTIONS):
        if options[name] is None and hasattr(context, f"get_{name}"):
            options[name] = getattr(context, f"get_{name}")()
    return options
