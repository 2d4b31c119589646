"""What each op means: one record an op, a file a family."""

from fuzzgen.ops import arithmetic, casts, functions, matrices, reductions, selection, views
from fuzzgen.ops.record import Op

OPS: dict[str, Op] = {
    op.name: op
    for family in (arithmetic, functions, reductions, views, casts, selection, matrices)
    for op in family.OPS
}
FORMS = {name: op.form for name, op in OPS.items()}
