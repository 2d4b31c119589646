"""Follows the values of a generated case through the rewrites of its text."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Lineage:
    types: Mapping[str, str] = field(default_factory=dict)
    """These are the annotations that fit the plain vector tiles, by the names that they have now."""
    names: Mapping[str, str] = field(default_factory=dict)
    """These are the names that renamed values have now, by those that they had at first."""
    aliased: frozenset[str] = frozenset()
    """The compiler now sees these values, by their first names, through an alias."""

    def is_taken(self, name: str) -> bool:
        return name in self.types or name in self.names.values()

    def renamed(self, new_names: Mapping[str, str]) -> Lineage:
        """A name for values of several types gets an empty annotation."""
        types = dict(self.types)
        for old, new in new_names.items():
            if old in self.types and types.setdefault(new, self.types[old]) != self.types[old]:
                types[new] = ""
        names = {**new_names, **{first: new_names.get(now, now) for first, now in self.names.items()}}
        return replace(self, types=types, names=names)

    def with_aliases(self, names: Collection[str]) -> Lineage:
        renamed = (first for first, now in self.names.items() if now in names)
        return replace(self, aliased=self.aliased.union(names, renamed))
