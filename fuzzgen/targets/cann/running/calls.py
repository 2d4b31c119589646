"""Takes the calls of a user's `jit` functions, which would otherwise go to a device or to the cost model."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any

from fuzzgen.targets.driver import Subject
from fuzzgen.targets.tensors import Arguments, Tensors, copied


@dataclass(frozen=True)
class Kernel:
    entry: Any
    call: Callable[..., None]
    """It is the wheel's own `__call__`."""

    @property
    def line(self) -> str:
        return self.line_of("def ")

    def line_of(self, code: str) -> str:
        """Returns the `file:line` of the first line that has this code, whatever its spaces. Else it is the first."""
        function = self.entry._original_func
        lines, first = inspect.getsourcelines(function)
        found = (number for number, line in enumerate(lines) if code.replace(" ", "") in line.replace(" ", ""))
        return f"{function.__code__.co_filename}:{first + next(found, 0)}"

    def subject(self, arguments: Arguments, agrees: Callable[[Tensors], bool] = lambda _: True) -> Subject:
        return Subject(self._load, lambda: copied(arguments), agrees)

    def _load(self) -> ModuleType:
        """It runs in the child that compiles, which needs the real call back."""
        type(self.entry).__call__ = self.call
        module = ModuleType("kernel")
        vars(module)["main"] = self.entry
        return module


def intercept_calls(run: Callable[[Kernel, dict[str, Any]], None]) -> None:
    """`run` is given all the arguments by name, in order."""
    import torch
    from pypto.frontend.parser.entry import JitCallableWrapper

    original = JitCallableWrapper.__call__

    def call(entry: Any, *arguments: Any, **keywords: Any) -> None:
        given = inspect.signature(entry._original_func).bind(*arguments, **keywords)
        given.apply_defaults()
        run(Kernel(entry, original), given.arguments)

    JitCallableWrapper.__call__ = call
    # Scripts wait for the device after a call, and without torch_npu there is nothing to wait with.
    vars(torch).setdefault("npu", SimpleNamespace(synchronize=lambda *_: None, is_available=lambda: False))
