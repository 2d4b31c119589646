"""Runs the blocks of one task. Each core runs until it ends or waits, and then the next one takes its turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from fuzzgen.emulator.errors import Fault, FaultKind, Place
from fuzzgen.emulator.machine import CLUSTERS, VECTOR_LANES, Core, Machine, RunningTask
from fuzzgen.emulator.ordering import Task
from fuzzgen.emulator.parameters import BLOCK_INDEX, initial_values
from fuzzgen.emulator.pipelines.core import PipelinedCore
from fuzzgen.emulator.pipelines.timeline import Seat
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.pto.queues import check_all_popped, check_reservations
from fuzzgen.emulator.signals import CUBE, CoreId
from fuzzgen.emulator.tensors import Tensor

_WAITING_CORES_SHOWN = 3


@dataclass(frozen=True)
class Launch:
    task: Task
    kernels: dict[int, Kernel]
    """The kernel of each lane."""
    tensors: Sequence[Tensor]
    scalars: Sequence[int]
    """Each is the 64 bits of its argument slot."""
    blocks: int
    sync_start: bool


def blocks_that_fit(arch: str, lanes: Sequence[int]) -> int:
    """A block with one vector kernel takes one vector core. Any other takes a cluster (pto_submit_types.h)."""
    one_vector_core = len(lanes) == 1 and CUBE not in lanes
    return CLUSTERS[arch] * (len(VECTOR_LANES) if one_vector_core else 1)


def run_task(machine: Machine, launch: Launch, place: Place) -> None:
    """`place` is that of the submit."""
    try:
        _run_blocks(machine, launch, place)
    except Fault as fault:
        fault.locate(place)
        machine.report(fault)
        # The run goes on without the rest of this task. Its missing results are no second fault.
        for tensor in launch.tensors:
            if not tensor.input_of:
                tensor.window().shadow[...] = 0


def _run_blocks(machine: Machine, launch: Launch, place: Place) -> None:
    lanes = list(launch.kernels)
    # The compiler's wrapper splits the buffer only if a kernel asks for its block (pto_backend.py, `uses_spmd`).
    as_compiled = [kernel.as_compiled or kernel for kernel in launch.kernels.values()]
    sharded = any(name == BLOCK_INDEX for kernel in as_compiled for name, _ in kernel.parameters)
    running = RunningTask(machine, launch.task, place, launch.blocks, lanes, launch.sync_start, sharded)
    room = blocks_that_fit(machine.arch, lanes)
    started = 0
    unfinished: list[list[Core]] = []
    while unfinished or started < launch.blocks:
        events = running.signals.events
        still_waiting = [cores for block in unfinished if (cores := _take_turns(launch, block))]
        stuck = running.signals.events == events and len(still_waiting) == len(unfinished)
        unfinished = still_waiting
        if stuck:
            # A block starts only when no other can go on, so most tasks hold the memory of one block at a time.
            if started < launch.blocks and len(unfinished) < room:
                unfinished.append(_start_block(running, launch, started))
                started += 1
            elif not machine.waits_for_other_ranks(running):
                raise _deadlock(unfinished, launch.blocks - started)
    check_all_popped(running)


def _start_block(running: RunningTask, launch: Launch, block: int) -> list[Core]:
    machine = running.machine
    machine.count_iteration()
    lanes = [lane for lane, kernel in launch.kernels.items() if lane != VECTOR_LANES[1] or not kernel.first_lane_only]
    start, seats = 0, dict[int, Seat]()
    if machine.timeline:
        start, seats = machine.timeline.start_block(launch.task, lanes, CLUSTERS[machine.arch], machine.rank)
    cores = []
    for lane in lanes:
        id, kernel = CoreId(block, lane), launch.kernels[lane]
        if machine.timeline or kernel.has_flags:
            core: Core = PipelinedCore(running, id, kernel, seats.get(lane), start)
        else:
            core = Core(running, id, kernel.arch, kernel.places, kernel.loops)
        core.values = initial_values(kernel, launch.tensors, launch.scalars, core.id, launch.blocks, machine.contexts)
        cores.append(core)
    return cores


def _take_turns(launch: Launch, cores: Sequence[Core]) -> list[Core]:
    """Returns the cores that have not ended."""
    waiting = []
    for core in cores:
        kernel, machine = launch.kernels[core.id.lane], core.machine
        ended = core.resume(kernel.steps)
        machine.races.settle()
        if ended:
            check_reservations(core, kernel)
            machine.peak_memory = max(machine.peak_memory, sum(core.high_water.values()))
        else:
            waiting.append(core)
    return waiting


def _deadlock(blocks: Sequence[Sequence[Core]], not_started: int) -> Fault:
    cores = [core for block in blocks for core in block]
    lines = [f"deadlock: it waits for {cores[0].awaited}, and no core can go on"]
    lines += [f"  {core.now()} waits for {core.awaited}" for core in cores[:_WAITING_CORES_SHOWN]]
    if len(cores) > _WAITING_CORES_SHOWN:
        lines.append(f"  {len(cores) - _WAITING_CORES_SHOWN} more cores wait")
    if not_started:
        lines.append(f"  {not_started} blocks cannot start, because all cores are in use")
    return Fault(FaultKind.ENDLESS_LOOP, "\n".join(lines), cores[0].place)
