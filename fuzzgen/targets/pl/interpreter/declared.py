"""Fits values to the types that the source declares."""

from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from typing import Any

from pypto import ir

from fuzzgen.targets.pl.interpreter.values import Arithmetic, InvalidProgram, NoMeaning, Value


def bind_extents(variables: MutableMapping[int, Any], parameter: Any, argument: Value, is_inline: bool) -> None:
    """Gives the dynamic dimensions their values.

    A kernel that declares another shape sees other elements. An inline function gets the argument itself.
    """
    declared, view = parameter.type.shape, getattr(parameter.type, "tensor_view", None)
    if view is not None and (view.layout != ir.TensorLayout.ND or view.stride or view.valid_shape):
        raise NoMeaning(f"the parameter {parameter.name_hint} has a view of its own")
    if len(declared) != len(argument.shape) or not (is_inline or _fits(declared, argument.shape)):
        shape = ", ".join(map(str, declared))
        raise InvalidProgram(
            f"the parameter {parameter.name_hint} has the shape [{shape}], but is given {list(argument.shape)}"
        )
    for extent, size in zip(declared, argument.shape, strict=True):
        if isinstance(extent, ir.Var):
            variables.setdefault(extent.unique_id, size)


def _fits(declared: Sequence[Any], actual: Sequence[int]) -> bool:
    pairs = zip(declared, actual, strict=True)
    return all(extent.value == size for extent, size in pairs if isinstance(extent, ir.ConstInt))


def valid_extents(type: Any) -> Sequence[Any]:
    """Returns the expressions of a type's valid shape."""
    view = type.tile_view if isinstance(type, ir.TileType) else type.tensor_view
    return view.valid_shape if view is not None and view.valid_shape else type.shape  # type: ignore[no-any-return]


def as_typed(name: str, result: Value, type: Any, arithmetic: Arithmetic) -> Value:
    """The front end has its own rule for each op's valid shape. What only that rule calls valid is undefined."""
    pairs = list(zip(valid_extents(type), result.valid, strict=True))
    valid = [extent.value if isinstance(extent, ir.ConstInt) else own for extent, own in pairs]
    if not _fits(type.shape, result.shape) or any(size < own for size, own in zip(valid, result.valid, strict=True)):
        raise NoMeaning(f"the valid shape of a result of {name} is not modelled")
    return result if tuple(valid) == result.valid else replace(result, data=arithmetic.take(result, valid))
