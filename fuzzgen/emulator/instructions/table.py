"""The table of instructions, by name and by the kinds of their operands."""

from collections.abc import Callable
from typing import TypeVar

Instruction = Callable[..., None]
"""Takes the core, the `ins` operands and the `outs` operands, then each attribute as a keyword."""
_Defined = TypeVar("_Defined", bound=Instruction)

INSTRUCTIONS: dict[tuple[str, str], Instruction] = {}


def instruction(name: str, *signatures: str) -> Callable[[_Defined], _Defined]:
    """Define `pto.NAME`. A signature such as `Ts>T` has a letter for each operand, with `>` before `outs`.

    T is a tile, P a part of a tensor, s a scalar, and i an integer that decides an address.
    """

    def define(function: _Defined) -> _Defined:
        for signature in signatures:
            INSTRUCTIONS[f"pto.{name}", signature] = function
        return function

    return define
