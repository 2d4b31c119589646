"""Small cases whose entry has several tasks. Each kernel doubles one tensor into another."""

from dataclasses import replace

from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Arith
from fuzzgen.ir.nodes import Apply, BlockNumber, Call, Load, Store
from tests.cases import OUT, X, case_of, doubling

SCRATCH = replace(OUT, name="t0", role=Role.SCRATCH)
OTHER_OUT = replace(OUT, name="out1")
KERNEL = doubling().kernels[0]
OWN_ROW = Arith("*", "n0", 8)


def double(source, destination, **fields):
    return Call("kernel0", (source, destination), **fields)


def entry(*main, tensors=(X, OUT), **options):
    return replace(doubling(**options), main=main, tensors=tensors)


def on_blocks(row=OWN_ROW, count=2, atomic=False, **options):
    """Each block doubles eight rows, and stores them from this row on."""
    case = case_of(
        BlockNumber("n0"),
        Load("v0", "x0", (OWN_ROW, 0), (8, 32)),
        Apply("v1", "muls", ("v0",), 2.0),
        Store("v1", "out0", (row, 0), atomic),
        **options,
    )
    return replace(case, main=(replace(case.main[0], block_count=count),))
