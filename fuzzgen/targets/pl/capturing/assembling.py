"""Takes a script's launch through the real assembler too, where one is installed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgen import emulator
from fuzzgen.targets.driver import ASSEMBLER, Failure, Verdict
from fuzzgen.targets.pl.running.assembler import Assembler
from fuzzgen.targets.pl.running.failures import emulator_failure
from fuzzgen.targets.tensors import Tensors

_assembled: dict[Path, tuple[str, ...]] = {}
"""It has the kernels that were last assembled in each folder, since a script may launch them many times."""


@dataclass(frozen=True)
class AssembledRun:
    failure: Failure | None = None
    results: Tensors | None = None
    """It is None unless the assembler's IR ran to its end."""

    def failure_beside(self, plain: Tensors) -> Failure | None:
        """The assembler only adds addresses and flags, so its IR must give the same bits as the compiler's text."""
        for name, result in (self.results or {}).items():
            if result.tobytes() != plain[name].tobytes():
                message = f"{name} gets other values from the assembler's IR than from the compiler's text."
                return Failure(Verdict.MISMATCH, "wrong values", message, ASSEMBLER, names_cause=False)
        return self.failure


def run_assembled(
    assembler: Assembler, folder: Path, backend: str, changing: Tensors | None, run: Callable[[], object]
) -> AssembledRun:
    """`run` executes the IR on the caller's tensors, which may share memory. Those in `changing` are put back."""
    if refusal := _refusal(assembler, folder, backend):
        return AssembledRun(refusal)
    if changing is None or not assembler.writes_ir:
        return AssembledRun()
    start = {name: tensor.copy() for name, tensor in changing.items()}
    try:
        run()
        return AssembledRun(results={name: tensor.copy() for name, tensor in changing.items()})
    except (emulator.Fault, emulator.Unsupported, emulator.Malformed) as error:
        return AssembledRun(replace(emulator_failure(error), stage=ASSEMBLER))
    finally:
        for name, tensor in changing.items():
            tensor[...] = start[name]


def _refusal(assembler: Assembler, folder: Path, backend: str) -> Failure | None:
    """Another process may have compiled the folder, so only its text can say who plans the memory."""
    texts = tuple(file.read_text(encoding="utf-8") for file in sorted(folder.rglob("*.pto")))
    if _assembled.get(folder) == texts:
        return None
    try:
        assembler.assemble(folder, backend, plans_memory=not any("addr = " in text for text in texts))
    except Failure as failure:
        return failure
    _assembled[folder] = texts
    return None
