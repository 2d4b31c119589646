"""The peak memory and the time of `fuzzgen compare` on a large dump, for each way to store its reference.

python benchmarks/compare_memory.py [--megabytes N]
"""

import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import click
import numpy as np

WIDTH = 1 << 14
ROW_BYTES = 4 * WIDTH
ROW = np.linspace(-1, 1, WIDTH, dtype="<f4")


def write_reference(path, shape, rows, column_major, compression):
    """Piece by piece, because a child's peak memory starts from its parent's."""
    with (
        zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive,
        archive.open("y.npy", "w", force_zip64=True) as member,
    ):
        header = {"descr": "<f4", "fortran_order": column_major, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        for piece in (np.full(rows, value) for value in ROW) if column_major else [ROW] * rows:
            member.write(piece.tobytes())


def measure(folder):
    """Seconds and peak megabytes. With `--atol 0`, a misread element fails the run."""
    arguments = "compare --reference ref.npz --log log --prefix out --output report.json --atol 0"
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "fuzzgen", *arguments.split()], cwd=folder, stdout=subprocess.PIPE)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException("fuzzgen compare failed")
    (folder / "report.json").unlink()
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


@click.command(help=__doc__)
@click.option("--megabytes", type=click.IntRange(min=1), default=1024, show_default=True)
def main(megabytes):
    rows = (megabytes << 20) // ROW_BYTES
    layouts = {
        "plain": ((rows, WIDTH), False, zipfile.ZIP_STORED),
        "one long row": ((rows * WIDTH,), False, zipfile.ZIP_STORED),
        "compressed": ((rows, WIDTH), False, zipfile.ZIP_DEFLATED),
        "column-major": ((rows, WIDTH), True, zipfile.ZIP_STORED),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "out_0.bin").open("wb") as dump:
            for _ in range(rows):
                dump.write(ROW.tobytes())
        print("| Reference | Seconds | Peak memory, MB |\n| --- | --: | --: |")
        for label, (shape, column_major, compression) in layouts.items():
            write_reference(folder / "ref.npz", shape, rows, column_major, compression)
            fields = f"bytes={rows * ROW_BYTES} stride={4 * shape[-1]} type=0 dims={','.join(map(str, shape))}"
            (folder / "log").write_text(f"output index=0 name=y {fields}\n")
            seconds, peak = measure(folder)
            print(f"| {label} | {seconds:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
