"""The CPU time in which the emulator runs the first launch of a script.

python benchmarks/emulator_speed.py SCRIPT... [--other FOLDER]

FOLDER is a checkout of another version of fuzzgen. The two take turns, and each one's best round counts.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from fuzzgen.run.isolate import isolated
from fuzzgen.run.scripts.check import pl_runner

SECONDS_FOR_A_SCRIPT = 1800
TIMER = """
import pickle, time
from fuzzgen import emulator

arguments = pickle.load(open("arguments.pickle", "rb"))
start = time.process_time()
cost = emulator.run(".", *arguments)
print(time.process_time() - start, cost.instructions)
"""


class Saved(BaseException):
    """Ends the script."""


def save_first_launch(script, saved):
    from fuzzgen.run.scripts.running import enter, run_file
    from fuzzgen.targets.pl.capturing.device import MockDevice
    from fuzzgen.targets.pl.capturing.install import install

    def save(launch):
        shutil.copytree(launch.folder, saved, dirs_exist_ok=True)
        for_every_version(saved, launch.writable)
        (saved / "arguments.pickle").write_bytes(pickle.dumps(list(launch.before.values())))
        raise Saved

    enter(script)
    install(MockDevice(save, ignores_profiling=True))
    try:
        return run_file(script).output
    except Saved:
        return None


def for_every_version(folder, writable):
    """The first release has no `writable`, and finds a kernel only where `skip_ptoas` leaves it."""
    file = folder / "compiled_meta.json"
    meta = json.loads(file.read_text())
    for parameter in meta["params"]:
        if parameter["name"] in writable:
            parameter["direction"] = "InOut"
    file.write_text(json.dumps(meta))
    for kernel in folder.glob("ptoas/*.pto"):
        wrapper = next(folder.glob(f"kernels/*/{kernel.stem}.cpp"), None)
        shutil.copy(kernel, wrapper.parent if wrapper else folder / "kernels")


def timed(checkout, folder):
    environment = {**os.environ, "PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
    seconds, instructions = subprocess.check_output([sys.executable, "-c", TIMER], cwd=folder, env=environment).split()
    return float(seconds), int(instructions)


@click.command()
@click.argument("scripts", nargs=-1, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--other", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(scripts, other, rounds):
    pl_runner()
    checkouts = [Path(__file__).resolve().parents[1], *filter(None, [other])]
    for script in scripts:
        with tempfile.TemporaryDirectory() as folder:
            output = isolated(partial(save_first_launch, script, Path(folder)), SECONDS_FOR_A_SCRIPT, memory=None)
            if output is not None:
                raise click.ClickException(f"{script} launched nothing:\n{output}")
            times = [[timed(checkout, folder) for checkout in checkouts] for _ in range(rounds)]
        for checkout, (seconds, instructions) in zip(checkouts, map(min, zip(*times, strict=True)), strict=True):
            print(f"{script}: {instructions} instructions in {seconds:.1f} s with {checkout}", flush=True)


if __name__ == "__main__":
    main()
