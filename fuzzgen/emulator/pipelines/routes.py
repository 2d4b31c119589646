"""Which pipe runs each instruction.

It follows pto-isa's common/event.hpp and the instructions' own headers. It does not follow the assembler's table,
because a mistake in that table is a missing flag.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Pipe = str
PIPES: tuple[Pipe, ...] = ("S", "MTE2", "MTE1", "M", "V", "FIX", "MTE3")
"""In the order in which data flows through them."""
SCALAR: Pipe = "S"
"""It also issues the instructions of all the other pipes, in the order of the program."""
ALL: Pipe = "ALL"


class Route(NamedTuple):
    pipe: Pipe
    before: Sequence[tuple[Pipe, Pipe]] = ()
    """The flags that the instruction itself sets and waits for before its work."""
    after: Sequence[tuple[Pipe, Pipe]] = ()
    scalar_part: Literal["first read", "last write", None] = None
    """The access that the scalar pipe makes for it."""


def _to_scalar(*pipes: Pipe) -> list[tuple[Pipe, Pipe]]:
    return [(pipe, SCALAR) for pipe in pipes]


def _from_scalar(*pipes: Pipe) -> list[tuple[Pipe, Pipe]]:
    return [(SCALAR, pipe) for pipe in pipes]


_SCALAR_FORMS = {"tci", "tsetval", "tgetval", "load_scalar", "store_scalar"}
# By the memories of the source and the destination.
_COPIES: dict[tuple[str, str], Pipe] = {
    ("vec", "vec"): "V",
    ("vec", "mat"): "MTE3",
    ("acc", "mat"): "FIX",
    ("acc", "vec"): "FIX",
}
# a2a3/MGather.hpp:215 and MScatter.hpp:320
_ELEMENT_BY_ELEMENT = Route(SCALAR, _to_scalar("V", "MTE2", "MTE3"), _from_scalar("V", "MTE2", "MTE3"))
# a2a3/MGather.hpp:110
_ROW_BY_ROW = Route(
    "MTE2", _to_scalar("V", "MTE3"), [("MTE2", "V"), ("MTE2", "MTE3"), *_from_scalar("MTE2", "V", "MTE3")], "first read"
)
_ON_A2A3 = {
    "mscatter": _ELEMENT_BY_ELEMENT,
    # a2a3/TScatter.hpp:31 and 56
    "tscatter/index": Route(SCALAR, _to_scalar("V"), _from_scalar("V")),
    # a2a3/TGather.hpp:201 and 262
    "tgather/compare": Route("V", [*_to_scalar("V"), *_from_scalar("V")], _to_scalar("V"), "last write"),
}


def route_of(form: str, arch: str, memories: Sequence[str], attributes: Mapping[str, str]) -> Route:
    """`memories` are those of the instruction's tiles, with the destination last."""
    if arch == "a2a3" and form in _ON_A2A3:
        return _ON_A2A3[form]
    if arch == "a2a3" and form == "mgather/vec":
        return _ROW_BY_ROW if attributes.get("coalesce", "row") == "row" else _ELEMENT_BY_ELEMENT
    if form == "mgather/mat":
        return Route("MTE2", after=_from_scalar("MTE2"), scalar_part="first read")
    return Route(_pipe_of(form, memories))


def _pipe_of(form: str, memories: Sequence[str]) -> Pipe:
    if form in _SCALAR_FORMS:
        return SCALAR
    if form.startswith(("tmatmul", "tgemv")):
        return "M"
    if form == "tload":
        return "MTE2"
    if form == "tstore":
        return "FIX" if memories[0] == "acc" else "MTE3"
    if form in ("tmov", "textract", "tinsert"):
        return _COPIES.get((memories[0], memories[-1]), "MTE1")
    # What fills a tile in Mat is the pipe that loads into it.
    return "MTE2" if memories[-1] == "mat" else "V"
