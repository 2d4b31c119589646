"""The syntax variants of what a function returns: a tensor that it makes, or fewer outputs than it writes."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from fuzzgen.ir.case import Case, Kernel, Role, Tensor
from fuzzgen.ir.nodes import Block, Call, Load, Loop, RuntimeScope, Store, View
from fuzzgen.ir.types import Tile, Type
from fuzzgen.ir.walk import find, rename, rewrite, tensors_read, tensors_written, use_counts, walk
from fuzzgen.kernel_facts.facts import Placed, Statements, placed_statements

Making = Literal["value", "assembled"]
"""The tensor is the kernel's last value, or the kernel creates it and assembles it in a loop."""
_LARGEST_ASSEMBLED = 32 * 1024


def whole_loads(kernel: Kernel) -> dict[str, str]:
    """Returns the loads for which a tensor-level kernel can write the tensor's own name, each with that name."""
    if kernel.style == "function":
        return {}
    shapes = {each.name: each.shape for each in kernel.tensors if each.is_static}
    written = tensors_written(kernel.body)
    carried = {name for statement in walk(kernel.body) for link in statement.links for name in link.operands}
    loads = [load for load in find(kernel.body, Load) if load.tensor not in written and load.name not in carried]
    return {load.name: load.tensor for load in loads if load.valid is None and load.shape == shapes.get(load.tensor)}


def _need_no_return(case: Case) -> set[str]:
    """Returns the outputs that one call writes and nothing else uses. Of several outputs, the last is returned."""
    uses, names = use_counts(case.main), set[str]()
    for call in (each for each in case.main if isinstance(each, Call) and case.ranks == 1):
        kernel = case.kernel(call.kernel)
        if uses[kernel.name] == 1 and not kernel.pair and not call.is_submitted:
            names |= {name for name, each in zip(call.tensors, kernel.tensors, strict=True) if name == each.name}
    parameters = Counter(each.name for kernel in case.kernels for each in kernel.tensors)
    outputs = case.results[:-1] or case.results
    return {each.name for each in outputs if each.name in names and uses[each.name] == parameters[each.name] == 1}


class ReturnedTensors:
    """Says which tensors can be written so. Without the variants, none is."""

    def __init__(self, case: Case, types: Mapping[str, Type]) -> None:
        self._case, self._types = case, types
        self._is_on = "returned_tensors" in case.variants
        # `@pl.jit` types a function by its arguments, and cannot tell the type of a tensor that a function makes.
        has_only_scopes = all(kernel.style == "scope" for kernel in case.kernels)
        self._can_make = "jit" not in case.variants or has_only_scopes
        self._entry = Statements(case.main)
        self._by_kernel = {kernel.name: self._made_by(kernel) if self._is_on else {} for kernel in case.kernels}
        self.unreturned = _need_no_return(case) if "unreturned_outputs" in case.variants else set()

    def results_of(self, kernel: Kernel) -> list[str]:
        return [name for name in kernel.returns if name not in self.unreturned]

    def of(self, kernel: Kernel) -> dict[str, Making]:
        """Returns its parameters that it makes."""
        return self._by_kernel[kernel.name]

    def is_passed(self, kernel: Kernel, parameter: str) -> bool:
        return parameter not in self.of(kernel) or parameter in tensors_read(kernel.body)

    def needs_creating(self, tensor: str, block: Block) -> bool:
        """Says whether the block needs the tensor to exist before it."""
        first = next((each for each in block if use_counts((each,))[tensor]), None)
        if not isinstance(first, Call):
            return True
        kernel = self._case.kernel(first.kernel)
        return any(
            name == tensor and self.is_passed(kernel, each.name)
            for name, each in zip(first.tensors, kernel.tensors, strict=True)
        )

    def body_of(self, kernel: Kernel) -> Block:
        """Returns it with whole tensors used under their own names."""
        whole = whole_loads(kernel) if self._is_on else {}
        rest = rewrite(kernel.body, lambda each: None if isinstance(each, Load) and each.name in whole else each)
        return rename(rest, whole)

    def _made_by(self, kernel: Kernel) -> dict[str, Making]:
        if kernel.style == "function" or not self._can_make:
            return {}
        calls = [call for call in self._entry.placed(Call) if call.statement.kernel == kernel.name]
        made = {}
        for position, parameter in enumerate(kernel.tensors):
            making = self._making(parameter, kernel)
            if making and all(self._can_be_replaced(call.statement.tensors[position], call) for call in calls):
                made[parameter.name] = making
        return made

    def _making(self, parameter: Tensor, kernel: Kernel) -> Making | None:
        stores = [each for each in placed_statements(kernel.body) if parameter.name in each.statement.destinations]
        if len(stores) != 1 or not isinstance(store := stores[0].statement, Store):
            return None
        if store is kernel.body[-1] and self._fills(store, parameter.shape):
            return "value"
        # The compiler may keep a tensor that a kernel creates on the chip, so it must be small.
        is_small = math.prod(parameter.shape) * parameter.dtype.size <= _LARGEST_ASSEMBLED
        if is_small and parameter.role is Role.OUTPUT and self._fills_in_a_loop(stores[0], parameter.shape):
            return "assembled"
        return None

    def _fills_in_a_loop(self, store: Placed[Any], shape: tuple[int, ...]) -> bool:
        """No element is written twice, so it is enough to count them."""
        loop = store.around[0] if len(store.around) == 1 else None
        if not isinstance(loop, Loop) or loop.kind != "range" or loop.jumps or not loop.iterations:
            return False
        rows, left_over = divmod(shape[0], loop.iterations)
        return not left_over and self._fills(store.statement, (rows, *shape[1:]))

    def _fills(self, store: Store, shape: tuple[int, ...]) -> bool:
        tile = self._types[store.value]
        return isinstance(tile, Tile) and tile.extent == shape and not tile.marked and not store.atomic

    def _can_be_replaced(self, name: str, call: Placed[Call]) -> bool:
        """Says whether the call may bind this name to a new tensor: nothing else can stand for the old one."""
        if call.statement != replace(call.statement, block_count=None, gate=None, untracked=()):
            return False
        views = [each for each in call.around if isinstance(each, View)]
        if any(view.name == name and view.kind == "staged" for view in views):
            return True
        # A tensor that is made in a scope of the runtime ends with it.
        if any(isinstance(each, RuntimeScope) and not each.manual for each in call.around):
            return False
        plain_scratch = any(
            each == each.as_parameter(Role.SCRATCH) and each.name == name for each in self._case.tensors
        )
        yielded = any(name in link.operands for each in self._entry.all for link in each.statement.links)
        return plain_scratch and not yielded and all(view.tensor != name for view in views)
