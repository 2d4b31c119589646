"""Finds and compiles the program of a file that only defines one, and draws its inputs. For a child only."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.contracts import Contract, ContractError
from fuzzgen.emulator.arguments import Parameter
from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.targets.pl.capturing.dimensions import parameter_shapes
from fuzzgen.targets.pl.capturing.simpler import TaskArgs
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.interpreter.values import Array, is_float
from fuzzgen.targets.tensors import as_numpy, as_torch

_MOST_ELEMENTS = 500_000_000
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
    """Without the private field, every @pl.jit function counts, and `--entry` chooses."""
    is_jit = isinstance(value, api.get("pl.JITFunction"))
    return isinstance(value, ir.Program) or (
        is_jit and getattr(value, "_func_type", "orchestration") == "orchestration"
    )


def compile_entry(entry: Any, platform: str) -> Path:
    """Returns the output folder."""
    if isinstance(entry, ir.Program):
        return Path(api.call("ir.compile", entry, platform=platform, dump_passes=False).output_dir)
    return Path(entry.compile(config=api.call("runtime.RunConfig", platform=platform)).output_dir)


def draw_arguments(
    parameters: Sequence[Parameter],
    function: Any,
    sizes: Mapping[str, int],
    draw: tuple[Draw, Draw],
    seed: int,
    own: Mapping[str, Any],
) -> TaskArgs:
    """`function` is the entry's IR, and `sizes` has its dynamic dimensions. `own` is what the file gives."""
    (floats, integers), random, given = draw, np.random.default_rng(seed), TaskArgs()
    shapes = parameter_shapes(function, sizes)
    if sizes and (elements := sum(map(math.prod, shapes))) > _MOST_ELEMENTS:
        raise InputError(f"--dim: the tensors would have {elements:,} elements, and the limit is {_MOST_ELEMENTS:,}")
    names = [parameter.name for parameter in parameters]
    for name in sorted(own.keys() - names, key=str):
        raise InputError(f"--inputs: the program has no parameter {name!r}.{did_you_mean(str(name), names)}")
    for parameter, shape in zip(parameters, shapes, strict=True):
        if parameter.name in own:
            values = _own_values(parameter.name, own[parameter.name], shape, random)
        elif parameter.direction == "Out":
            values = np.zeros(shape, parameter.dtype)
        else:
            values = np.asarray((floats if is_float(parameter.dtype) else integers)(random, shape))
        values = values.astype(parameter.dtype, order="C")
        if parameter.shape is None:
            given.add_scalar(sizes.get(parameter.name, values.item()))
        else:
            given.add_tensor(as_torch(values))
    return given


def _own_values(name: str, given: Any, shape: list[int], random: np.random.Generator) -> Array:
    """A number fills the tensor."""
    try:
        values = given.draw(random, shape) if isinstance(given, Contract) else np.asarray(as_numpy(given))
    except (ValueError, RuntimeError, ContractError) as error:
        raise InputError(f"--inputs: {name}: {error}") from None
    if values.dtype.kind in "OUS":
        raise InputError(f"--inputs: {name} is no contract, tensor or number, but {type(given).__name__}")
    if values.ndim and list(values.shape) != shape:
        raise InputError(f"--inputs: {name} has the shape {list(values.shape)}, not {shape}")
    return np.broadcast_to(values, shape)
