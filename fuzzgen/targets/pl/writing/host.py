"""Writes the host function of a case for several ranks: its windows, its dispatches and its collectives."""

import math
from collections.abc import Callable
from itertools import groupby

from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective
from fuzzgen.ir.dispatches import Dispatch, host_steps, made_by_the_host
from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Block, Let, Loop
from fuzzgen.ir.walk import use_counts
from fuzzgen.targets.pl.writing.communication import collective
from fuzzgen.targets.pl.writing.expressions import PlSpeller
from fuzzgen.targets.writing.code import Code, Line, Suite, assign, call

ON_CHIP = "on_chip_"
"""The name of a dispatch's orchestration function is this and a number."""


class HostWriter:
    def __init__(self, case: Case, speller: PlSpeller, write_block: Callable[[Block], Code]) -> None:
        self._case, self._speller, self._write_block = case, speller, write_block
        self._count: Index = "pld.world_size()" if case.dynamic_ranks else case.ranks
        self._windows = {tensor.name: tensor for tensor in case.tensors if tensor.is_window}
        self._stacked: dict[str, str] = {}
        """The copy that the host has made of an input."""
        self._results: dict[tuple[str, Index], str] = {}
        """By tensor and rank, the name of what a dispatch has returned."""
        self._reduced: dict[str, str] = {}
        """The name of the window that a collective has just returned."""
        self._dispatches = 0

    def write(self) -> Code:
        code: list[Line | Suite] = [self._allocated(window) for window in self._windows.values()]
        code += [self._created(tensor.name, tensor) for tensor in made_by_the_host(self._case)]
        if "host_assembles" in self._case.variants:
            inputs = (each for each in self._case.parameters if each.role is Role.INPUT and each.is_static)
            code += [line for tensor in inputs for line in self._assembled(tensor)]
        for loop, steps in groupby(enumerate(host_steps(self._case)), lambda numbered: numbered[1].loop):
            # A loop yields no names.
            self._results, self._reduced = {}, {}
            body = [line for number, step in steps for line in self._step(step.action, number)]
            code += self._repeated(loop, body) if loop else body
        return code

    def _repeated(self, loop: Loop, body: Code) -> Code:
        if loop.kind == "range":
            return [Suite(f"for {loop.index} in pl.range({self._speller.bounds(loop)})", body)]
        counted = [*body, assign(loop.index, f"{loop.index} + {loop.step}")]
        return [*self._write_block((Let(loop.index, loop.start),)), Suite(f"while {loop.index} < {loop.stop}", counted)]

    def _for_each_rank(self, write: Callable[[Index], Code]) -> Code:
        if "single_dispatches" in self._case.variants and not self._case.dynamic_ranks:
            return [line for rank in range(self._case.ranks) for line in write(rank)]
        return [Suite(f"for rank in pl.range({self._count})", write("rank"))]

    def _assembled(self, tensor: Tensor) -> Code:
        copy = self._stacked[tensor.name] = f"{tensor.name}_copy"

        def assembled(rank: Index) -> Code:
            offsets = self._speller.indices((rank, *(0 for _ in tensor.shape)))
            return [assign(copy, call("pl.assemble", copy, f"{tensor.name}[{rank}]", offsets))]

        return [self._created(copy, tensor), *self._for_each_rank(assembled)]

    def _step(self, step: Dispatch | Collective, number: int) -> Code:
        """A name that is passed as an output may not be used again, so each step has names of its own."""
        if isinstance(step, Dispatch):
            code = self._for_each_rank(lambda rank: self._dispatched(step, number, rank))
            self._dispatches, self._reduced = self._dispatches + 1, {}
            return code
        names = {window: f"{window}_{number}" for window in step.uses}
        is_bare = "bare_stores" in self._case.variants
        self._reduced = {step.target: names[step.target]} if step.target and not is_bare else {}
        return [*(self._viewed(*each) for each in names.items()), collective(step.renamed(names), is_bare)]

    def _dispatched(self, step: Dispatch, number: int, rank: Index) -> Code:
        case, suffix = self._case, f"{number}_{rank}" if isinstance(rank, int) else number
        views, arguments = [], []
        for tensor in step.parameters:
            if not tensor.is_window:
                own = f"{self._stacked.get(tensor.name, tensor.name)}[{rank}]"
                arguments.append(self._results.get((tensor.name, rank), own))
            elif tensor.name in self._reduced and tensor.role is Role.INPUT:
                arguments.append(self._reduced[tensor.name])
            else:
                arguments.append(f"{tensor.name}_{suffix}")
                views.append(self._viewed(tensor.name, arguments[-1]))
        arguments += [each.name for each in case.arguments if use_counts(step.body)[each.name]]
        arguments += map(self._speller.index, step.split(rank, self._count).told.values())
        # Both arms of a branch must yield one type, and `pld.world_size()` is an INT64.
        as_index = f"pl.cast({self._count}, pl.INDEX)" if case.dynamic_ranks else self._count
        before = [*views, *self._write_block(step.split(rank, as_index).on_host)]
        function = f"{'' if 'jit' in case.variants else 'self.'}{ON_CHIP}{self._dispatches}"
        started = call(function, *arguments, device=rank)
        returned = filter(self._speller.is_declared_result, step.parameters)
        results = {each.name: f"{each.name}_after_{suffix}" for each in returned}
        if "dispatch_results" not in case.variants or not results:
            return [*before, Line(started)]
        if isinstance(rank, int):
            self._results |= {(tensor, rank): name for tensor, name in results.items()}
        return [*before, assign(list(results.values()), started)]

    def _created(self, name: str, tensor: Tensor) -> Line:
        shape = [self._case.ranks, *tensor.shape]
        return assign(name, call("pl.create_tensor", shape, dtype=self._speller.dtype(tensor.dtype)))

    def _allocated(self, window: Tensor) -> Line:
        in_bytes = f"{self._shape_of(window)[0]} * {math.prod(window.shape[1:]) * window.dtype.size}"
        is_shaped = "shaped_buffers" in self._case.variants
        allocated = call("pld.alloc_window_buffer", self._type_of(window) if is_shaped else in_bytes)
        return assign(f"{window.name}_buffer", allocated)

    def _viewed(self, window: str, name: str) -> Line:
        return assign(name, call("pld.window", f"{window}_buffer", self._type_of(self._windows[window])))

    def _shape_of(self, window: Tensor) -> tuple[Index, ...]:
        return (self._count, *window.shape[1:]) if window.dynamic else window.shape

    def _type_of(self, window: Tensor) -> str:
        return f"{self._speller.indices(self._shape_of(window))}, dtype={self._speller.dtype(window.dtype)}"
