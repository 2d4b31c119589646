"""`scf.for`, `scf.if` and `scf.while`, lowered to jumps. Only scalars pass through their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fuzzgen.emulator import machine
from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Place
from fuzzgen.emulator.machine import Core, Loop
from fuzzgen.emulator.pto.builder import TYPED_NAME, Builder, Kernel, form, names_in, read, types_in
from fuzzgen.emulator.rules import Use, check

_ORDERS = ("slt", "sle", "sgt", "sge")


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
    effects: int = 0
    """How many instructions the kernel had when it began."""
    formulas: int = 0
    """How much scalar arithmetic the kernel had then."""
    decided_by: list[int] = field(default_factory=list)
    """The slots of a branch's condition, or of a loop's bounds."""
    inner: list["_Region"] = field(default_factory=list)
    """The loops and branches in it, at any depth, that do some work."""


def _open(builder: Builder, part: str, types: str) -> _Region:
    result_types = types_in(types)
    if len(result_types) != len(builder.results):
        raise Malformed(f"{len(builder.results)} results but {len(result_types)} types")
    slots = [builder.new_slot() for _ in result_types]
    region = _Region(builder.place, builder.results, result_types, slots, part)
    region.effects, region.formulas = len(builder.kernel.operations), len(builder.kernel.formulas)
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
    slots = region.decided_by = [builder.use(condition, "i1")]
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
    region.decided_by = bounds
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


def _does_work(kernel: Kernel, region: _Region) -> bool:
    """The assembler drops any other, or turns it into a select."""
    computes_results = bool(region.slots) and len(kernel.formulas) > region.formulas
    return len(kernel.operations) > region.effects or computes_results


def _settled(kernel: Kernel, loop: _Region, unchanged: set[int]) -> set[int]:
    """Returns the slots whose values the assembler knows in the body of a while. Its own condition holds there."""
    settled = unchanged | {slot for slot, value in enumerate(kernel.initial) if value is not None}
    relation, _, limit = kernel.formulas.get(loop.decided_by[0], ("", 0, 0))
    for slot, (name, *operands) in kernel.formulas.items():
        repeats_the_condition = name in _ORDERS and relation in _ORDERS and limit in operands
        if repeats_the_condition or settled.issuperset(operands):
            settled.add(slot)
    return settled


def _is_folded(kernel: Kernel, region: _Region, settled: set[int]) -> bool:
    """Says whether the assembler sees that a branch always goes one way, or that a loop does not repeat."""
    if region.index is None:
        return settled.issuperset(region.decided_by)
    start, stop, step = (kernel.initial[slot] for slot in region.decided_by)
    return None not in (start, stop, step) and start + step >= stop


def _check_while(builder: Builder, region: _Region, yielded: Sequence[str]) -> None:
    kernel = builder.kernel
    if len(kernel.operations) == region.effects:
        return
    unchanged = {slot for slot, name in zip(region.passed, yielded, strict=False) if builder.find(name).slot == slot}
    settled = _settled(kernel, region, unchanged)
    if len(builder.regions) > 1:
        builder.whiles["is_nested"] = ""
    if not all(_is_folded(kernel, inner, settled) for inner in region.inner):
        builder.whiles["has_blocks"] = ""
    check(Use(kernel.arch, "while", attributes=builder.whiles))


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
    if part != "do" and _does_work(builder.kernel, region):
        for outer in builder.regions:
            outer.inner.append(region)
    for name, type, slot in zip(region.results, region.types, region.passed or region.slots, strict=True):
        builder.define(name, type, slot)
