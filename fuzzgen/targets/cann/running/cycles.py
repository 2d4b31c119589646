"""Reading the result of the wheel's cost model."""

import json
from collections.abc import Mapping
from pathlib import Path

from fuzzgen.targets.driver import Failure, Metric, Verdict

MODELLED_CYCLES = Metric("modelled_cycles", "cycles", deterministic=True)
"""The sum over all tasks, whichever core ran them."""
MODELLED_SPAN = Metric("modelled_span", "cycles", deterministic=True)
"""First start to last end. Dispatch fills most of it, so programs of different cost can tie."""


def read_cycles(output: Path) -> Mapping[Metric, tuple[float, ...]]:
    """From the schedule that a compile has left under `output`. Raises `Failure` if there is none that we can read."""
    try:
        schedule = next(output.glob("*/CostModelSimulationOutput/*simulate.swim.json"))
        cores = json.loads(schedule.read_bytes())
        tasks = [(task["execStart"], task["execEnd"]) for core in cores for task in core["tasks"]]
    except (StopIteration, ValueError, KeyError, TypeError):
        message = "The cost model ended, but wrote no schedule that fuzzgen can read."
        raise Failure(Verdict.ERROR, "no modelled schedule", message) from None
    span = max((end for _, end in tasks), default=0) - min((start for start, _ in tasks), default=0)
    work = sum(end - start for start, end in tasks)
    return {MODELLED_CYCLES: (float(work),), MODELLED_SPAN: (float(span),)}
