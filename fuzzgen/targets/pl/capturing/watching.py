"""Tells the mock device of each call of `ir.compile`."""

import inspect
import sys
from collections.abc import Mapping
from functools import wraps
from pathlib import Path
from typing import Any

from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.pl.capturing.device import Compilation, MockDevice
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.language import DIRECTIONS
from fuzzgen.targets.pl.writing.options import COMPILE_OPTIONS, CONTEXT_OPTIONS


def watch_compiler(device: MockDevice) -> None:
    original = api.get("ir.compile")
    signature = inspect.signature(original)

    @wraps(original)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords)
        given.apply_defaults()
        if not api.can(DIRECTIONS):
            given.arguments[api.dialect().keyword("ir.compile", "skip_ptoas")] = True
        device.unfinished = compilation = Compilation(given.args[0], _options(given.arguments))
        with doing(Activity()):
            compiled = original(*given.args, **given.kwargs)
        device.compiled(Path(compiled.output_dir), compilation)
        return compiled

    # Callers hold it under names of their own.
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for name in [name for name, value in list(names.items()) if value is original]:
            names[name] = watched


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Some options may also come from a `PassContext` around the call. One that the compiler lacks is None."""
    names = ("backend_type", "platform", "memory_planner", *COMPILE_OPTIONS, *CONTEXT_OPTIONS)
    options = {name: given.get(api.dialect().keyword("ir.compile", name)) for name in names}
    context = api.get("passes.PassContext").current()
    for name in ("memory_planner", *CONTEXT_OPTIONS):
        if options[name] is None and hasattr(context, f"get_{name}"):
            options[name] = getattr(context, f"get_{name}")()
    return options
