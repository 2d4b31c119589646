"""Cases for tests: small ones written by hand, and a seeded sample of the `all` config."""

from dataclasses import replace
from functools import cache

import torch

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Tensor
from fuzzgen.ir.nodes import Apply, Call, Carry, Load, Loop, Store
from fuzzgen.ir.types import DType
from fuzzgen.targets.registry import TARGETS

# Other tests fork this process, and a child hangs on a thread pool that its parent has started.
torch.set_num_threads(1)

VARIANTS = [name for name, feature in FEATURES.items() if feature.is_variant]
SHAPE = (16, 32)
X = Tensor("x0", SHAPE, DType.FP32, Role.INPUT, Fill("normal", 1))
OUT = Tensor("out0", SHAPE, DType.FP32, Role.OUTPUT)
LOAD = Load("v0", "x0", (0, 0), SHAPE)


def store(name, tensor="out0"):
    return Store(name, tensor, (0, 0))


def case_of(*body, tensors=(X, OUT), target="pl", label="small", **options):
    """One kernel with this body, called once on all the tensors."""
    parameters = tuple(replace(tensor, fill=None) for tensor in tensors)
    kernel = Kernel("kernel0", parameters, body, tuple(each.name for each in tensors if each.role.is_result))
    call = Call("kernel0", tuple(tensor.name for tensor in tensors))
    backend, planner = TARGETS[target].default_backend, TARGETS[target].default_planner
    return replace(Case(label, target, tensors, (kernel,), (call,), (), backend, planner), **options)


def doubling(**options):
    """`out0 = x0 * 2`."""
    return case_of(LOAD, Apply("v1", "muls", ("v0",), 2.0), store("v1"), **options)


@cache
def sample(target, count=60):
    config = load_config("all").reseeded(7)
    return [generate(*config.place(number), TARGETS[target]) for number in range(count)]


def with_variants_to_apply(**options):
    """A case with something for each syntax variant to change."""
    body = (Apply("v6", "adds", ("c0",), 1.0),)
    return case_of(
        LOAD,
        Apply("v1", "slice", ("v0",), shape=SHAPE, offsets=(0, 0)),
        Apply("v2", "neg", ("v1",)),
        Apply("v3", "abs", ("v2",)),
        Apply("v4", "sub", ("v2", "v3")),
        Apply("v5", "muls", ("v4",), 3.0),
        Loop("i0", 0, 3, 1, body, (Carry("c0", "v5", "v6", "r0"),)),
        store("r0"),
        **options,
    )
