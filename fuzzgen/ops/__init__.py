"""What each op means: one record an op, a file a family."""

from fuzzgen.ops import (
    arithmetic,
    bits,
    casts,
    composites,
    functions,
    index_vectors,
    indexed,
    lookups,
    masks,
    matrices,
    microscaling,
    patterns,
    pieces,
    ranking,
    reductions,
    selection,
    sequences,
    sorting,
    tensors,
    views,
)
from fuzzgen.ops.record import Op

_FAMILIES = (
    arithmetic,
    bits,
    casts,
    composites,
    functions,
    index_vectors,
    indexed,
    lookups,
    masks,
    matrices,
    microscaling,
    patterns,
    pieces,
    ranking,
    reductions,
    selection,
    sequences,
    sorting,
    tensors,
    views,
)
OPS: dict[str, Op] = {op.name: op for family in _FAMILIES for op in family.OPS}
FORMS = {name: op.form for name, op in OPS.items()}
