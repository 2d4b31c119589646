"""Launches the program of a file that only defines one, with inputs drawn from its signature. For a child only."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pypto import ir
from pypto.jit.decorator import JITFunction

from fuzzgen.emulator.arguments import Parameter, read_signature
from fuzzgen.emulator.errors import Malformed
from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.runner.reference import Reference
from fuzzgen.targets.pl.interpreter.values import Array, is_float
from fuzzgen.targets.tensors import Arguments, as_numpy, as_torch, copied

DYNAMIC_EXTENT = 64
"""What every dynamic dimension is set to."""
Draw = Callable[[np.random.Generator, list[int]], Array]
DRAWS: dict[str, tuple[Draw, Draw]] = {
    "normal floats and integers from 0 to 3": (
        lambda random, shape: random.standard_normal(shape),
        lambda random, shape: random.integers(0, 4, shape),
    ),
    # For a logarithm, a root, a divisor or a count.
    "floats from 0.5 to 1.5 and integers of 1": (
        lambda random, shape: random.uniform(0.5, 1.5, shape),
        lambda random, shape: np.ones(shape),
    ),
}
# Both rtol and atol, by the narrowest float type that the program names.
_GOLDEN_TOLERANCES = {"pl.BF16": 2e-2, "pl.FP16": 5e-3, "": 1e-4}


def named(path: Path, names: Mapping[str, Any], option: str, name: str) -> Any:
    if name not in names:
        raise InputError(f"{path}: {option} {name}: the file defines no such name.{did_you_mean(name, names)}")
    return names[name]


def find_entry(path: Path, names: Mapping[str, Any], name: str | None) -> Any:
    entries = {key: value for key, value in names.items() if _is_entry(value)}
    if name is not None:
        if not _is_entry(named(path, names, "--entry", name)):
            raise InputError(f"{path}: --entry {name} is neither a @pl.program class nor a @pl.jit function")
        return entries[name]
    if len({id(entry) for entry in entries.values()}) == 1:
        return next(iter(entries.values()))
    if entries:
        raise InputError(f"{path}: it defines several programs: {', '.join(entries)}. Choose one with --entry.")
    raise InputError(f"{path}: it runs no program, and defines no @pl.program class and no @pl.jit function")


def _is_entry(value: object) -> bool:
    return isinstance(value, ir.Program) or (isinstance(value, JITFunction) and value._func_type == "orchestration")


def compile_entry(entry: Any, platform: str) -> Path:
    """The output folder."""
    from pypto.runtime import RunConfig

    if isinstance(entry, ir.Program):
        return Path(ir.compile(entry, platform=platform, dump_passes=False).output_dir)
    return Path(entry.compile(config=RunConfig(platform=platform)).output_dir)


def draw_arguments(path: Path, folder: Path, draw: tuple[Draw, Draw], seed: int) -> Arguments:
    try:
        parameters = read_signature(folder).parameters
    except Malformed:
        raise InputError(f"{path}: the program has no single entry. Call it from a script instead.") from None
    random = np.random.default_rng(seed)
    return {parameter.name: _argument(parameter, draw, random) for parameter in parameters}


def _argument(parameter: Parameter, draw: tuple[Draw, Draw], random: np.random.Generator) -> Any:
    floats, integers = draw
    shape = [DYNAMIC_EXTENT if extent < 0 else extent for extent in parameter.shape or ()]
    if parameter.direction == "Out":
        return np.zeros(shape, parameter.dtype)
    values = np.asarray((floats if is_float(parameter.dtype) else integers)(random, shape)).astype(parameter.dtype)
    return values.item() if parameter.shape is None else values


def golden_tolerance(source: str) -> float:
    return next(tolerance for dtype, tolerance in _GOLDEN_TOLERANCES.items() if dtype in source)


def golden_reference(
    place: str, golden: Any, folder: Path, arguments: Arguments, writable: set[str], rtol: float, atol: float
) -> Reference:
    """A written tensor that the golden does not give is not compared."""
    parameters = read_signature(folder).parameters
    values = copied(arguments)
    try:
        returned = golden(*[as_torch(values[each.name]) for each in parameters if each.direction != "Out"])
    except Exception as error:
        inputs = ", ".join(each.name for each in parameters if each.direction != "Out")
        raise InputError(f"{place}: called with ({inputs}), it raised {type(error).__name__}: {error}") from None
    outputs = [each.name for each in parameters if each.direction != "In"] or [n for n in arguments if n in writable]
    if not isinstance(returned, Mapping):
        results = returned if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(outputs):
            raise InputError(f"{place}: it returns {len(results)} values for the outputs ({', '.join(outputs)})")
        returned = dict(zip(outputs, results, strict=True))
    if not returned:
        raise InputError(f"{place}: it returns no output")
    expected = {name: np.asarray(arguments[name]) for name in writable}
    tolerances: dict[str, Any] = dict.fromkeys(writable, np.inf)
    for name, result in returned.items():
        if name not in writable or not isinstance(result, torch.Tensor | np.ndarray):
            raise InputError(f"{place}: it must return a tensor for each of ({', '.join(outputs)}), and {name} is none")
        exact = np.asarray(as_numpy(result.detach().contiguous() if isinstance(result, torch.Tensor) else result))
        if exact.shape != expected[name].shape:
            raise InputError(f"{place}: its {name} has the shape {list(exact.shape)}, not {list(expected[name].shape)}")
        is_rounded = is_float(expected[name].dtype)
        expected[name] = exact.astype(np.float64)
        tolerances[name] = atol + rtol * np.nan_to_num(np.abs(expected[name]), posinf=0) if is_rounded else 0.0
    return Reference(expected, tolerances)
