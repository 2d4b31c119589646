"""The `cann` target: the `pypto` wheel on PyPI."""

from fuzzgen.ir.rules import Limits
from fuzzgen.targets.cann.printer import CannPrinter
from fuzzgen.targets.cann.spelling import ROWS
from fuzzgen.targets.driver import Driver
from fuzzgen.targets.target import Spellings, Target

_LIMITS = Limits(
    rows={"function": ROWS, "inline": ROWS},
    loops=frozenset({"range", "unroll"}),
    # The compiler cuts values into tiles itself, and the printer aligns those.
    row_bytes=1,
    capacity={},
    jumps=False,
    float_scalars=False,
    # It has them, but the interpreter writes a zero for each.
    scalar_writes=False,
    floors=False,
    # One graph may not both view and assemble a tensor.
    tiled_updates=False,
    retiles=True,
)


def _driver() -> Driver:
    from fuzzgen.targets.cann.driver import CannDriver

    return CannDriver()


CANN = Target(
    name="cann",
    limits={"": _LIMITS},
    planners=("",),
    lacks=frozenset(
        {
            "while_loop",
            "break",
            "continue",
            "pipeline",
            "parallel",
            "assemble",
            "tensor_level",
            "jit",
            "explicit_yield",
        }
    ),
    printer=CannPrinter,
    spellings=Spellings(
        keywords={
            "pypto.view": ("input", "shape", "offsets"),
            "pypto.reshape": ("input", "shape"),
            "pypto.cast": ("input", "dtype", "mode"),
            **dict.fromkeys(("pypto.add", "pypto.sub", "pypto.mul", "pypto.div"), ("input", "other")),
        },
        views=("pypto.view",),
        operators={"pypto.add": "+", "pypto.sub": "-", "pypto.mul": "*", "pypto.div": "/"},
        annotation="pypto.Tensor",
    ),
    driver=_driver,
    marker="frontend",
    tested="0.2.0",
    inspect_every=8,
    measures=True,
    how_to_install="In a checkout of fuzzgen, run `pip install torch==2.13.0`, then `pip install '.[cann]'`.",
)
