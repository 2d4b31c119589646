"""What the runner takes: a source, its arguments and a reference. It does not ask where they came from."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

from fuzzgen.generate.program import Program
from fuzzgen.run.reference import Reference
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Subject
from fuzzgen.targets.tensors import Arguments, Tensors, copied

T = TypeVar("T")

Load = Callable[[], ModuleType]
"""Executes the job's source, once, and gives the module."""


@dataclass(frozen=True)
class Job:
    """`arguments` and `reference` are called in the child, under its caps, and may raise `Failure`.

    A job travels between processes, so both must be picklable: `Given`, a module's function, or a `partial` of one.
    """

    name: str
    source: str
    """A Python module that defines the program. Each target's driver looks for it under fixed names."""
    arguments: Callable[[Load], Arguments]
    """The values before the run."""
    reference: Callable[[Load, Arguments], Reference]
    full_checks: bool = False
    """It always gets the full checks, and not only when it is in the sample."""
    shares_process: bool = False
    """The source only defines a program, so it cannot disturb the jobs that run after it in one process."""
    program: Program | None = None
    """What the source was written from. A runner whose compiler has another dialect writes it again."""


@dataclass(frozen=True)
class Given(Generic[T]):
    """Arguments or a reference that exist already."""

    value: T

    def __call__(self, *_: object) -> T:
        return self.value


class OpenJob:
    """A job inside the child. Each part is made when it is first needed, and only once."""

    def __init__(self, job: Job, platform: str | None = None, device: int = 0, on_device: bool = False) -> None:
        """`on_device` says that the platform is no simulator."""
        self._job, self._on_device = job, on_device
        self.subject = Subject(self._load, lambda: copied(self.arguments), self._agrees, platform, device)

    @cached_property
    def arguments(self) -> Arguments:
        with doing(Activity("the making of the inputs", is_compiler=False)):
            return self._job.arguments(self._load)

    @cached_property
    def reference(self) -> Reference:
        with doing(Activity("the golden", is_compiler=False)):
            reference = self._job.reference(self._load, copied(self.arguments))
            return reference.on_device() if self._on_device else reference

    def _agrees(self, tensors: Tensors) -> bool:
        return not self.reference.wrong_elements(self.arguments, tensors)

    def _load(self) -> ModuleType:
        with doing(Activity()):
            return self._module

    @cached_property
    def _module(self) -> ModuleType:
        """Both front ends read a function's source, so the module is a real file."""
        path = Path("fuzzgen_case.py").resolve()
        path.write_text(self._job.source, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        exec(compile(self._job.source, path, "exec", dont_inherit=True), vars(module))
        return module
