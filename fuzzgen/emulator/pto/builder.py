"""A kernel under construction: its names in scope, its steps, and the table of line forms that add to it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Place, Unsupported
from fuzzgen.emulator.machine import Core, Loop, Step
from fuzzgen.emulator.rules import Part, Scalar
from fuzzgen.emulator.tiles import TileType, tile_type

NAME = r"%[\w$.\-]+"
TYPE = r"(?:!pto\.\w+|vector)<[^<>]*>|[\w!.]+"
names_in = re.compile(NAME).findall
types_in = re.compile(TYPE).findall
_ATTRIBUTE = re.compile(r"([\w.]+) = (?:#[\w.]+<(?:\w+ )?(\w+)>|([\w\-]+)(?: : i\d+)?)")


def attributes_in(text: str, known: Collection[str] | None = None) -> dict[str, str]:
    """`{rmode = #pto<round_mode RINT>}` gives `{"rmode": "RINT"}`. One that is not `known` is unsupported."""
    attributes = {}
    for entry in filter(None, text.strip("{} ").split(", ")):
        match = _ATTRIBUTE.fullmatch(entry)
        if match is None or (known is not None and match[1] not in known):
            raise Unsupported(f"the attribute {entry.partition(' ')[0][:80]}")
        attributes[match[1]] = match[2] or match[3]
    return attributes


class Value(NamedTuple):
    slot: int
    type: str


class Extent(NamedTuple):
    """A dimension of a tensor parameter, as a `make_tensor_view` states it."""

    pointer: int
    axis: int
    slot: int


class User(NamedTuple):
    """The line that last used a value, and the number of its step."""

    operation: str
    position: int


class Operation(NamedTuple):
    """What a step is to the pipes of its core."""

    form: str
    slots: Sequence[int]
    """Those of its tiles of data with the destination last, or that of a flag's event."""
    memories: Sequence[str]
    attributes: Mapping[str, str]


@dataclass
class Kernel:
    name: str
    arch: str
    is_cube: bool
    parameters: list[tuple[str, Value]] = field(default_factory=list)
    initial: list[Any] = field(default_factory=list)
    """What each slot holds at the start: constants, and None elsewhere."""
    steps: list[Step] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    first_lane_only: bool = False
    """The second vector core skips it."""
    loops: list[Loop] = field(default_factory=list)
    used: set[int] = field(default_factory=set)
    lowered_subviews: set[int] = field(default_factory=set)
    """The assembler gives a subview its own address but its parent's shape, so it seems to reach past the parent."""
    extents: list[Extent] = field(default_factory=list)
    formulas: dict[int, tuple[str, int, int]] = field(default_factory=dict)
    """The operation and operands behind each slot that binary arithmetic or a comparison fills."""
    as_compiled: "Kernel | None" = None
    """If it is the assembler's IR, the kernel that the assembler was given."""
    operations: dict[int, Operation] = field(default_factory=dict)
    """By the number of their step."""
    followed_steps: list[Step] = field(default_factory=list)
    """The steps as a core runs them that follows its pipes. The first such core fills it."""

    @property
    def has_flags(self) -> bool:
        return self.as_compiled is not None


class Builder:
    def __init__(self, kernel: Kernel, place: Place) -> None:
        self.kernel = kernel
        self.place = place
        self.results: Sequence[str] = ()
        """The names left of `=` on the current line."""
        self.regions: list[Any] = []
        self.parts: dict[int, Part] = {}
        """What the text says of the view or partition in each slot."""
        self.resolved: dict[int, TileType] = {}
        """The type that the assembler gives to the subview in each slot, where that is not its own."""
        self.allocated: set[int] = set()
        """The slots of the tiles that are no subview and come from no queue."""
        self.unplaced: dict[int, TileType] = {}
        """Those of them that the assembler's planner must find an address for."""
        self.unaddressed: dict[int, Place | None] = {}
        """The tiles whose address the assembler cannot trace, each with its line if it is a subview."""
        self.pipes: dict[int, dict[str, str]] = {}
        """What the line that initialises each pipe says, by its id."""
        self.whiles: dict[str, str] = {}
        """What holds for any `scf.while` so far, as the rules see it."""
        self.last_user: dict[int, User] = {}
        self._visible: dict[str, Value] = {}
        self._scopes: list[list[str]] = [[]]

    def open_scope(self) -> None:
        self._scopes.append([])

    def close_scope(self) -> None:
        for name in self._scopes.pop():
            del self._visible[name]

    def new_slot(self, initial: Any = None) -> int:
        self.kernel.initial.append(initial)
        return len(self.kernel.initial) - 1

    def define(self, name: str, type: str, slot: int | None = None) -> int:
        if name in self._visible:
            raise Fault(FaultKind.SCOPE, f"{name} is defined twice")
        slot = self.new_slot() if slot is None else slot
        self._visible[name] = Value(slot, type)
        self._scopes[-1].append(name)
        return slot

    def result(self, type: str, slot: int | None = None) -> int:
        if len(self.results) != 1:
            raise Malformed(f"it has one result, not {len(self.results)}")
        name, self.results = self.results[0], ()
        return self.define(name, type, slot)

    def find(self, name: str) -> Value:
        if name not in self._visible:
            raise Fault(FaultKind.SCOPE, f"{name} is not defined here")
        return self._visible[name]

    def use(self, name: str, type: str) -> int:
        value = self.find(name)
        if value.type != type:
            raise Fault(FaultKind.TYPE, f"{name} is defined as {value.type} but used as {type}")
        self.kernel.used.add(value.slot)
        if "loc=scaling" in type:
            self.last_user[value.slot] = User(self.place.instruction, self.position)
        return value.slot

    def use_all(self, names: Sequence[str], types: Sequence[str]) -> list[int]:
        if len(names) != len(types):
            raise Malformed(f"{len(names)} operands but {len(types)} types")
        return [self.use(name, type) for name, type in zip(names, types, strict=True)]

    def indices(self, text: str) -> list[int]:
        return [self.use(name, "index") for name in names_in(text)]

    def scalars(self, slots: Sequence[int]) -> list[Scalar]:
        """Returns indices or addresses, as the rules see them."""
        return [Scalar("index", self.kernel.initial[slot]) for slot in slots]

    def tile_type(self, text: str) -> TileType:
        return tile_type(text, self.kernel.arch)

    def part(self, slot: int) -> Part:
        if slot not in self.parts:
            raise Unsupported("a view of a tensor that passes through a loop or a branch")
        return self.parts[slot]

    def emit_before(self, position: int, step: Step) -> None:
        """Runs `step` as part of an earlier one, so that no jump moves."""
        following = self.kernel.steps[position]

        def both(core: Core) -> int | None:
            step(core)
            return following(core)

        self.kernel.steps[position] = both

    def emit(self, step: Step) -> None:
        self.kernel.steps.append(step)
        self.kernel.places.append(self.place)

    def emit_on_pipes(
        self, step: Step, form: str, slots: Sequence[int] = (), memories: Sequence[str] = (), **attributes: str
    ) -> None:
        """Add a step that gives work to a pipe, or that orders pipes or cores."""
        self.kernel.operations[self.position] = Operation(form, slots, memories, attributes)
        self.emit(step)

    @property
    def position(self) -> int:
        """Returns the number of the next step."""
        return len(self.kernel.steps)


Form = Callable[..., None]
"""Takes the builder and the groups of its pattern."""
FORMS: dict[str, tuple[re.Pattern[str], Form]] = {}


def pattern(text: str) -> re.Pattern[str]:
    """Returns a regular expression in which NAME and TYPE capture one each.

    Call it at import: a process that is forked for one run would spend longer here than on the run.
    """
    return re.compile(text.replace("NAME", f"({NAME})").replace("TYPE", f"({TYPE})"))


def form(operations: str, operands: str) -> Callable[[Form], Form]:
    """Define what each of `operations` does, and the pattern of the text after it."""

    def define(function: Form) -> Form:
        FORMS.update(dict.fromkeys(operations.split(), (pattern(operands), function)))
        return function

    return define


def read(expected: re.Pattern[str], text: str) -> tuple[str, ...]:
    match = expected.fullmatch(text)
    if match is None:
        raise Malformed("its operands are not in the form that this operation takes")
    return match.groups("")


TYPED_NAME = pattern("NAME ?: TYPE")
