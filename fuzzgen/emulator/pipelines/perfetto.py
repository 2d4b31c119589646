"""Writes a timeline in the Trace Event format, which Perfetto and Chrome open."""

from collections.abc import Sequence
from typing import Any

from fuzzgen.emulator.pipelines.cycles import CYCLES_PER_MICROSECOND
from fuzzgen.emulator.pipelines.routes import PIPES
from fuzzgen.emulator.pipelines.timeline import Seat, Span
from fuzzgen.emulator.signals import CUBE

_TRACKS = (None, *PIPES)


def trace_of(spans: Sequence[Span]) -> dict[str, Any]:
    """Each core is a process. It has a track for its kernels, and one for each pipe that it uses."""
    seats = sorted({span.seat for span in spans}, key=lambda seat: (seat.rank, seat))
    has_ranks = any(seat.rank for seat in seats)
    processes = {seat: number for number, seat in enumerate(seats, 1)}
    tracks = sorted({(processes[span.seat], _TRACKS.index(span.pipe)) for span in spans})
    events = [_name("process_name", number, 0, _core_name(seat, has_ranks)) for seat, number in processes.items()]
    events += [_name("thread_name", process, track, _TRACKS[track] or "kernels") for process, track in tracks]
    events += [_slice(span, processes[span.seat]) for span in spans]
    return {"displayTimeUnit": "ns", "traceEvents": events}


def _core_name(seat: Seat, has_ranks: bool) -> str:
    rank = f"rank {seat.rank} " if has_ranks else ""
    return f"{rank}cluster {seat.cluster} " + ("AIC" if seat.lane == CUBE else f"AIV{seat.lane}")


def _thread(process: int, track: int) -> int:
    """Perfetto takes a thread id to be unique among all processes."""
    return process * 100 + track


def _name(kind: str, process: int, track: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": kind, "pid": process, "tid": _thread(process, track), "args": {"name": name}}


def _nanoseconds(cycles: int) -> int:
    """Perfetto keeps whole nanoseconds, and drops a slice that rounding makes overlap its neighbour."""
    return cycles * 1000 // CYCLES_PER_MICROSECOND


def _slice(span: Span, process: int) -> dict[str, Any]:
    start, end = _nanoseconds(span.start), _nanoseconds(span.end)
    details = {"start cycle": span.start, "cycles": span.end - span.start, "line": str(span.place)}
    if span.place.origin:
        details["source"] = span.place.origin
    return {
        "ph": "X",
        "name": span.name,
        "pid": process,
        "tid": _thread(process, _TRACKS.index(span.pipe)),
        "ts": start / 1000,
        "dur": (end - start) / 1000,
        "args": details,
    }
