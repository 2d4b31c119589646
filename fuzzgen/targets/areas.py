"""What a target says about one changed file of its compiler: which cases run that code."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fuzzgen.ir.limits import Row

_NOT_CODE = re.compile(
    r"(^|/)(docs?|tests?|examples|scripts|\.[^/]+)(/|$)|\.(md|rst|pyi|png|svg|ya?ml)$|fuzzgen\.toml$"
)


@dataclass(frozen=True)
class Edit:
    """Changed lines that follow each other."""

    heading: str
    """It is the first line of the definition in which they stand."""
    text: str


@dataclass(frozen=True)
class ChangedFile:
    path: str
    """It starts at the top of the repository."""
    edits: tuple[Edit, ...] = ()
    """There are none if only the path is known."""
    lines: frozenset[int] = frozenset()
    """These are the new lines, and the line after each removal."""

    @property
    def is_code(self) -> bool:
        return not _NOT_CODE.search(self.path)

    @property
    def is_a_test(self) -> bool:
        return self.path.startswith("tests/")


@dataclass(frozen=True)
class Area:
    """A case reaches it if one of the passes changes the case, or if the case has one of the ops or features.

    So no case reaches an area that has none of them, such as the code for a device.
    """

    passes: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    only_with: tuple[str, ...] = ()
    """If there are any, the case must also have one of these features."""
    is_shared: bool = False
    """Every case runs some of this file, so nothing tells which of them run the changed lines."""
    hints: tuple[str, ...] = ()
    """These features and ops make it more likely that a case runs the changed lines."""
    needs_full_checks: bool = False

    def is_reached_by(self, features: Collection[str], ops: Collection[str], passes: Mapping[str, bool]) -> bool:
        if self.only_with and not any(each in features for each in self.only_with):
            return False
        return (
            any(passes.get(each) for each in self.passes)
            or any(each in ops for each in self.ops)
            or any(each in features for each in self.features)
        )


def shared_area(_file: ChangedFile, _passes: Sequence[str], _rows: Mapping[str, Row]) -> Area:
    """It is the answer of a target that has no map of its compiler's source."""
    return Area(is_shared=True)
