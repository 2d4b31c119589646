"""How large the cases of a config entry would be, so that one that is too large is refused before any is made."""

import math

from fuzzgen.generate.config.model import Entry
from fuzzgen.ir.verify import MAX_CASE_ELEMENTS
from fuzzgen.oracle.work import MAX_WORK

_TENSORS_OF_A_KERNEL = 3
"""Its result, and two inputs of its own."""
_MOST_COMPUTED = MAX_WORK // 2
"""Elements, over all ops of a case. The other half is for loads, stores and loops."""


def largest_input(entry: Entry) -> int:
    """It is counted in elements. `shape: any` draws only small ones."""
    listed = [shape for shapes in entry.input_shapes_list for shape in shapes]
    return max(map(math.prod, [*listed, entry.shape or (1,)]))


def most_ops(entry: Entry, kernels: int) -> int:
    """Returns the number for each kernel of a case that has so many."""
    low, high = entry.num_ops_range
    return max(low, min(high, _MOST_COMPUTED // (largest_input(entry) * kernels)))


def why_too_large(entry: Entry) -> str | None:
    elements, (fewest_kernels, most_kernels) = largest_input(entry), entry.num_kernels
    if elements * _TENSORS_OF_A_KERNEL * most_kernels > MAX_CASE_ELEMENTS:
        fitting = MAX_CASE_ELEMENTS // (elements * _TENSORS_OF_A_KERNEL)
        return (
            f"the tensors of {most_kernels} kernels are too large. With this shape, num_kernels is at most {fitting}."
        )
    ops = fewest_kernels * entry.num_ops_range[0]
    if elements * ops > _MOST_COMPUTED:
        fitting = _MOST_COMPUTED // elements
        return f"{ops} ops are too many for this shape. num_kernels times num_ops_range is at most {fitting}."
    return None
