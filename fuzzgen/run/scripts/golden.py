"""Turns a user's golden function into a reference, with tolerances that follow from the data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fuzzgen.errors import InputError
from fuzzgen.run.reference import Mask, Reference, anything_goes
from fuzzgen.run.scripts.tolerances import Expectation, differs, distance, finite_sizes, for_a_golden
from fuzzgen.targets.pl.interpreter.values import Array, is_float
from fuzzgen.targets.tensors import Arguments, Tensors, as_numpy, as_torch, copied, tensors_of

_LEAST_RTOL = 1e-5
"""A kernel and its golden may write a constant such as log2(e) to different numbers of digits."""
# By the narrowest float type that the program names.
_USUAL_ERRORS = {"pl.BF16": 2e-2, "pl.FP16": 5e-3, "": 1e-4}


@dataclass(frozen=True)
class Golden:
    place: str
    """It starts each message."""
    function: Callable[..., Any]
    inputs: Sequence[str]
    outputs: Sequence[str]
    rtol: float | None = None
    atol: float | None = None

    def expectation(self, before: Arguments, after: Tensors, rounding: Mapping[str, Any], source: str) -> Expectation:
        """`rounding` has the tolerances of the outputs for which the meaning of the source gives some.

        Any other tensor may have any value. So may an element for which the golden gives NaN, as in PyPTO's own tests.
        """
        results, tensors = self._results(before), tensors_of(before)
        precise = self._in_fp32(before) or results
        free = anything_goes(before)
        expected, tolerances, written = dict(free.expected), dict(free.tolerances), {}
        for name, values in results.items():
            expected[name] = values.astype(np.float64)
            is_free = np.isnan(expected[name])
            changed = np.where(is_free, differs(tensors[name], after[name]), expected[name] != tensors[name])
            tolerance: Any = 0.0
            if is_float(tensors[name].dtype):
                derived = rounding[name] if name in rounding else _usual_error(values, changed, source)
                tolerance = self._tolerance(values, derived + _own_error(values, precise[name]))
            elif name in rounding:
                tolerance = rounding[name]
            tolerances[name] = np.where(is_free, np.inf, tolerance)
            if changed.any():
                written[name] = changed
        return Expectation(Reference(expected, tolerances), written)

    def _tolerance(self, values: Array, derived: Array) -> Array:
        """`--rtol` and `--atol` together replace the derived tolerance. One of them alone adds to it."""
        given = (self.atol or 0) + (self.rtol or 0) * finite_sizes(values)
        if self.rtol is not None and self.atol is not None:
            return given
        return np.asarray(given + derived + _LEAST_RTOL * finite_sizes(values))

    def _in_fp32(self, before: Arguments) -> dict[str, Array] | None:
        """A golden that computes in the narrow type of its inputs rounds more than a kernel. This shows how much."""
        narrow = {name: each for name, each in tensors_of(before).items() if is_float(each.dtype) and each.itemsize < 4}
        with suppress(InputError):
            if narrow.keys() & self.inputs:
                return self._results(before | {name: values.astype(np.float32) for name, values in narrow.items()})
        return None

    def _results(self, before: Arguments) -> dict[str, Array]:
        values, outputs = copied(before), ", ".join(self.outputs)
        try:
            returned = self.function(*[as_torch(values[name]) for name in self.inputs])
        except Exception as error:
            inputs = ", ".join(self.inputs)
            raise InputError(
                f"{self.place}: called with ({inputs}), it raised {type(error).__name__}: {error}"
            ) from None
        if not isinstance(returned, Mapping):
            results = returned if isinstance(returned, tuple | list) else [returned]
            if len(results) != len(self.outputs):
                raise InputError(f"{self.place}: it returns {len(results)} values for the outputs ({outputs})")
            returned = dict(zip(self.outputs, results, strict=True))
        if missing := [name for name in self.outputs if name not in returned]:
            raise InputError(
                f"{self.place}: it gives no value for {', '.join(missing)}. It must give all of ({outputs})."
            )
        return {name: self._array(name, result, tensors_of(before).get(name)) for name, result in returned.items()}

    def _array(self, name: str, result: object, argument: Array | None) -> Array:
        if argument is None:
            raise InputError(f"{self.place}: it returns {name!r}, and the outputs are ({', '.join(self.outputs)})")
        if not isinstance(result, torch.Tensor | np.ndarray):
            raise InputError(f"{self.place}: its {name} is no tensor, but {type(result).__name__}")
        array = np.asarray(as_numpy(result.detach().contiguous() if isinstance(result, torch.Tensor) else result))
        if array.shape != argument.shape:
            raise InputError(f"{self.place}: its {name} has the shape {list(array.shape)}, not {list(argument.shape)}")
        return array


def _own_error(values: Array, precise: Array) -> Array:
    return for_a_golden(values, np.nan_to_num(distance(values, precise), posinf=0))


def _usual_error(values: Array, changed: Mask, source: str) -> Array:
    """Without a meaning, an element's error is taken to follow its own size and the mean size in its tensor."""
    share = next(share for dtype, share in _USUAL_ERRORS.items() if dtype in source)
    sizes = finite_sizes(values)
    return np.asarray(share * (sizes + (sizes[changed].mean() if changed.any() else 0)))
