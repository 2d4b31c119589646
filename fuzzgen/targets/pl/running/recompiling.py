"""Checks that `@pl.jit` does not give back an earlier build after a constant of the module has changed."""

from contextlib import suppress
from functools import partial
from typing import Any
from unittest import mock

from fuzzgen.targets.driver import Failure, Subject, Verdict
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.targets.tensors import as_torch

STAGE = "jit cache"


class _Compiles(Exception):
    """Ends a compile that has begun."""


def require_new_build(subject: Subject) -> None:
    """`EARLIER` in the module has the values that its constants take for a first compile. Raises `Failure`."""
    # The ordinary compile follows, and reports any error with its stage.
    is_stale = False
    with suppress(Exception):
        module = subject.load()
        is_stale = hasattr(module, "EARLIER") and _keeps_its_build(module, subject)
    if is_stale:
        changes = ", ".join(f"{name} from {old} to {getattr(module, name)}" for name, old in module.EARLIER.items())
        message = f"@pl.jit gives back its earlier build after a change of {changes}"
        raise Failure(Verdict.MISMATCH, "stale build after a constant has changed", message, STAGE)


def _keeps_its_build(module: Any, subject: Subject) -> bool:
    def stop(_step: Any, _program: Any) -> None:
        raise _Compiles

    samples = [as_torch(value) for value in subject.arguments().values()]
    config = api.call("runtime.RunConfig", platform=module.BACKEND)
    compile = partial(getattr(module, ENTRY).compile, *samples, config=config)
    api.call("backend.reset_for_testing")
    with mock.patch.dict(vars(module), module.EARLIER), api.call("passes.PassContext", []):
        earlier = compile()
    # A second build is not finished, or the ordinary compile would find it in the cache.
    with suppress(_Compiles), api.call("passes.PassContext", [api.call("passes.CallbackInstrument", before_pass=stop)]):
        return compile() is earlier
    return False
