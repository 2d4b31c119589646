"""Small cases for several ranks. They have the data window `t0` and the signal `t1`."""

from dataclasses import replace

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Kernel, Role, Tensor
from fuzzgen.ir.communication import Collective, Notify, RankNumber, Wait
from fuzzgen.ir.index import Arith
from fuzzgen.ir.nodes import Call, Load, Store
from fuzzgen.ir.types import DType
from fuzzgen.ir.walk import tensors_read, tensors_written
from fuzzgen.targets.registry import TARGETS
from tests.cases import LOAD, OUT, SHAPE, X, doubling, store

WINDOW = Tensor("t0", SHAPE, DType.FP32, Role.SCRATCH, is_window=True)
RANK = RankNumber("n0", "index", "t1")
PUBLISH = (LOAD, Store("v0", "t0", (0, 0)))
BARRIER = Collective("barrier", "t1")
WAIT = Wait("t1", (0, 0))


def ahead(distance, ranks=2, rank="n0"):
    return Arith("%", Arith("+", rank, distance), ranks)


def notify(peer=None, **fields):
    return Notify("t1", ahead(1) if peer is None else peer, (0, 0), **fields)


def fetch(peer=None):
    return Load("v1", "t0", (0, 0), SHAPE, peer=peer), store("v1")


def on_ranks(*steps, ranks=2, window=WINDOW, signal_shape=None, more=(), **options):
    """Each tuple of statements becomes a kernel. Any other step stands in the orchestration function."""
    signal = Tensor("t1", signal_shape or (ranks, 1), DType.INT32, Role.SCRATCH, initial_value=0, is_window=True)
    tensors, kernels, main = (X, OUT, window, signal, *more), [], []
    for step in steps:
        if isinstance(step, tuple):
            read, written = tensors_read(step), tensors_written(step)
            used = [each for each in tensors if each.name in read | written]
            parameters = tuple(each.as_parameter(Role.INOUT if each.name in written else Role.INPUT) for each in used)
            kernels.append(Kernel(f"kernel{len(kernels)}", parameters, step, tuple(sorted(written))))
            step = Call(kernels[-1].name, tuple(each.name for each in used))
        main.append(step)
    return replace(doubling(), tensors=tensors, kernels=tuple(kernels), main=tuple(main), ranks=ranks, **options)


def swapping(**options):
    """Each of two ranks gets the other's input."""
    return on_ranks((RANK, *PUBLISH, notify(), WAIT, *fetch(ahead(1))), **options)


def generated(feature, count, avoid=()):
    """Returns cases that have the feature, among few others."""
    entry = Entry(
        name="t", features=["ranks", "for_loop", "fp16"], shape=None, num_kernels=(1, 2), num_ops_range=(1, 2)
    )
    programs = (generate(entry, number, TARGETS["pl"], avoid, [feature]) for number in range(20 * count))
    having = (program for program in programs if feature in program.features)
    return [next(having) for _ in range(count)]
