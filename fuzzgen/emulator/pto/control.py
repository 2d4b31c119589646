"""`scf.for`, `scf.if` and `scf.while`, lowered to jumps. Only scalars pass through their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fuzzgen.emulator import machine
from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Place
from fuzzgen.emulator.machine import Core, Loop
from fuzzgen.emulator.pto.builder import TYPED_NAME, Builder, form, names_in, read, types_in
from fuzzgen.emulator.rules import Use, check


@dataclass
class _Region:
    """An operation whose closing brace has not been read yet."""

    place: Place
    results: Sequence[str]
    types: list[str]
    slots: list[int]
    """Where `scf.yield` puts its operands, and where the results are found."""
    part: str
    start: int = 0
    exit: int = 0
    """Where to jump when the current condition is false. It is set once that step is known."""
    end: int = 0
    ended: bool = False
    """The current part has had its `scf.yield` or `scf.condition`."""
    repeat: Callable[[Core], int] | None = None
    index: tuple[str, int] | None = None
    """The name and the slot of a loop's index."""
    passed: list[int] = field(default_factory=list)
    last_merge: int | None = None
    """The number of the step after its last `scf.if` with results."""


def _open(builder: Builder, part: str, types: str) -> _Region:
    result_types = types_in(types)
    if len(result_types) != len(builder.results):
        raise Malformed(f"{len(builder.results)} results but {len(result_types)} types")
    slots = [builder.new_slot() for _ in result_types]
    region = _Region(builder.place, builder.results, result_types, slots, part)
    builder.results = ()
    builder.regions.append(region)
    builder.open_scope()
    return region


def _copy(builder: Builder, sources: list[int], targets: list[int]) -> None:
    def step(core: Core) -> None:
        values = core.values
        for target, value in zip(targets, [values[source] for source in sources], strict=True):
            values[target] = value

    if targets:
        builder.emit(step)


def _carry(builder: Builder, region: _Region, pairs: str) -> None:
    """Starts the carried values from `%carried = %initial, ...`."""
    names = names_in(pairs)
    if len(names) != 2 * len(region.slots):
        raise Malformed(f"each of its {len(region.slots)} results needs one name and one initial value")
    _copy(builder, builder.use_all(names[1::2], region.types), region.slots)
    for name, type, slot in zip(names[::2], region.types, region.slots, strict=True):
        builder.define(name, type, slot)


def _leave_unless(builder: Builder, region: _Region, condition: str) -> None:
    slots = [builder.use(condition, "i1")]
    builder.emit(lambda core: None if core.known(slots)[0] else region.exit)


def _current(builder: Builder, *parts: str) -> _Region:
    if not builder.regions or builder.regions[-1].part not in parts:
        raise Malformed(f"this line belongs in the {' or '.join(parts)} part of an operation")
    region: _Region = builder.regions[-1]
    return region


def _source_name(name: str) -> str:
    """`%i__idx_v0` is the compiler's name for `i`."""
    return name.removeprefix("%").partition("__")[0]


@form("scf.for", r"NAME = NAME to NAME step NAME (?:iter_args\(([^()]*)\) -> \(([^()]*)\) )?\{")
def _for(builder: Builder, name: str, start: str, stop: str, step: str, pairs: str, types: str) -> None:
    bounds = builder.indices(f"{start} {stop} {step}")
    region = _open(builder, "for", types)
    _carry(builder, region, pairs)
    counter = builder.define(name, "index")

    def enter(core: Core) -> int | None:
        first, last, stride = core.known(bounds)
        if first >= last:
            return region.exit
        if stride <= 0:
            raise Fault(FaultKind.ENDLESS_LOOP, f"it counts from {first} to {last} in steps of {stride}")
        core.values[counter] = first
        return None

    def repeat(core: Core) -> int:
        core.machine.count_iteration()
        values = core.values
        values[counter] += values[bounds[2]]
        return region.start if values[counter] < values[bounds[1]] else region.exit

    builder.emit(enter)
    region.start, region.repeat, region.index = builder.position, repeat, (_source_name(name), counter)


@form("scf.if", r"NAME (?:-> \(([^()]*)\) )?\{")
def _if(builder: Builder, condition: str, types: str) -> None:
    _leave_unless(builder, _open(builder, "then", types), condition)


@form("scf.while", r"(?:\(([^()]*)\) )?: \(([^()]*)\) -> \(\2\) \{")
def _while(builder: Builder, pairs: str, types: str) -> None:
    region = _open(builder, "condition", types)
    _carry(builder, region, pairs)
    region.passed = [builder.new_slot() for _ in region.slots]
    iteration, last_state = builder.new_slot(), builder.new_slot()

    def enter(core: Core) -> None:
        core.values[iteration], core.values[last_state] = 0, None

    def repeat(core: Core) -> int:
        core.machine.count_iteration()
        # Only the carried values and scalars from memory can change the condition.
        state = [core.scalar_reads, *[core.values[slot] for slot in region.slots]]
        if state == core.values[last_state]:
            raise Fault(FaultKind.ENDLESS_LOOP, "nothing that its condition depends on changes")
        if core.values[iteration] >= machine.WHILE_LIMIT:
            raise Fault(FaultKind.ENDLESS_LOOP, f"it has not ended after {machine.WHILE_LIMIT} iterations")
        core.values[iteration] += 1
        core.values[last_state] = state
        return region.start

    builder.emit(enter)
    region.start, region.repeat, region.index = builder.position, repeat, ("iteration", iteration)


def _hand_over(builder: Builder, region: _Region, names: str, types: str, targets: list[int]) -> None:
    if types_in(types) != region.types:
        raise Fault(FaultKind.TYPE, f"it passes ({types}) where ({', '.join(region.types)}) is expected")
    _copy(builder, builder.use_all(names_in(names), region.types), targets)
    region.ended = True


@form("scf.condition", r"\(NAME\)(?: ([^:]*) : (.*))?")
def _condition(builder: Builder, condition: str, names: str, types: str) -> None:
    region = _current(builder, "condition")
    _hand_over(builder, region, names, types, region.passed)
    _leave_unless(builder, region, condition)


@form("^bb0", r"\(([^()]*)\):")
def _block_arguments(builder: Builder, text: str) -> None:
    region = _current(builder, "do")
    arguments = [read(TYPED_NAME, argument) for argument in text.split(", ")]
    if [type for _, type in arguments] != region.types:
        raise Fault(FaultKind.TYPE, f"its arguments are not ({', '.join(region.types)})")
    for (name, type), slot in zip(arguments, region.passed, strict=True):
        builder.define(name, type, slot)


def _check_while(builder: Builder, region: _Region, yielded: Sequence[str]) -> None:
    slots = [builder.find(name).slot for name in yielded]
    holds = {
        "nested": len(builder.regions) > 1,
        "ends_in_a_merge": region.last_merge == builder.position,
        "yields_a_fixed_value": any(
            slot in region.passed or builder.kernel.initial[slot] is not None for slot in slots
        ),
    }
    check(Use(builder.kernel.arch, "while", attributes={name: "" for name in holds if holds[name]}))


@form("scf.yield", r"(?:([^:]*) : (.*))?")
def _yield(builder: Builder, names: str, types: str) -> None:
    region = _current(builder, "for", "then", "else", "do")
    if region.part == "do":
        _check_while(builder, region, names_in(names))
    _hand_over(builder, region, names, types, region.slots)


def _end_part(builder: Builder, region: _Region, following: str) -> None:
    if not region.ended and (region.slots or region.part == "condition"):
        raise Malformed(f"the {region.part} part ends without passing on its values")
    builder.close_scope()
    region.part, region.ended = following, False


def close_brace(builder: Builder, text: str) -> None:
    """Reads `}`, `} else {` or `} do {`."""
    if text == "} else {":
        region = _current(builder, "then")
        _end_part(builder, region, "else")
        builder.emit(lambda core: region.end)
        region.exit = builder.position
        builder.open_scope()
    elif text == "} do {":
        _end_part(builder, _current(builder, "condition"), "do")
        builder.open_scope()
    elif text == "}":
        _close(builder, _current(builder, "for", "then", "else", "do"))
    else:
        raise Malformed("expected `}`, `} else {` or `} do {`")


def _close(builder: Builder, region: _Region) -> None:
    part = region.part
    if part == "then" and region.slots:
        raise Malformed("an `scf.if` with results needs an `else`")
    _end_part(builder, region, "")
    builder.regions.pop()
    builder.place = region.place
    if region.repeat is not None:
        builder.emit(region.repeat)
    region.end = builder.position
    if region.index is not None:
        # A loop is closed after those inside it, and messages name the outermost index first.
        builder.kernel.loops.insert(0, Loop(*region.index, range(region.start, region.end)))
    if part != "else":
        region.exit = region.end
    elif region.slots and builder.regions:
        builder.regions[-1].last_merge = region.end
    for name, type, slot in zip(region.results, region.types, region.passed or region.slots, strict=True):
        builder.define(name, type, slot)
