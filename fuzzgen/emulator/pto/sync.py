"""Barriers and events between cores, and the operations on a core's own pipes and cache."""

from fuzzgen.emulator.errors import Fault, FaultKind
from fuzzgen.emulator.machine import CLUSTERS, VECTOR_LANES, Core
from fuzzgen.emulator.numeric import item
from fuzzgen.emulator.pipelines.routes import ALL, PIPES
from fuzzgen.emulator.pto.builder import Builder, form
from fuzzgen.emulator.signals import CUBE, CoreId
from fuzzgen.emulator.tensors import Tensor

_CORE_TYPE = r"core_type = #pto.sync_core_type<(aiv_only|aic_only|mix)>"
_CORES_OF_A_CLUSTER = {"aic_only": 1, "aiv_only": 2, "mix": 3}
_ONE_PIPE = rf"<PIPE_({'|'.join(PIPES)})>"
_PIPE = rf"<PIPE_({'|'.join((*PIPES, ALL))})>"
_EVENT = rf"{_PIPE}, (?:(\d{{1,3}})|NAME)"
_FLAG = rf"\[{_ONE_PIPE}, {_ONE_PIPE}, (?:<EVENT_ID(\d)>|NAME)\]"
# On a5, the cube's events from this number on belong to the second vector core (a5/TPush.hpp, VEC_CORE_ID_OFFSET).
_SECOND_LANE = 16


def _takes_part(builder: Builder, core_type: str) -> bool:
    return core_type != ("aiv_only" if builder.kernel.is_cube else "aic_only")


def _wait(builder: Builder, channel: str, awaited: str) -> None:
    """It is a step of its own, because a step that waits is run again."""

    def step(core: Core) -> None:
        core.running.signals.receive(core.id, [channel], awaited)

    builder.emit_on_pipes(step, "syncall")


@form("pto.syncall", rf"\((?:NAME(?:, NAME)? : TYPE(?:, i32)?)?\) mode = #pto.sync_all_mode<(hard|soft)>, {_CORE_TYPE}")
def _barrier(builder: Builder, workspace: str, count: str, workspace_type: str, mode: str, core_type: str) -> None:
    # Without a count, the soft form too takes all the cores of the chip (common/syncall_soft.hpp).
    all_cores = CLUSTERS[builder.kernel.arch] * _CORES_OF_A_CLUSTER[core_type]
    if mode == "hard":
        if _takes_part(builder, core_type):
            _hard_barrier(builder, core_type, all_cores)
        return
    counter = builder.use(workspace, workspace_type)
    used_cores = builder.use(count, "i32") if count else builder.new_slot(0)

    def arrive(core: Core) -> None:
        size = core.known([used_cores])[0] or all_cores
        _arrive_at_counter(core, core.values[counter].element(0), size)

    if _takes_part(builder, core_type):
        builder.emit_on_pipes(arrive, "syncall")
        _wait(builder, "soft barrier", "the other cores at syncall")


def _hard_barrier(builder: Builder, core_type: str, size: int) -> None:
    """It waits for every core of the type on the chip (a2a3/SyncAll.hpp)."""

    def arrive(core: Core) -> None:
        # Such blocks may start in waves (pypto's docs/en/dev/ir/05-operators.md, `system.syncall`).
        if not core.running.sync_start:
            raise Fault(FaultKind.BROKEN_RULE, "a hard syncall needs a launch with sync_start=True")
        core.running.signals.arrive(core.id, core_type, size, core_type)

    builder.emit_on_pipes(arrive, "syncall")
    _wait(builder, core_type, f"all {size} cores at syncall")


def _arrive_at_counter(core: Core, counter: Tensor, size: int) -> None:
    """Each core adds 1 to the counter, and waits until that is the next multiple of `size`."""
    # The compiler passes the workspace as an input, and the counter is none of the program's results.
    counter.input_of = ""
    window = core.access("adds to", counter)
    if window.shadow.any():
        raise Fault(FaultKind.UNWRITTEN, f"the counter in {counter.storage.name} has no value. It must start at 0")
    signals, group = core.running.signals, (counter.storage, counter.start)
    if size < 0 or (not signals.has_met(group) and item(window.values) % size):
        detail = f"the counter in {counter.storage.name} starts at {item(window.values)}, no multiple of {size} cores"
        raise Fault(FaultKind.BROKEN_RULE, detail)
    if window.values.flags.writeable:
        window.values[...] += 1
    signals.arrive(core.id, group, size, "soft barrier")


def _event(builder: Builder, number: str, name: str) -> int:
    return builder.use(name, "index") if name else builder.new_slot(int(number))


@form("pto.sync.set", rf"{_EVENT}(?: \{{ffts_mode = ([012]) : i32\}})?")
def _set_event(builder: Builder, pipe: str, number: str, name: str, mode: str) -> None:
    slots = [_event(builder, number, name)]

    def step(core: Core) -> None:
        (event,) = core.known(slots)
        if core.arch == "a5":
            _set_on_a5(core, event)
        else:
            _set_on_a2a3(core, event, mode or "2")

    builder.emit_on_pipes(step, "event", pipe=pipe)


def _set_on_a5(core: Core, event: int) -> None:
    """An event goes between the cube and one vector core (PTOAS, PTOToEmitC.cpp, PTOSyncSetToEmitC)."""
    if core.id.lane == CUBE:
        lane, number = divmod(event, _SECOND_LANE)
    else:
        lane, number = CUBE, event + core.id.lane * _SECOND_LANE
    core.running.signals.send(core.id, [CoreId(core.id.block, lane)], number)


def _set_on_a2a3(core: Core, event: int, mode: str) -> None:
    """The modes are those of `TSyncCVMode` in a2a3/TPush.hpp."""
    signals, block, is_cube = core.running.signals, core.id.block, core.id.lane == CUBE
    if mode == "0":
        size = CLUSTERS[core.arch] * _CORES_OF_A_CLUSTER["aic_only" if is_cube else "aiv_only"]
        signals.arrive(core.id, ("all of one type", is_cube, event), size, event)
    elif mode == "1":
        signals.arrive(core.id, ("both vector cores", block, event), len(VECTOR_LANES), event)
    elif is_cube:
        signals.send(core.id, [CoreId(block, lane) for lane in VECTOR_LANES], event)
    else:
        signals.arrive(core.id, ("to the cube", block, event), len(VECTOR_LANES), event, [CoreId(block, CUBE)])


@form("pto.sync.wait", _EVENT)
def _wait_for_event(builder: Builder, pipe: str, number: str, name: str) -> None:
    slots = [_event(builder, number, name)]

    def step(core: Core) -> None:
        (event,) = core.known(slots)
        core.running.signals.receive(core.id, [event], f"event {event}")

    builder.emit_on_pipes(step, "event", pipe=pipe)


@form("pto.cmo.cacheinvalid", r"(?:all #pto.address_space<gm>|NAME single_cache_line : TYPE)")
def _write_back(builder: Builder, name: str, type: str) -> None:
    view = builder.use(name, type) if name else builder.new_slot()
    builder.emit(lambda core: core.write_back(core.values[view]))


@form("pto.set_ffts", "NAME : TYPE")
def _set_event_memory(builder: Builder, name: str, type: str) -> None:
    """It tells the hardware where to keep its events, which holds no value of the program."""
    builder.use(name, type)


def _in_order_anyway(core: Core) -> None:
    """The instructions of one core always run in order here. Only a core that follows its pipes does more."""


@form("pto.barrier", rf"{_PIPE}(?: \{{pto\.auto_sync_tail[^{{}}]*\}})?")
def _order_own_pipes(builder: Builder, pipe: str) -> None:
    builder.emit_on_pipes(_in_order_anyway, "barrier", pipe=pipe)


@form("pto.fence.barrier_all", "#pto.fence_scope<gm>")
def _fence(builder: Builder) -> None:
    builder.emit(lambda core: core.machine.fence(core))
    builder.emit_on_pipes(_in_order_anyway, "barrier", pipe=ALL)


@form("pto.set_flag pto.wait_flag pto.set_flag_dyn pto.wait_flag_dyn", _FLAG)
def _flag(builder: Builder, source: str, target: str, number: str, name: str) -> None:
    operation = builder.place.instruction.removeprefix("pto.").removesuffix("_dyn")
    builder.emit_on_pipes(_in_order_anyway, operation, [_event(builder, number, name)], source=source, target=target)


@form("pto.get_subblock_idx", "")
def _lane(builder: Builder) -> None:
    """It tells the two vector cores of a block apart."""
    result = builder.result("i64")

    def step(core: Core) -> None:
        core.values[result] = max(core.id.lane, 0)

    builder.emit(step)
