"""Measures how the emulator's time and memory grow with the number of ranks, for docs/figures.md.

python benchmarks/ranks_scaling.py

Each rank reads the data of every other in an all-reduce, so the data that they exchange grows with ranks * (ranks - 1).
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

import click
import numpy as np

from fuzzgen.emulator.ranks.host import HOST_FILE, Argument, Dispatch, execute_dispatches
from fuzzgen.emulator.ranks.windows import Domain
from fuzzgen.emulator.tensors import Tensor


def all_reduce(folder, ranks, elements, calls):
    sizes = {"data": elements, "signal": ranks}
    domain, dispatches = Domain(range(ranks), {name: 4 * size for name, size in sizes.items()}), []
    for rank in list(range(ranks)) * calls:
        tensors = []
        for name, size in sizes.items():
            dtype = np.dtype(np.float32 if name == "data" else np.int32)
            tensors.append(Argument(name, Tensor(domain.buffers[name][rank], 0, dtype, [size], [1]), "inout", None))
        program = folder / "builtin.tensor.allreduce__sum__fp32"
        dispatches.append(Dispatch("allreduce", program, rank, tensors, [ranks, rank]))
    execute_dispatches(folder, dispatches, {}, "a2a3")


@click.command()
@click.option("--elements", default=16384, show_default=True, help="FP32 elements on each rank.")
@click.option("--calls", default=4, show_default=True)
def main(elements, calls):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / HOST_FILE).parent.mkdir()
        (folder / HOST_FILE).touch()
        for ranks in (2, 4, 8, 16):
            start = time.process_time()
            all_reduce(folder, ranks, elements, calls)
            seconds = time.process_time() - start
            tracemalloc.start()
            all_reduce(folder, ranks, elements, calls)
            peak = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            exchanged = calls * ranks * (ranks - 1) * elements * 4 / 2**20
            print(f"{ranks:2} ranks: {exchanged:5.1f} MiB exchanged, {seconds:.3f} CPU seconds, {peak:.1f} MiB at most")


if __name__ == "__main__":
    main()
