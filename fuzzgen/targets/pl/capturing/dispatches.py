"""Turns what the host code has submitted into the emulator's dispatches."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from fuzzgen.emulator.machine import Machine
from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.numeric import DTYPES, Array, to_bits, wrap
from fuzzgen.emulator.orchestration.values import EntryArguments
from fuzzgen.emulator.ordering import Direction
from fuzzgen.emulator.ranks.host import Argument, Dispatch
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.targets.pl.capturing.garbage import fill_with_garbage
from fuzzgen.targets.pl.capturing.host import HostRun, Submitted
from fuzzgen.targets.pl.capturing.simpler import ChipCallable
from fuzzgen.targets.pl.capturing.writes import written_parameters
from fuzzgen.targets.tensors import as_torch, numpy_dtype

_COPIES: dict[str, Direction] = {"IN": "input", "OUT": "output", "INOUT": "inout"}


def source_name(name: str) -> str:
    """`x__ssa_v0` is the host code's name for `x`."""
    return name.partition("__ssa")[0]


def tensors_in(name: str, value: Any) -> dict[str, Any]:
    """Returns an argument's memory by name. One that is spread over the devices has a tensor for each."""
    if hasattr(value, "shards"):
        return {f"{name}[{number}]": _on_device(shard) for number, shard in enumerate(value.shards)}
    return {name: _on_device(value) if hasattr(value, "buffer") else getattr(value, "value", value)}


def names_by_parameter(names: Iterable[str]) -> list[tuple[str, list[str]]]:
    """Returns each parameter of an entry, with the names that `tensors_in` gave its memory."""
    return [(parameter, list(group)) for parameter, group in groupby(names, lambda name: name.partition("[")[0])]


def _on_device(tensor: Any) -> torch.Tensor:
    values: torch.Tensor = tensor.buffer.tensor(tensor.shape, tensor.dtype).values
    return values


def spoil(values: Array) -> None:
    fill_with_garbage(as_torch(values))


def address_of(tensor: torch.Tensor) -> int:
    """Returns the address that all views of the tensor's memory have in common."""
    return tensor.untyped_storage().data_ptr()


class Dispatches:
    def __init__(self, run: HostRun, program: Any, may_write_inputs: bool = True) -> None:
        """`program` is the IR before any pass, or None if another process compiled it.

        A user's source may write to a parameter that it does not declare as an output.
        """
        self._program, self._may_write_inputs = program, may_write_inputs
        self._names = {
            address_of(tensor): name
            for key, value in run.arguments.items()
            for name, tensor in tensors_in(source_name(key), value).items()
            if isinstance(tensor, torch.Tensor)
        }
        self._storages: dict[int, Storage] = {}
        self._parameters: dict[str, Mapping[int, tuple[str, bool]]] = {}
        self._written: set[int] = set()
        self.all = [self._dispatch(each) for each in run.submitted]

    def writes_to(self, argument: object) -> bool:
        """Says whether new values of an argument reach the caller."""
        return isinstance(argument, torch.Tensor) and address_of(argument) in self._written

    def spoil_outputs(self, tensor: torch.Tensor) -> bool:
        """Puts garbage in the parts of `tensor` that a device gets without their values. Says whether there are any."""
        storage = self._storages.get(address_of(tensor))
        arguments = [argument for dispatch in self.all for argument in dispatch.tensors]
        parts = [each.tensor for each in arguments if each.copied == "output" and each.tensor.storage is storage]
        for part in parts:
            garbage = np.empty(part.shapes, part.dtype)
            spoil(garbage)
            part.window().put(garbage)
        return bool(parts)

    def _dispatch(self, submitted: Submitted) -> Dispatch:
        program, given = submitted.program, submitted.arguments
        is_on_a_device = isinstance(program, ChipCallable)
        name = program.folder.name if isinstance(program, ChipCallable) else getattr(program, "__name__", "a callback")
        copies = [_COPIES.get(each, "inout") for each in getattr(program, "directions", ())]
        parameters = self._tensor_parameters(name) if is_on_a_device else {}
        arguments = []
        for position, (tensor, tag) in enumerate(zip(given.tensors, given.tags, strict=True)):
            if isinstance(tensor, Tensor):
                arguments.append(Argument(tensor.storage.name, tensor, tag, copied=None))
                continue
            view = self._view(tensor)
            parameter, is_written = parameters.get(position, (view.storage.name, True))
            copied = copies[position] if position < len(copies) else "input" if tag == "input" else "inout"
            is_read_only = copied == "input" and not (is_written and self._may_write_inputs)
            is_resident = position in given.on_device
            if not is_read_only and (is_resident or copied != "input"):
                self._written.add(address_of(tensor))
            arguments.append(Argument(parameter, view, tag, None if is_resident else copied, is_read_only))
        code = program.folder if isinstance(program, ChipCallable) else partial(_call_on_host, program)
        return Dispatch(name, code, submitted.rank, arguments, list(map(_bits, given.scalars)), submitted.line)

    def _tensor_parameters(self, function_name: str) -> Mapping[int, tuple[str, bool]]:
        """Returns the name of each tensor that an orchestration takes, and whether its source writes to it."""
        if function_name not in self._parameters:
            function = self._program and self._program.get_function(function_name)
            written = written_parameters(self._program, function_name) if function else set()
            tensors = [
                (parameter.name_hint, position in written)
                for position, parameter in enumerate(function.params if function else ())
                if hasattr(parameter.type, "shape")
            ]
            self._parameters[function_name] = dict(enumerate(tensors))
        return self._parameters[function_name]

    def _view(self, tensor: torch.Tensor) -> Tensor:
        address = address_of(tensor)
        if address not in self._storages:
            data = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
            self._storages[address] = Storage(self._names.get(address, "a tensor of the host"), data, written=True)
        start, dtype = tensor.data_ptr() - address, numpy_dtype(tensor.dtype)
        return Tensor(self._storages[address], start, dtype, list(tensor.shape), list(tensor.stride()))


def _bits(scalar: Any) -> int:
    """Returns the 64 bits in which the runtime passes a number."""
    value = getattr(scalar, "value", scalar)
    return to_bits(value, DTYPES["f32"]) if isinstance(value, float) else wrap(int(value), 64, False)


class _HostArguments:
    """What a function on the host is called with. PyPTO makes torch tensors of it."""

    def __init__(self, arguments: EntryArguments) -> None:
        self.scalar = arguments.scalars.__getitem__
        self.tensor_count, self.scalar_count = arguments.tensors.__len__, arguments.scalars.__len__
        self._tensors = arguments.tensors

    def __getitem__(self, position: int) -> SimpleNamespace:
        values = self._tensors[position].window().values
        dtype = str(as_torch(np.empty(0, values.dtype)).dtype).upper()
        return SimpleNamespace(data=values.ctypes.data, shapes=values.shape, dtype=dtype)

    tensor = __getitem__


def _call_on_host(function: Callable[[Any], None], _machine: Machine, arguments: EntryArguments) -> None:
    function(_HostArguments(arguments))
