"""The table of instructions, by name and by the kinds of their operands."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

Execute = Callable[..., None]
"""Takes the core, the `ins` operands and the `outs` operands, then each attribute as a keyword."""
_Defined = TypeVar("_Defined", bound=Execute)


class Instruction(NamedTuple):
    form: str
    """Its name without `pto.`. An instruction with several forms has one of them after a slash: `tgather/mask`."""
    roles: str
    """A letter for each operand, `ins` and then `outs`."""
    execute: Execute


INSTRUCTIONS: dict[tuple[str, str], Instruction] = {}
"""By operation, and by signature with only the letters that the types in a line can tell apart."""
_AS_TYPED = str.maketrans("XWi", "TTs")


def instruction(form: str, *signatures: str) -> Callable[[_Defined], _Defined]:
    """Defines an instruction. A signature such as `Ts>T` has a letter for each operand, with `>` before `outs`.

    T is a tile of data, X a tile of indices or a mask, and W a scratch tile. P is a part of a tensor,
    s a scalar, i an integer that decides an address, and v a short vector of scalars.
    """

    def define(execute: _Defined) -> _Defined:
        for signature in signatures:
            key = (f"pto.{form.partition('/')[0]}", signature.translate(_AS_TYPED))
            INSTRUCTIONS[key] = Instruction(form, signature.replace(">", ""), execute)
        return execute

    return define
