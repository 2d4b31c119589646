"""What a run is compared with, and the comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.emit.golden import INTEGER_POISON
from fuzzgen.ir.types import DType
from fuzzgen.ops.numbers import Array
from fuzzgen.oracle.compare import beyond, compare
from fuzzgen.oracle.evaluate import plain_tolerance, tolerance
from fuzzgen.oracle.inputs import NUMPY_DTYPES, draw
from fuzzgen.program import Program
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Failure, Tensors, Verdict

_PICTURE_SIDE = 64
_FLOAT64_NOISE = 1e-9


@dataclass(frozen=True)
class Reference:
    arguments: Mapping[str, NDArray[Any] | int | float]
    expected: Mapping[str, Array]
    """Of the outputs. Every other tensor must stay as it is."""
    tolerances: Mapping[str, Array | float]

    def fresh_arguments(self) -> dict[str, NDArray[Any] | int | float]:
        return {name: each.copy() if isinstance(each, np.ndarray) else each for name, each in self.arguments.items()}

    def agrees(self, tensors: Tensors) -> bool:
        return not self._wrong(tensors)

    def _against(self, name: str) -> tuple[Any, Any]:
        return self.expected.get(name, self.arguments[name]), self.tolerances.get(name, 0.0)

    def _wrong(self, tensors: Tensors) -> dict[str, NDArray[np.bool_]]:
        names = (name for name, each in self.arguments.items() if isinstance(each, np.ndarray))
        masks = {name: beyond(tensors[name], *self._against(name)) for name in names}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def mismatch(self, tensors: Tensors) -> Outcome | None:
        wrong = self._wrong(tensors)
        if not wrong:
            return None
        symptom = "wrong values" if wrong.keys() <= self.expected.keys() else "an input changed"
        message = "\n".join(self._describe(name, tensors[name], mask) for name, mask in wrong.items())
        return Outcome(Verdict.MISMATCH, symptom, message, picture=_picture(next(iter(wrong.values()))))

    def _describe(self, name: str, got: NDArray[Any], wrong: NDArray[np.bool_]) -> str:
        difference = compare(got, *self._against(name))
        worst, before = difference.worst, np.asarray(self.arguments[name], np.float64)[wrong]
        kept = np.array_equal(np.asarray(got, np.float64)[wrong], before, equal_nan=True)
        cosine = "none" if difference.cosine is None else f"{difference.cosine:.6f}"
        return (
            f"{name} {list(difference.shape)}: {difference.off} of {got.size} elements are off"
            f"{', and hold what they held before the run' * kept}\n"
            f"  worst at {list(worst.index)}: got {worst.got:.9g}, expected {worst.expected:.9g}, "
            f"tolerance {worst.tolerance:.3g}\n"
            f"  MAE {difference.mae:.3g}, RMSE {difference.rmse:.3g}, max error {difference.max_abs:.3g}, "
            f"cosine {cosine}"
        )


def _picture(wrong: NDArray[np.bool_]) -> tuple[str, ...]:
    shares = wrong.reshape(-1, wrong.shape[-1]).astype(np.float64)
    for axis, side in enumerate(shares.shape):
        starts = np.linspace(0, side, min(side, _PICTURE_SIDE), endpoint=False).astype(int)
        shares = np.add.reduceat(shares, starts, axis) / np.expand_dims(np.diff(starts, append=side), 1 - axis)
    return tuple("".join(map(str, row)) for row in np.ceil(shares * 9 - 1e-9).astype(int))


def from_oracle(program: Program) -> Reference:
    """Without PyTorch: what a campaign compares with."""
    case = program.case
    arguments: dict[str, NDArray[Any] | int | float] = {}
    for tensor in case.parameters:
        poison = INTEGER_POISON if tensor.dtype is DType.INT32 else np.nan
        values = draw(tensor) if tensor.fill else np.full(tensor.shape, poison)
        arguments[tensor.name] = values.astype(NUMPY_DTYPES[tensor.dtype])
    arguments |= {argument.name: argument.value for argument in case.arguments}
    return Reference(arguments, {name: each.value for name, each in program.outputs.items()}, _tolerances(program))


def from_module(module: ModuleType, program: Program | None) -> Reference:
    """From the module's own inputs and golden. `program` is its case, unless it was edited."""
    import torch

    given = module.make_arguments()
    tensors = {name: each for name, each in given.items() if isinstance(each, torch.Tensor)}
    wide = {name: each.to(torch.float64, copy=True) for name, each in tensors.items()}
    dtypes = {f"torch.{np.dtype(each).name}": each for each in NUMPY_DTYPES.values()}
    arguments = given | {name: wide[name].numpy().astype(dtypes[str(each.dtype)]) for name, each in tensors.items()}
    module.golden(*(given | wide).values())
    expected = {name: wide[name].numpy() for name in module.OUTPUTS}
    if not expected or not all(np.isfinite(each).all() for each in expected.values()):
        raise Failure(Verdict.ERROR, "bad golden", "The golden names no output, or leaves one not finite.")
    if program is None:
        limits = {name: plain_tolerance(each, module.ATOL, module.RTOL) for name, each in expected.items()}
        return Reference(arguments, expected, limits)
    for name, bounded in program.outputs.items():
        noise = _FLOAT64_NOISE * np.abs(bounded.value)
        if beyond(expected[name], bounded.value, bounded.slack + noise).any():
            raise Failure(Verdict.ERROR, "goldens differ", f"PyTorch and NumPy disagree about {name}.")
    return Reference(arguments, expected, _tolerances(program))


def _tolerances(program: Program) -> dict[str, Array | float]:
    return {name: tolerance(program.case, each) for name, each in program.outputs.items()}
