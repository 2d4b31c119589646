"""Gives a program its arguments as the runtime does: it copies no output in, and no input back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from fuzzgen.emulator.arguments import Parameter
from fuzzgen.targets.pl.capturing.garbage import fill_with_garbage
from fuzzgen.targets.pl.capturing.simpler import TaskArgs


@dataclass
class Staged:
    arguments: dict[str, Any] = field(default_factory=dict)
    """By name, in the entry's order, as the device holds them."""
    undefined: set[str] = field(default_factory=set)
    """The `Out` tensors, which start with garbage."""
    not_copied_in: dict[str, torch.Tensor] = field(default_factory=dict)
    """The values of other tensors that a pass has made outputs. The device has garbage in their place."""
    not_copied_back: set[str] = field(default_factory=set)
    """The inputs. The caller does not see what the program writes to them."""


def stage(parameters: Sequence[Parameter], directions: Sequence[str], given: TaskArgs) -> Staged:
    """Does what `stage_device_args` does in the runtime's runtime_maker.cpp."""
    tensors = [parameter for parameter in parameters if parameter.shape is not None]
    scalars = [parameter for parameter in parameters if parameter.shape is None]
    if (len(given.tensors), len(given.scalars)) != (len(tensors), len(scalars)):
        raise ValueError(
            f"the entry takes {len(tensors)} tensors and {len(scalars)} scalars, "
            f"not {len(given.tensors)} and {len(given.scalars)}"
        )
    staged = Staged(dict.fromkeys(parameter.name for parameter in parameters))
    staged.arguments.update({each.name: value for each, value in zip(scalars, given.scalars, strict=True)})
    staged.arguments.update({each.name: value.detach() for each, value in zip(tensors, given.tensors, strict=True)})
    for position, (parameter, direction) in enumerate(zip(tensors, directions, strict=False)):
        name = parameter.name
        if position in given.on_device:
            continue
        if direction == "IN":
            staged.arguments[name] = staged.arguments[name].clone()
            staged.not_copied_back.add(name)
        elif direction == "OUT" and parameter.direction == "Out":
            staged.undefined.add(name)
        elif direction == "OUT":
            staged.not_copied_in[name] = staged.arguments[name].clone()
    # This comes last, because a caller may pass one tensor as both an output and an input.
    for name in (*staged.undefined, *staged.not_copied_in):
        fill_with_garbage(staged.arguments[name])
    return staged
