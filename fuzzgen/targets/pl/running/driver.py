"""The driver for `pl`. The modules that it calls import the compiler, so it imports them only on use."""

import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.activity import Activity
from fuzzgen.targets.dialect.translating import translate
from fuzzgen.targets.driver import Code, CompileTest, Execution, Location, Metric, StageIr, Subject
from fuzzgen.targets.pl.rules.limits import BACKENDS
from fuzzgen.targets.pl.running.assembler import assembler_identity, installed_assembler, version_warning
from fuzzgen.targets.pl.writing.options import COMPILE_OPTIONS, CONTEXT_OPTIONS
from fuzzgen.templating import template

# A user's own settings would change what is checked, what is emitted and where it is written.
ENVIRONMENT = {
    "PYPTO_VERIFY_LEVEL": "basic",
    "PYPTO_WARNING_LEVEL": "pre_pipeline",
    "PYPTO_LOG_LEVEL": "error",
    "PYPTO_EMIT_PTO_LOC": "0",
    "PYPTO_EMIT_DEBUG_RUNNER": "0",
    "PYPTO_COMPILE_PROFILING": "0",
    "PYPTO_PROG_BUILD_DIR": "build_output",
    "PTO_BACKTRACE": "0",
    # A fork keeps only the thread that called it, and the workers already fill the cores.
    "PYPTO_CODEGEN_MAX_WORKERS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class PlDriver:
    compiles_many = True
    devices: tuple[str, ...] = BACKENDS
    lost: Mapping[str, str] = {}

    def prepare(self) -> None:
        os.environ.update(ENVIRONMENT)
        try:
            import pypto.language
        except ImportError as error:
            raise NothingMeasured(
                f"the pl compiler is not installed ({error}). Build github.com/hw-native-sys/pypto as its "
                "README says, in an environment without the pypto of PyPI, which is the cann target."
            ) from None
        import torch

        torch.set_num_threads(1)
        pypto.set_log_level(pypto.LogLevel.ERROR)
        # Each failed function is logged with its C++ traceback, and then raised as well.
        logging.getLogger("pypto").setLevel(logging.CRITICAL)
        self._meet_the_assembler([Path(folder) for folder in pypto.__path__])
        _load_what_children_need()

    def warm_up(self) -> None:
        from fuzzgen.targets.pl.dialect import api
        from fuzzgen.targets.pl.running import compiler, emulation, probe

        home = Path.cwd()
        # If the compiler cannot take this program, the cases report that, each with its stage.
        with suppress(Exception), tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch:
            os.chdir(scratch)
            try:
                source, arguments = probe.probe(BACKENDS[0])
                emulation.emulate(compiler.build(source), arguments)
            finally:
                os.chdir(home)
        api.call("backend.reset_for_testing")

    def _meet_the_assembler(self, packages: list[Path]) -> None:
        if (assembler := installed_assembler()) is None:
            return
        if warning := version_warning(assembler, packages):
            print(f"warning: {warning}", file=sys.stderr)
        if not assembler.writes_ir:
            self.lost = {"check the flags inside a core": f"{assembler.identity} does not write its IR"}

    def execute(self, subject: Subject) -> Execution:
        from fuzzgen.targets.pl.running import checking, compiler, device, recompiling

        recompiling.require_new_build(subject)
        if subject.platform is not None:
            return device.execute(subject, subject.platform)
        return checking.check(compiler.build(compiler.parse(subject)), subject)

    def full_checks(self, subject: Subject, suspect: str | None = None) -> None:
        from fuzzgen.targets.pl.running import checks, compiler

        checks.check_each_pass(compiler.parse(subject), suspect)

    def locate(self, subject: Subject) -> Location | None:
        from fuzzgen.targets.pl.locating.stages import locate

        return locate(subject)

    def code(self, subject: Subject) -> Code:
        from fuzzgen.targets.pl.running import compiler

        trace = compiler.Trace()
        built = compiler.build(compiler.parse(subject), trace)
        digest = built.digest() + (assembler_identity() or "")
        last_ir = "".join(compiler.printed(each.program) for each in trace.snapshots[-1:])
        text, last_ir = compiler.renumbered(built.emitted()), compiler.renumbered(last_ir)
        return Code(digest, decides_values=True, passes=built.passes, text=text, last_ir=last_ir)

    def ir_by_stage(self, subject: Subject) -> list[StageIr]:
        from fuzzgen.targets.pl.locating.stages import ir_by_stage

        return ir_by_stage(subject)

    def compile_test(self, program: str, settings: str, full_checks: bool) -> CompileTest | None:
        """The program is made inside the test, so that an error of the parser fails the test and not its import."""
        from fuzzgen.targets.pl.dialect import api

        macros: Any = template("report/pl_compile_test.py.j2").module
        of_context = [name for name in CONTEXT_OPTIONS if name in settings]
        of_compile = [name for name in COMPILE_OPTIONS if name in settings]
        wrapped = macros.program(program, is_jit="class Program" not in program)
        test = macros.test(full_checks, api.has("passes.MemoryPlanner"), of_context, of_compile)
        return CompileTest(wrapped.strip(), translate(test, api.dialect()))

    def last_activity(self, scratch: Path) -> Activity | None:
        return None

    def measure(self, subject: Subject) -> Mapping[Metric, tuple[float, ...]]:
        from fuzzgen.targets.pl.running import device

        return {} if subject.platform is None else device.measure(subject, subject.platform)


def _load_what_children_need() -> None:
    from fuzzgen.targets.pl.dialect import api
    from fuzzgen.targets.pl.locating import stages  # noqa: F401
    from fuzzgen.targets.pl.running import checking, compiler, device, emulation, probe, recompiling  # noqa: F401

    # The first C++ exception loads the library's symbols for its traceback, which outlasts several compiles.
    with suppress(ValueError, AttributeError):
        api.call("backend.get_backend_type")
