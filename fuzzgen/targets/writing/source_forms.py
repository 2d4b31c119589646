"""The record of what the rewrites need to know about a target's source."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class SourceForms:
    function_mark: str
    """This pattern is found in the decorators of a function that the compiler reads, or in its text if it has none."""
    inline_decorators: tuple[str, str] | None
    """They are for an inline method and an inline function. None means that a helper is a plain Python function."""
    accesses: Mapping[str, tuple[int, int]]
    """For each function that reads or writes a window, these are the positions of the tensor and of the offsets."""
    temporaries: tuple[str, ...]
    """These are names like those that the compiler makes up. `{name}` stands for a name of the program."""
    tile_type: str
    tensor_type: str
    """These two are the annotations of a value in a kernel on tiles and on tensors, with `{shape}` and `{dtype}`."""
    annotation: str
    """This is how people annotate a tile, which may leave out where it lies."""
    keywords: Mapping[str, tuple[str, ...]]
    """These are the parameters of each function that may be called with keywords."""
    views: tuple[str, ...]
    """These are functions of (value, shape, offsets) that a subscript can stand for."""
    operators: Mapping[str, str]
    """These are the functions that an operator can stand for."""
