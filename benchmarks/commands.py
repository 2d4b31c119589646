"""Times each command as a user calls it, on an input of the usual size and on one ten times as large.

python benchmarks/commands.py CAMPAIGN [COMMAND...]

CAMPAIGN is a folder that `fuzzgen fuzz` wrote on the installed `pl`. Its findings are copied as often as needed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import click
import numpy as np

EXAMPLE = Path(__file__).parent.parent / "examples" / "pl_softmax.py"


def fuzzgen(folder, *words):
    """Returns the CPU seconds and the peak megabytes of one command."""
    command = [sys.executable, "-m", "fuzzgen", *map(str, words)]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def copied_findings(folder, campaign, count):
    (folder / "campaign").mkdir()
    shutil.copy(campaign / "campaign.json", folder / "campaign")
    for number, finding in zip(range(count), cycle(sorted((campaign / "findings").iterdir()))):
        file = shutil.copytree(finding, folder / "campaign" / "findings" / f"copy-{number}") / "finding.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"id": f"copy-{number}"}))
    return "campaign"


def emit(folder, campaign, times):
    return "emit", "--config", "multi", "--count", 100 * times


def run(folder, campaign, times):
    fuzzgen(folder, "emit", "--config", "multi", "--count", 24 * times)
    return "run", "generated", "--jobs", 1


def judge(folder, campaign, times):
    (folder / "run.json").write_text(json.dumps({"results": {f"case_{n}": 1 + n for n in range(10_000 * times)}}))
    return "judge", "--old", "run.json", "--new", "run.json"


def check(folder, campaign, times):
    (folder / "kernel.py").write_text(EXAMPLE.read_text().replace("= 64, 128", f"= {6400 * times}, 128"))
    return "check", "kernel.py"


def recheck(folder, campaign, times):
    return "recheck", copied_findings(folder, campaign, 20 * times), "--jobs", 1


def report(folder, campaign, times):
    return "report", copied_findings(folder, campaign, 100 * times)


def known(folder, campaign, times):
    return "known", copied_findings(folder, campaign, 100 * times)


def bugs(folder, campaign, times):
    fuzzgen(folder, *known(folder, campaign, times))
    return "bugs", "list"


def compare(folder, campaign, times):
    values = np.random.default_rng(0).random((1000 * times, 1000), np.float32)
    np.savez(folder / "reference.npz", out=values)
    values.tofile(folder / "out_0.bin")
    line = f"output index=0 name=out bytes={values.nbytes} stride=4000 type=0 dims={len(values)},1000"
    (folder / "log").write_text(line)
    return "compare", "--reference", "reference.npz", "--log", "log", "--prefix", "out", "--output", "report.json"


COMMANDS = {each.__name__: each for each in (emit, run, judge, check, recheck, report, known, bugs, compare)}


@click.command()
@click.argument("campaign", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(COMMANDS)))
def main(campaign, names):
    for name in names or COMMANDS:
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                seconds, megabytes = fuzzgen(folder, *COMMANDS[name](Path(folder), campaign, times))
            click.echo(f"{name} x{times}: {seconds:.1f} CPU s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
