"""The cases that the user named with `--only` and `--exclude`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fuzzgen.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Cases:
    """Only `*` is special in a pattern, because the names of tests are full of brackets."""

    only: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def left_out(self, old_names: Collection[str], new_names: Collection[str]) -> set[str]:
        """Raises for a pattern of `only` that no old case fits, because that case would go unchecked."""
        named: set[str] = set()
        names = {*old_names, *new_names}
        for pattern in self.only:
            fitting = _fitting(pattern, names)
            if fitting.isdisjoint(old_names):
                raise InputError(f"--only {pattern}: no old case has such a name.{did_you_mean(pattern, old_names)}")
            named |= fitting
        unnamed = names - named if self.only else set()
        return unnamed.union(*(_fitting(pattern, names) for pattern in self.exclude))


def _fitting(pattern: str, names: Collection[str]) -> set[str]:
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)
    return set(filter(expression.fullmatch, names))
