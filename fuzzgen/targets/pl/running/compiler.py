"""Parses and compiles a module with the installed compiler, keeping the IR after each pass."""

import hashlib
import re
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import ml_dtypes

from fuzzgen.emulator.program import orchestration_files
from fuzzgen.emulator.ranks.host import HOST_FILE
from fuzzgen.emulator.ranks.windows import MAX_RANKS
from fuzzgen.errors import InputError
from fuzzgen.targets.activity import Activity, begin
from fuzzgen.targets.dialect.drift import drift_failure
from fuzzgen.targets.driver import Subject
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.dialect.language import FULL_CHECKS, WITHOUT_A_PASS, settings_use
from fuzzgen.targets.pl.rules.limits import BACKENDS
from fuzzgen.targets.pl.running.failures import CODEGEN, ENTRY, codegen_failure, front_end_failure, pass_failure
from fuzzgen.targets.pl.writing.options import COMPILE_OPTIONS, CONTEXT_OPTIONS, MEMORY_PLANNERS, OPTIONS
from fuzzgen.targets.tensors import Arguments, as_torch, tensors_of

_INLINED = re.compile(r"_inline\d+")


@dataclass(frozen=True)
class Source:
    """A program as the front end leaves it, and how it is to be compiled."""

    program: Any
    backend: str
    planner: str
    options: tuple[str, ...] = ()
    """The names of `OPTIONS` that are on."""
    writable: tuple[str, ...] = ()
    """The plain tensor parameters that the source writes to."""
    ranks: int = 1

    def switches(self, names: Iterable[str]) -> dict[str, bool]:
        """Returns only those that are on, so that a compiler without some option still takes the other cases."""
        return {name: True for name in names if name in self.options}


@dataclass(frozen=True)
class Snapshot:
    """A program as a pass leaves it, and the properties that the pass declares."""

    stage: str
    program: Any
    changed: bool
    required: Any = None
    produced: Any = None


@dataclass
class Trace:
    """Follows the pipeline. The IR is immutable, so a snapshot costs one reference."""

    snapshots: list[Snapshot] = field(default_factory=list)
    stage: str | None = None
    """The pass that began last. A pass that another one calls counts as part of its caller."""
    _depth: int = 0
    _input: Any = None

    def before(self, step: Any, program: Any) -> None:
        if self._depth == 0:
            self.stage = _name_of(step)
            self._input = program
            begin(Activity(self.stage))
        self._depth += 1

    def after(self, step: Any, program: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            name, changed = _name_of(step), not _equal(self._input, program)
            declared = (step.get_required_properties(), step.get_produced_properties()) if api.can(FULL_CHECKS) else ()
            self.snapshots.append(Snapshot(name, program, changed, *declared))
            begin(Activity(CODEGEN if name == _last_pass() else ""))

    @property
    def unfinished(self) -> str | None:
        """Returns the pass that raised."""
        return self.stage if self._depth else None

    def passes(self) -> dict[str, bool]:
        """Says whether each pass changed the program, in any of its runs."""
        changed = {each.stage for each in self.snapshots if each.changed}
        return {each.stage: each.stage in changed for each in self.snapshots}


def _name_of(step: Any) -> str:
    return str(api.call("passes.Pass.get_name", step))


def _equal(old: Any, new: Any) -> bool:
    """They are compared apart from names."""
    try:
        return old is new or bool(api.call("ir.structural_equal", old, new))
    except Exception:
        # The comparison throws on some broken programs. The full checks judge those.
        return False


@dataclass(frozen=True)
class Build:
    folder: Path
    compiled: Any
    seconds: float
    """CPU time of the passes and of code generation."""
    passes: Mapping[str, bool]
    source: Source

    def emitted(self) -> str:
        files = [*sorted(self.folder.glob("**/*.pto")), *orchestration_files(self.folder)]
        if self.source.ranks > 1:
            files += [*sorted(self.folder.glob("next_levels/*/orchestration/*.cpp")), self.folder / HOST_FILE]
        return "\n".join(
            f"// file: {file.relative_to(self.folder).as_posix()}\n{file.read_text(encoding='utf-8')}" for file in files
        )

    def digest(self) -> str:
        return hashlib.sha256(renumbered(self.emitted()).encode()).hexdigest()


def renumbered(text: str) -> str:
    """The numbers in inlined names count through all the compiles of a process, so they start again here."""
    numbers: dict[str, str] = {}
    return _INLINED.sub(lambda found: numbers.setdefault(found[0], f"_inline{len(numbers)}"), text)


def printed(program: Any) -> str:
    try:
        return str(api.call("ir.python_print", program, format=False))
    except Exception:
        # A broken program may not print.
        return ""


def parse(subject: Subject) -> Source:
    """Runs the front end. An error in which the compiler has no part is the module's own, and passes on."""
    try:
        module = subject.load()
        target, planner = _setting(module, "BACKEND", BACKENDS), _setting(module, "PLANNER", MEMORY_PLANNERS)
        options, writable = _options(module), tuple(getattr(module, "WRITABLE", ()))
        ranks = _ranks(module)
        if hasattr(module, "Program"):
            return Source(module.Program, target, planner, options, writable, ranks)
        if not hasattr(getattr(module, ENTRY, None), "compile"):
            if hasattr(module, "make_program"):
                return Source(module.make_program(), target, planner, options)
            raise InputError(f"{module.__file__}: neither a `Program` class nor a @pl.jit function `{ENTRY}`")
        program = _specialise(getattr(module, ENTRY), subject.arguments(), target)
        return Source(program, target, planner, options, writable, ranks)
    except Exception as error:
        if raised_in_pypto(error):
            raise front_end_failure(error) from None
        raise


def build(source: Source, trace: Trace | None = None, platform: str | None = None) -> Build:
    """Compiles into a new folder under the working one. Only a `platform` needs the assembler."""
    if lacking := api.dialect().lacking(settings_use(source.planner, source.options)):
        raise drift_failure(lacking)
    trace = trace or Trace()
    folder = Path(tempfile.mkdtemp(prefix="build-", dir=Path.cwd()))
    instrument = api.call("passes.CallbackInstrument", before_pass=trace.before, after_pass=trace.after)
    # The back end is global to the process and can be set only once.
    api.call("backend.reset_for_testing")
    planner = f"passes.MemoryPlanner.{source.planner}"
    settings = source.switches(CONTEXT_OPTIONS) | ({"memory_planner": api.get(planner)} if api.has(planner) else {})
    context, compile = api.call("passes.PassContext", [instrument], **settings), partial(api.call, "ir.compile")
    start = time.process_time()
    try:
        with context:
            compiled = compile(
                source.program,
                output_dir=str(folder),
                platform=platform or source.backend,
                skip_ptoas=platform is None,
                dump_passes=False,
                emit_source_loc=False,
                **source.switches(COMPILE_OPTIONS),
            )
    except (OSError, MemoryError):
        # A full disk or the memory cap says nothing about the pass that met it.
        raise
    except Exception as error:
        if any(name.startswith("pypto.backend") for name in _modules(error)):
            report = next(folder.rglob("codegen_errors.txt"), None)
            text = report.read_text(encoding="utf-8") if report else str(error)
            raise codegen_failure(text) from None
        raise (pass_failure(error, trace.stage) if trace.stage else front_end_failure(error)) from None
    return Build(folder, compiled, time.process_time() - start, trace.passes(), source)


def without_pass(name: str) -> AbstractContextManager[None]:
    return _in_place_of_pass(name, lambda _: [])


def after_pass(name: str, transform: Callable[[Any], Any]) -> AbstractContextManager[None]:
    """The transform takes the program that the pass gave, and returns the one that the next pass gets."""
    return _in_place_of_pass(name, lambda make: [make, partial(api.call, "passes.create_program_pass", transform)])


@contextmanager
def _in_place_of_pass(name: str, others: Callable[[Any], list[Any]]) -> Iterator[None]:
    """`ir.compile` has no public way to change its passes. Without the private one, they stay as they are."""
    if not api.can(WITHOUT_A_PASS):
        yield
        return
    manager = api.get("ir.PassManager")
    all_factories = manager._get_pass_factories

    def factories(*arguments: Any, **keywords: Any) -> list[Any]:
        usual = all_factories(*arguments, **keywords)
        return [each for make in usual for each in (others(make) if _name_of(make()) == name else [make])]

    with mock.patch.object(manager, "_get_pass_factories", staticmethod(factories)):
        yield


@cache
def _last_pass() -> str:
    """It only tells a death in the code generator from one between two passes."""
    with suppress(AttributeError):
        return str(api.get("ir.PassManager").get_strategy().get_pass_names()[-1])
    return ""


class _Specialised(Exception):
    """Ends the pipeline before its first pass."""


def before_the_passes(compile: Callable[[], object]) -> Any:
    """@pl.jit has no public way to stop after the front end, so take what its first pass is handed."""
    programs = []

    def stop(_step: Any, program: Any) -> None:
        programs.append(program)
        raise _Specialised

    instrument = api.call("passes.CallbackInstrument", before_pass=stop)
    with suppress(_Specialised), api.call("passes.PassContext", [instrument]):
        compile()
    return programs[0]


def _specialise(entry: Any, arguments: Arguments, target: str) -> Any:
    tensors = tensors_of(arguments)
    if any(tensor.dtype == ml_dtypes.float8_e8m0fnu for tensor in tensors.values()):
        # PyTorch has this type only from 2.7. Without tensors, @pl.jit takes their types from the annotations.
        samples, numbers = [], {name: value for name, value in arguments.items() if name not in tensors}
    else:
        samples, numbers = [as_torch(value) for value in arguments.values()], {}
    api.call("backend.reset_for_testing")
    config = api.call("runtime.RunConfig", platform=target)
    return before_the_passes(partial(entry.compile, *samples, **numbers, config=config))


def _setting(module: ModuleType, name: str, choices: tuple[str, ...]) -> str:
    value = getattr(module, name, None)
    if value not in choices:
        raise InputError(f"{module.__file__}: {name} is {value!r}. Use {' or '.join(map(repr, choices))}.")
    return str(value)


def _options(module: ModuleType) -> tuple[str, ...]:
    value = getattr(module, "OPTIONS", ())
    if not isinstance(value, tuple | list) or any(name not in OPTIONS for name in value):
        raise InputError(f"{module.__file__}: OPTIONS is {value!r}. Give a tuple of names from {OPTIONS}.")
    return tuple(value)


def _ranks(module: ModuleType) -> int:
    value = getattr(module, "RANKS", 1) if hasattr(module, "pld") else 1
    if not isinstance(value, int) or not 1 <= value <= MAX_RANKS:
        raise InputError(f"{module.__file__}: RANKS is {value!r}. Give a number from 1 to {MAX_RANKS}.")
    return value


def raised_in_pypto(error: Exception) -> bool:
    # A name that the language has lost, such as a dtype in an annotation, fails in the module's own frame.
    owner = error.obj if isinstance(error, AttributeError) else None
    names = [*_modules(error), getattr(owner, "__module__", None) or getattr(owner, "__name__", "")]
    return not isinstance(error, MemoryError) and any(name.partition(".")[0] == "pypto" for name in names)


def _modules(error: Exception) -> list[str]:
    """Returns the modules that the error passed through."""
    return [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
