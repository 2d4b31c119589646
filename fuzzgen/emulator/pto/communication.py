"""The instructions between ranks. A remote load or store is an ordinary one, through a pointer to a peer's window."""

from fuzzgen.emulator.errors import Fault, FaultKind, Unsupported
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import merge
from fuzzgen.emulator.numeric import DTYPES
from fuzzgen.emulator.pto.builder import Builder, form, names_in, types_in
from fuzzgen.emulator.ranks.rank import rank_of
from fuzzgen.emulator.tensors import Tensor
from fuzzgen.emulator.tiles import Tile

DEFERRED_WAIT = "pypto_register_counter_completion"
"""The one external function that the emulator knows. The kernel's wrapper defines it."""


def _signal_operands(builder: Builder, signal: str, value: str, type: str, value_type: str) -> tuple[int, list[int]]:
    slot = builder.use(signal, type)
    if builder.part(slot).dtype != DTYPES["i32"] or value_type != "i32":
        raise Fault(FaultKind.ASSEMBLER_RULE, "a signal and its value are INT32 (comm/a2a3/TNotify.hpp)")
    if any(extent != 1 for extent in builder.part(slot).shape):
        raise Unsupported("a signal of several cells")
    return slot, [builder.use(value, value_type)]


@form("pto.comm.tnotify", r"\(NAME, NAME : TYPE, TYPE\) \{notifyOp = #pto<notify_op (set|atomic_add)>\}")
def _notify(builder: Builder, signal: str, value: str, type: str, value_type: str, operation: str) -> None:
    cell, slots = _signal_operands(builder, signal, value, type, value_type)

    def step(core: Core) -> None:
        core.machine.instructions += 1
        rank_of(core).notify(core, core.values[cell], core.known(slots)[0], adds=operation == "atomic_add")

    builder.emit_on_pipes(step, "syncall")


@form("pto.comm.twait", r"\(NAME, NAME : TYPE, TYPE\) \{cmp = #pto<wait_cmp (eq|ge)>\}")
def _wait(builder: Builder, signal: str, value: str, type: str, value_type: str, comparison: str) -> None:
    cell, slots = _signal_operands(builder, signal, value, type, value_type)

    def step(core: Core) -> None:
        rank_of(core).wait(core, core.values[cell], core.known(slots)[0], is_exact=comparison == "eq")
        core.machine.instructions += 1

    builder.emit_on_pipes(step, "syncall")


@form("func.call", r"@([\w$.]+)\(([^()]*)\) : \(([^()]*)\) -> .*")
def _defer_wait(builder: Builder, function: str, operands: str, types: str) -> None:
    if function != DEFERRED_WAIT:
        raise Unsupported("calls to external functions")
    task_arguments, signal, *slots = builder.use_all(names_in(operands), types_in(types))
    # The kernel's wrapper passes this parameter, and the task does not.
    kernel = builder.kernel
    kernel.parameters = [(name, value) for name, value in kernel.parameters if value.slot != task_arguments]

    def step(core: Core) -> None:
        offset, expected = core.known(slots)
        rank_of(core).defer_wait(core, core.values[signal].element(offset), expected)

    builder.emit(step)


@form(
    "pto.comm.tput pto.comm.tget",
    r"\(NAME, NAME, buf\(([^()]*)\) : ([^()]*)\)(?: \{atomicType = #pto<atomic_type atomic_(none|add)>\})?",
)
def _transfer(builder: Builder, target: str, source: str, stages: str, types: str, atomic: str) -> None:
    """Copies between two parts of global memory through one or two tiles (comm/a2a3/TPut.hpp and TGet.hpp)."""
    slots = builder.use_all([target, source, *names_in(stages)], types_in(types))
    parts, tiles = [builder.part(slot) for slot in slots[:2]], map(builder.tile_type, types_in(types)[2:])
    if len({part.dtype for part in parts} | {tile.dtype for tile in tiles}) != 1 or parts[0].layout != parts[1].layout:
        detail = "both tensors and the tiles have one element type, and both tensors one layout (comm/a2a3/TPut.hpp)"
        raise Fault(FaultKind.ASSEMBLER_RULE, detail)

    def step(core: Core) -> None:
        core.machine.instructions += 1
        to, out_of, *through = [core.values[slot] for slot in slots]
        _copy(core, to, out_of, through, adds=atomic == "add")

    builder.emit_on_pipes(step, "tstore", slots[2:3], ["vec"])


def _copy(core: Core, target: Tensor, source: Tensor, stages: list[Tile], adds: bool) -> None:
    if target.shapes != source.shapes:
        raise Fault(FaultKind.TYPE, f"it copies {source.shapes} elements to a part of {target.shapes}")
    if 0 in source.shapes:
        return
    if any(0 in stage.valid for stage in stages):
        raise Fault(FaultKind.BROKEN_RULE, "the tile that it copies through has no valid element")
    values, marks = core.read(core.access("reads", source))
    # In a broadcast the root gets its own data while the others read it. That changes nothing.
    is_in_place = (target.storage, target.start, target.strides) == (source.storage, source.start, source.strides)
    window = core.access("adds to" if adds else "reads" if is_in_place else "writes", target)
    if adds:
        old, old_marks = core.read(window)
        values, marks = old + values, merge(marks, old_marks)
    core.write(window, values, marks)
    for stage in stages:
        core.spoil(stage.region)
