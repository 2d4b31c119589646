"""The parameters of a compiler's function, as the tables of names hold them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    names: tuple[str, ...]
    """Also those that take only a keyword."""
    required: frozenset[str]
    takes_more: bool
    takes_any_keyword: bool

    def takes(self, keyword: str) -> bool:
        return self.takes_any_keyword or keyword in self.names

    def renamed(self, names: Mapping[str, str]) -> "Signature":
        positional, every, required = (
            tuple(names.get(name, name) for name in each) for each in (self.positional, self.names, self.required)
        )
        return Signature(positional, every, frozenset(required), self.takes_more, self.takes_any_keyword)


@cache
def signature_in(entry: str) -> Signature | None:
    """An entry such as `(x, shape, mode=, *, tmp=)` has one. `=` marks a parameter that has a default."""
    if not entry.startswith("("):
        return None
    parts = [part for part in entry[1 : entry.index(")")].split(", ") if part]
    star = next((at for at, part in enumerate(parts) if part.startswith("*")), len(parts))
    named = [part for part in parts if not part.startswith("*")]
    return Signature(
        positional=tuple(part.rstrip("=") for part in parts[:star]),
        names=tuple(part.rstrip("=") for part in named),
        required=frozenset(part for part in named if not part.endswith("=")),
        takes_more="*args" in parts,
        takes_any_keyword="**" in parts,
    )
