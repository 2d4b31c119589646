"""The table of rules, and an operation as a rule sees it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.machine import ARCHITECTURES
from fuzzgen.emulator.numeric import DTYPES, DType, Number, name_of
from fuzzgen.emulator.tiles import TileType


class Part(NamedTuple):
    """A part of a tensor."""

    dtype: DType
    shape: tuple[int | None, ...]
    """None where the extent is only known at run time."""
    layout: str


class Scalar(NamedTuple):
    type: str
    constant: Number | None

    @property
    def dtype(self) -> DType:
        return DTYPES[self.type]


@dataclass(slots=True)
class Use:
    """One operation in a kernel's text. Each list has its operands in order, `ins` and then `outs`."""

    arch: str
    form: str
    tiles: Sequence[TileType] = ()
    """The tiles that hold data."""
    indices: Sequence[TileType] = ()
    """The tiles that hold indices or a mask."""
    scratch: Sequence[TileType] = ()
    parts: Sequence[Part] = ()
    scalars: Sequence[Scalar] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    subviews_resolved: bool = False
    """A subview has its parent's physical shape here, as it has late in the assembler."""

    @property
    def src(self) -> TileType:
        return self.tiles[0]

    @property
    def dst(self) -> TileType:
        return self.tiles[-1]

    @property
    def all_tiles(self) -> list[TileType]:
        return [*self.tiles, *self.indices, *self.scratch]


@dataclass(frozen=True, eq=False)
class Rule:
    source: str
    requirement: str
    holds: Callable[[Use], bool]
    kind: FaultKind
    is_late: bool
    """No program can keep it without giving up a whole feature, so its fault waits until the values are checked."""

    @property
    def is_in_header(self) -> bool:
        return ".cpp" not in self.source

    @property
    def cites_a_header(self) -> bool:
        return "hpp" in self.source or "header" in self.source


class LateFault(Fault):
    """The kernel breaks a late rule."""

    is_in_header = False


RULES: dict[tuple[str, str], list[Rule]] = defaultdict(list)
"""By architecture and form of operation."""


_COUNTS: ContextVar[Callable[[Rule], bool]] = ContextVar("counts", default=lambda rule: True)


@contextmanager
def only_rules(counts: Callable[[Rule], bool]) -> Iterator[None]:
    """Of the rules that are checked, it leaves only those for which `counts` is true."""
    counted = _COUNTS.get()
    token = _COUNTS.set(lambda rule: counted(rule) and counts(rule))
    try:
        yield
    finally:
        _COUNTS.reset(token)


def rule(
    forms: str,
    source: str,
    requirement: str,
    holds: Callable[[Use], bool],
    *,
    arch: str = "",
    kind: FaultKind = FaultKind.ASSEMBLER_RULE,
    is_late: bool = False,
) -> None:
    """Defines a rule for each of `forms`, on `arch` or on all. It may rely on the rules defined before it."""
    defined = Rule(source, requirement, holds, kind, is_late)
    for architecture in (arch,) if arch else ARCHITECTURES:
        for form in forms.split():
            RULES[architecture, form].append(defined)


def family(prefix: str, names: str) -> str:
    """`family("trow", "max min")` gives `"trowmax trowmin"`."""
    return " ".join(prefix + name for name in names.split())


def agree(*extents: int | None) -> bool:
    """Says whether the extents that the text fixes are equal."""
    return len(set(extents) - {None}) <= 1


def one_valid_shape(*tiles: TileType) -> bool:
    return agree(*[tile.valid[0] for tile in tiles]) and agree(*[tile.valid[1] for tile in tiles])


def one_shape(*tiles: TileType) -> bool:
    return all(tile.shape == tiles[0].shape for tile in tiles)


def check(use: Use, resolved: Use | None = None) -> None:
    """`resolved` is given if it differs. The assembler verifies both, and the headers see only that one."""
    for rule in filter(_COUNTS.get(), RULES.get((use.arch, use.form), ())):
        if not (resolved and rule.is_in_header) and not rule.holds(use):
            raise _fault(rule, use)
        if resolved and not rule.holds(resolved):
            raise _fault(rule, resolved)


def _fault(rule: Rule, use: Use) -> Fault:
    operands = [
        f"{tile.rows}x{tile.cols} {name_of(tile.dtype)} {tile.format} in {tile.space}" for tile in use.all_tiles
    ]
    operands += [f"{name_of(part.dtype)} {part.layout.upper()} tensor" for part in use.parts]
    facts = [f"{use.arch}, {rule.source}", ", ".join(operands)]
    if use.subviews_resolved:
        facts.append("a subview counts with its parent's shape")
    detail = f"{rule.requirement} ({'; '.join(filter(None, facts))})"
    if not rule.is_late:
        return Fault(rule.kind, detail)
    fault = LateFault(rule.kind, detail)
    fault.is_in_header = rule.is_in_header
    return fault
