"""Interprets the IR saved after a pass, to find the pass that makes the results wrong."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest import mock

from fuzzgen.targets.pl.interpreter.ranks import RanksInterpreter
from fuzzgen.targets.pl.interpreter.statements import Interpreter
from fuzzgen.targets.pl.interpreter.values import Arithmetic, NoMeaning
from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.targets.tensors import Arguments, Tensors, as_torch, tensors_of

# A snapshot takes tens of milliseconds, unless a pass has broken the end of a loop.
CPU_SECONDS = 0.5


def interpret_snapshot(program: Any, arguments: Arguments, ranks: int = 1) -> Tensors | None:
    """Runs it with fuzzgen's own interpreter, which knows blocks and rounding modes. None if it lacks something."""
    settings = program, Arithmetic(), time.process_time() + CPU_SECONDS
    try:
        interpreter = Interpreter(*settings) if ranks == 1 else RanksInterpreter(*settings, ranks=ranks)
        interpreter.run(ENTRY, list(arguments.values()))
    except NoMeaning:
        return None
    return tensors_of(arguments)


def run_snapshot(program: Any, arguments: Arguments) -> Tensors | None:
    """Runs it with PyPTO's `torch_codegen`.

    None if that cannot run the program, which is common and says nothing about it.
    """
    namespace: dict[str, Any] = {}
    try:
        # In its package, the module is hidden by a function of the same name.
        codegen = import_module("pypto.debug.torch_codegen")
        with mock.patch.object(codegen.TorchCodegen, "visit_yield_stmt", _yield_at_once):
            code = codegen.torch_codegen(program)
        with _cpu_limit(CPU_SECONDS):
            exec(code, namespace)
            # In a deadlock, the threads for the two units of a mixed kernel would wait ten seconds in each snapshot.
            namespace["_PIPE_WAIT_TIMEOUT_SEC"] = CPU_SECONDS
            namespace[ENTRY](*map(as_torch, arguments.values()))
    except Exception:
        return None
    return tensors_of(arguments)


def _yield_at_once(codegen: Any, statement: Any) -> None:
    """`torch_codegen` assigns carried values one by one, so it would get every swap wrong on its own."""
    pairs = list(zip(codegen._yield_targets, statement.value, strict=False))
    if pairs:
        values = [codegen._visit_expr_str(value) for _, value in pairs]
        codegen._emit(f"{', '.join(target for target, _ in pairs)} = {', '.join(values)}")


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
