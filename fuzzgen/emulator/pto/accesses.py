"""Lines that read or write data: `ins(...) outs(...)` instructions, and single elements."""

import inspect
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter

import numpy as np

from fuzzgen.emulator import rules
from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.instructions import INSTRUCTIONS
from fuzzgen.emulator.instructions.indexed import PATTERNS
from fuzzgen.emulator.instructions.operands import Scalar, element, scalar_operand, use_scratch
from fuzzgen.emulator.instructions.table import Execute, Instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Storage, Unwritten, Window
from fuzzgen.emulator.numeric import DTYPES, dtype_named, is_integer, item
from fuzzgen.emulator.pto.builder import Builder, attributes_in, form, names_in, pattern, read, types_in
from fuzzgen.emulator.pto.scalars import VECTOR, fitter
from fuzzgen.emulator.pto.views import LAYOUTS, POINTER
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Tile, TileType, tile_type

_ATTRIBUTES = re.compile(r"\{[^{}]*\}")
_AXIS = re.compile(r', "(\w+)"$')
_NAMES = {name for name, _ in INSTRUCTIONS}
_ARRAY = pattern(r"!pto\.local_array<(\d{1,6})x(\w+)>")
_VALUES: dict[str, Collection[str]] = {
    "layout": LAYOUTS,
    "coalesce": ("row", "elem"),
    "cmpMode": ("eq", "ne", "lt", "le", "gt", "ge"),
    "maskPattern": PATTERNS,
}
"""Of the attributes that rules read. A rule would take a value that it does not know for a wrong one."""


def _kind(type: str) -> str:
    if type.startswith("!pto.tile_buf"):
        return "T"
    if type.startswith("!pto.partition_tensor_view"):
        return "P"
    if type == VECTOR:
        return "v"
    return "s" if type in DTYPES else "?"


@cache
def _keywords(execute: Execute) -> set[str]:
    parameters = inspect.signature(execute).parameters.values()
    return {parameter.name for parameter in parameters if parameter.default is not parameter.empty}


def _check_rules(
    builder: Builder, instruction: Instruction, slots: list[int], types: list[str], attributes: dict[str, str]
) -> None:
    stated: dict[str, list[TileType]] = {"T": [], "X": [], "W": []}
    resolved: dict[str, list[TileType]] = {"T": [], "X": [], "W": []}
    parts, scalars = [], []
    for role, slot, type in zip(instruction.roles, slots, types, strict=True):
        if role in stated:
            tile = builder.tile_type(type)
            stated[role].append(tile)
            resolved[role].append(builder.resolved.get(slot, tile))
        elif role == "P":
            parts.append(builder.part(slot))
        elif role != "v":
            if role == "i" and not is_integer(DTYPES[type]):
                raise Fault(FaultKind.TYPE, "an offset is not an integer")
            scalars.append(rules.Scalar(type, builder.kernel.initial[slot]))
    use = rules.Use(
        builder.kernel.arch, instruction.form, stated["T"], stated["X"], stated["W"], parts, scalars, attributes
    )
    late = None
    if resolved != stated:
        late = replace(use, tiles=resolved["T"], indices=resolved["X"], scratch=resolved["W"], subviews_resolved=True)
    rules.check(use, late)


def _require_known(attributes: dict[str, str], execute: Execute) -> None:
    if unknown := sorted(attributes.keys() - _keywords(execute)):
        raise Unsupported(f"the attribute {unknown[0]}")
    for name, value in attributes.items():
        if value not in _VALUES.get(name, (value,)):
            raise Unsupported(f"the {name} {value[:80]}")


def _spoil_afterwards(builder: Builder, scratch: int) -> None:
    """If the scratch tile lies on a value that is still needed, the result included, its next reader finds that."""

    def step(core: Core) -> None:
        tile: Tile = core.values[scratch]
        use_scratch(core, tile)

    builder.emit(step)


def _emit(builder: Builder, names: list[str], types: list[str], inputs: int, attributes: dict[str, str]) -> None:
    slots = builder.use_all(names, types)
    kinds = "".join([_kind(type) for type in types])
    name, ins, outs = builder.place.instruction, kinds[:inputs], kinds[inputs:]
    if (name, f"{ins}>{outs}") not in INSTRUCTIONS:
        if name not in builder.place.source.words.with_scratch or not ins.endswith("T"):
            raise Unsupported("this form of the instruction")
        last = inputs - 1
        _emit(builder, names[:last] + names[inputs:], types[:last] + types[inputs:], last, attributes)
        _spoil_afterwards(builder, slots[last])
        return
    instruction = INSTRUCTIONS[name, f"{ins}>{outs}"]
    execute = instruction.execute
    if attributes:
        _require_known(attributes, execute)
        execute = partial(execute, **attributes)
    try:
        _check_rules(builder, instruction, slots, types, attributes)
    except Fault:
        for retired in sorted(builder.place.source.words.retired):
            twin = INSTRUCTIONS.get((retired, f"{ins}>{outs}"))
            if twin and twin.execute is instruction.execute:
                _check_rules(builder, twin, slots, types, attributes)
                raise Unsupported(f"operands that suit {retired}, which this compiler does not have") from None
        raise
    address_slots = [slot for slot, role in zip(slots, instruction.roles, strict=True) if role == "i"]
    operands = itemgetter(*slots)

    def step(core: Core) -> None:
        if address_slots:
            core.known(address_slots)
        core.machine.instructions += 1
        execute(core, *operands(core.values))

    data = [number for number, role in enumerate(instruction.roles) if role == "T"]
    memories = [builder.tile_type(types[number]).space for number in data]
    builder.emit_on_pipes(step, instruction.form, [slots[number] for number in data], memories, **attributes)


def _operands(builder: Builder, text: str) -> tuple[list[str], list[str]]:
    operands, _, annotation = text.partition(" : ")
    names = names_in(operands)
    if len(names) != operands.count(",") + 1:
        if not all(each.strip() for each in operands.split(",")):
            raise Fault(FaultKind.ASSEMBLER_RULE, "an operand is empty (MLIR)")
        raise Malformed("an operand is not a name")
    return names, types_in(annotation) or [builder.find(name).type for name in names]


@form(" ".join(_NAMES), r"ins\(([^()]*)\) outs\(([^()]*)\)((?: \{[^{}]*\})?)")
def _instruction(builder: Builder, ins: str, outs: str, trailing: str) -> None:
    attributes = attributes_in(trailing) if trailing else {}
    if inner := _ATTRIBUTES.search(ins):
        attributes |= attributes_in(inner.group())
        ins = ins[: inner.start()].rstrip(", ") + ins[inner.end() :]
        if axis := _AXIS.search(ins):
            attributes["axis"], ins = axis[1], ins[: axis.start()]
    (in_names, in_types), (out_names, out_types) = _operands(builder, ins), _operands(builder, outs)
    _emit(builder, in_names + out_names, in_types + out_types, len(in_names), attributes)


@form('"pto.ttri" "pto.trandom"', r"\(([^()]*)\) (\{[^{}]*\}) : \(([^()]*)\) -> \(\)")
def _generic_instruction(builder: Builder, operands: str, attributes: str, types: str) -> None:
    """MLIR's generic form, in which the result is the last operand."""
    builder.place = builder.place._replace(instruction=builder.place.instruction.strip('"'))
    names = names_in(operands)
    _emit(builder, names, types_in(types), len(names) - 1, attributes_in(attributes))


def _read_scalar(core: Core, window: Window) -> Scalar:
    core.machine.instructions += 1
    core.scalar_reads += 1
    values, marks = core.read(window)
    return item(values) if marks is None else Unwritten(int(marks[0]))


def _write_scalar(core: Core, window: Window, value: Scalar) -> None:
    core.machine.instructions += 1
    core.write(window, *scalar_operand(value, window.dtype))


def _same_element(container: str, scalar: str) -> None:
    if dtype_named(container) != dtype_named(scalar):
        raise Fault(FaultKind.TYPE, f"a scalar of {scalar} for an element of {container}")


@form("pto.tgetval", r"ins\(NAME, NAME : TYPE, index\) outs : TYPE")
def _get_from_tile(builder: Builder, name: str, index: str, type: str, scalar_type: str) -> None:
    if tile_type(type).dtype != dtype_named(scalar_type):
        raise Fault(FaultKind.TYPE, f"a scalar of {scalar_type} from a tile of {tile_type(type).dtype}")
    source, slots, result = builder.use(name, type), builder.indices(index), builder.result(scalar_type)

    def step(core: Core) -> None:
        core.values[result] = _read_scalar(core, element(core.values[source], *core.known(slots)))

    builder.emit_on_pipes(step, "tgetval")


@form("pto.load_scalar", r"NAME\[NAME\] : TYPE -> TYPE")
def _load_scalar(builder: Builder, name: str, index: str, type: str, scalar_type: str) -> None:
    _same_element(read(POINTER, type)[0], scalar_type)
    source, slots, result = builder.use(name, type), builder.indices(index), builder.result(scalar_type)
    fit = fitter(scalar_type)

    def step(core: Core) -> None:
        tensor = core.values[source].element(*core.known(slots))
        value = _read_scalar(core, core.access("reads", tensor))
        core.values[result] = value if isinstance(value, Unwritten) else fit(value)

    builder.emit_on_pipes(step, "load_scalar")


@form("pto.store_scalar", r"NAME, NAME\[NAME\] : TYPE, TYPE")
def _store_scalar(builder: Builder, value: str, name: str, index: str, type: str, scalar_type: str) -> None:
    _same_element(read(POINTER, type)[0], scalar_type)
    source, target, slots = builder.use(value, scalar_type), builder.use(name, type), builder.indices(index)

    def step(core: Core) -> None:
        tensor = core.values[target].element(*core.known(slots))
        _write_scalar(core, core.scalar_store(tensor), core.values[source])

    builder.emit_on_pipes(step, "store_scalar")


@form("pto.declare_local_array", "-> TYPE")
def _declare_array(builder: Builder, type: str) -> None:
    length, element_type = read(_ARRAY, type)
    count, dtype, result = int(length), dtype_named(element_type), builder.result(type)

    def step(core: Core) -> None:
        storage = Storage("a local array", np.zeros(count * dtype.itemsize, np.uint8), written=False)
        core.values[result] = Tensor(storage, 0, dtype, [count], [1])

    builder.emit(step)


@form("pto.local_array_get", r"NAME\[NAME\] : TYPE -> TYPE")
def _get_from_array(builder: Builder, name: str, index: str, type: str, scalar_type: str) -> None:
    _same_element(read(_ARRAY, type)[1], scalar_type)
    source, slots, result = builder.use(name, type), builder.indices(index), builder.result(scalar_type)

    def step(core: Core) -> None:
        core.values[result] = _read_scalar(core, core.values[source].element(*core.known(slots)).window())

    builder.emit(step)


@form("pto.local_array_set", r"NAME\[NAME\], NAME : TYPE, TYPE")
def _set_in_array(builder: Builder, name: str, index: str, value: str, type: str, scalar_type: str) -> None:
    _same_element(read(_ARRAY, type)[1], scalar_type)
    target, slots, source = builder.use(name, type), builder.indices(index), builder.use(value, scalar_type)

    def step(core: Core) -> None:
        _write_scalar(core, core.values[target].element(*core.known(slots)).window(), core.values[source])

    builder.emit(step)
