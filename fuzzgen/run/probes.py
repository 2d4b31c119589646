"""The smallest programs, for the runner's self-test."""

from fuzzgen.generate.program import Program, validate
from fuzzgen.ir.case import Case, Fill, Kernel, Role, Tensor
from fuzzgen.ir.nodes import Apply, Call, Load, Store
from fuzzgen.ir.types import DType
from fuzzgen.targets.target import Target

_SHAPE = (16, 32)


def elementwise_probe(target: Target, op: str) -> Program:
    """It computes `out0 = op(x0, x1)`."""
    roles = {"x0": Role.INPUT, "x1": Role.INPUT, "out0": Role.OUTPUT}
    parameters = tuple(Tensor(name, _SHAPE, DType.FP32, role) for name, role in roles.items())
    tensors = tuple(
        Tensor(name, _SHAPE, DType.FP32, role, Fill("normal", seed) if role is Role.INPUT else None)
        for seed, (name, role) in enumerate(roles.items())
    )
    body = (
        Load("v0", "x0", (0, 0), _SHAPE),
        Load("v1", "x1", (0, 0), _SHAPE),
        Apply("v2", op, ("v0", "v1")),
        Store("v2", "out0", (0, 0)),
    )
    kernels, main = (Kernel("kernel0", parameters, body, ("out0",)),), (Call("kernel0", tuple(roles)),)
    return validate(Case(op, target.name, tensors, kernels, main, (), target.default_backend, target.default_planner))
