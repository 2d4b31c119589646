"""Says which kernels are written as a scope in the orchestration function, and which as a function."""

from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find


def is_written_in_place(kernel: Kernel, case: Case) -> bool:
    if kernel.style != "function" or "tile_scopes" not in case.variants:
        return kernel.style == "scope"
    call, *others = (each for each in find(case.main, Call) if each.kernel == kernel.name)
    has_the_same_names = call.tensors == tuple(tensor.name for tensor in kernel.tensors)
    is_plain = call.gate is None and call.block_count is None and not any(each.narrowed for each in kernel.tensors)
    return not others and has_the_same_names and is_plain
