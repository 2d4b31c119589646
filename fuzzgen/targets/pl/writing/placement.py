"""Says which kernels are written as a scope in the orchestration function, and which as a function."""

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find


def is_written_in_place(kernel: Kernel, case: Case) -> bool:
    if kernel.style != "function" or kernel.pair or {"tile_scopes", "block_scopes"}.isdisjoint(case.variants):
        return kernel.style == "scope"
    calls = [each for each in find(case.main, Call) if each.kernel == kernel.name]
    if len(calls) != 1:
        return False
    (call,) = calls
    has_the_same_names = call.tensors == tuple(tensor.name for tensor in kernel.tensors)
    if call.block_count is None:
        has_such_a_scope = "tile_scopes" in case.variants and call.gate is None
    else:
        has_such_a_scope = "block_scopes" in case.variants and not call.untracked and not kernel.windowize
    return has_the_same_names and has_such_a_scope and not any(each.narrowed for each in kernel.tensors)


def has_untyped_entry(case: Case) -> bool:
    """Outlining a scope of such an entry makes it an Orchestration function."""
    if case.ranks > 1 or "jit" in case.variants or {"tile_scopes", "untyped_entry"}.isdisjoint(case.variants):
        return False
    scopes = [is_written_in_place(kernel, case) for kernel in case.kernels]
    if "untyped_entry" in case.variants:
        return any(scopes)
    return all(scopes) and all(each.block_count is None for each in find(case.main, Call))
