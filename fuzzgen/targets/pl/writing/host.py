"""Writes the host function of a case for several ranks: its windows, its dispatches and its collectives."""

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective
from fuzzgen.ir.dispatches import Dispatch, host_steps, made_by_the_host
from fuzzgen.ir.walk import use_counts
from fuzzgen.targets.pl.writing.communication import collective
from fuzzgen.targets.pl.writing.expressions import PlSpeller
from fuzzgen.targets.writing.code import Code, Line, Suite, assign, call

ON_CHIP = "on_chip_"
"""The name of a dispatch's orchestration function is this and a number."""


def dispatches(case: Case) -> dict[str, Dispatch]:
    on_chip = (step for step in host_steps(case) if isinstance(step, Dispatch))
    return {f"{ON_CHIP}{number}": step for number, step in enumerate(on_chip)}


class HostWriter:
    def __init__(self, case: Case, speller: PlSpeller) -> None:
        self._case, self._speller = case, speller
        self._count = "pld.world_size()" if case.dynamic_ranks else str(case.ranks)
        self._windows = {tensor.name: tensor for tensor in case.tensors if tensor.is_window}

    def write(self) -> Code:
        code: list[Line | Suite] = [self._allocated(window) for window in self._windows.values()]
        for tensor in made_by_the_host(self._case):
            shape = [self._case.ranks, *tensor.shape]
            code.append(assign(tensor.name, call("pl.create_tensor", shape, dtype=self._speller.dtype(tensor.dtype))))
        functions, results = iter(dispatches(self._case)), dict[str, str]()
        for number, step in enumerate(host_steps(self._case)):
            # A name that is passed as an output may not be used again, so each step has names of its own.
            names = {name: f"{name}_{number}" for name in self._windows}
            if isinstance(step, Collective):
                code += [self._viewed(name, names[name]) for name in dict.fromkeys(step.uses)]
                code.append(collective(step.renamed(names)))
                results = {step.target: names[step.target]} if step.target else {}
            else:
                code.append(self._dispatched(next(functions), step, names, results))
                results = {}
        return code

    def _dispatched(self, function: str, step: Dispatch, names: dict[str, str], results: dict[str, str]) -> Suite:
        """`results` names the window that a collective has just returned."""
        views, arguments = [], []
        for tensor in step.parameters:
            if not tensor.is_window:
                arguments.append(f"{tensor.name}[rank]")
            elif tensor.name in results and tensor.role is Role.INPUT:
                arguments.append(results[tensor.name])
            else:
                views.append(self._viewed(tensor.name, names[tensor.name]))
                arguments.append(names[tensor.name])
        arguments += [each.name for each in self._case.arguments if use_counts(step.body)[each.name]]
        told, _ = step.split("rank", self._count)
        arguments += map(self._speller.index, told.values())
        started = call(function if "jit" in self._case.variants else f"self.{function}", *arguments, device="rank")
        return Suite(f"for rank in pl.range({self._count})", [*views, Line(started)])

    def _allocated(self, window: Tensor) -> Line:
        return assign(f"{window.name}_buffer", call("pld.alloc_window_buffer", self._type_of(window)))

    def _viewed(self, window: str, name: str) -> Line:
        return assign(name, call("pld.window", f"{window}_buffer", self._type_of(self._windows[window])))

    def _type_of(self, window: Tensor) -> str:
        shape: tuple[int | str, ...] = (self._count, *window.shape[1:]) if window.dynamic else window.shape
        return f"{self._speller.indices(shape)}, dtype={self._speller.dtype(window.dtype)}"
