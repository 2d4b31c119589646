"""How much CPU time a campaign takes to find the bugs of fixes that were reverted.

python benchmarks/past_fixes.py watch CAMPAIGN -- fuzzgen fuzz --seed 1
python benchmarks/past_fixes.py blame REFERENCE FOLDER CAMPAIGN...

`watch` runs any version of fuzzgen, on a build with all the fixes reverted. For `blame`, REFERENCE is the Python of
the build with every fix, and FOLDER has an environment for each fix, in which that one alone is reverted.
`watch` also prints the memory of the campaign's processes, as the median and the peak of each ten minutes.
"""

import json
import re
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import click
import psutil

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
TIMES = "cpu_seconds.json"


def usage(process):
    """Returns the CPU seconds of the process and of all below it, running or ended, and the megabytes in use."""
    seconds = megabytes = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
            megabytes += each.memory_full_info().pss / 2**20
    return seconds, megabytes


def still_failing(python, findings):
    words = [python, "-m", "fuzzgen", "recheck", "--jobs", "1", *findings]
    printed = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    return {Path(each) for each in re.findall(r"(?m)^still failing: (\S+):", printed)}.intersection(findings)


@click.group()
def main():
    pass


@main.command()
@click.argument("campaign", type=click.Path(path_type=Path))
@click.argument("words", nargs=-1, required=True)
def watch(campaign, words):
    process, seen, memory, start = psutil.Popen([*words, "--out", campaign]), {}, defaultdict(list), time.monotonic()
    while process.poll() is None:
        now, megabytes = usage(process)
        memory[int(time.monotonic() - start) // 600 * 10].append(megabytes)
        seen = {each.name: now for each in campaign.glob("findings/[!.]*")} | seen
        time.sleep(2)
    seen = {each.name: seen.get(each.name, now) for each in campaign.glob("findings/[!.]*")}
    (campaign / TIMES).write_text(json.dumps({"all": now, "findings": seen}), encoding="utf-8")
    for minute, values in memory.items():
        print(f"From minute {minute}: {statistics.median(values):.0f} MB, and at most {max(values):.0f} MB")


@main.command()
@click.argument("reference")
@click.argument("folder", type=FOLDER)
@click.argument("campaigns", nargs=-1, required=True, type=FOLDER)
def blame(reference, folder, campaigns):
    times = {each: json.loads((each / TIMES).read_text(encoding="utf-8")) for each in campaigns}
    seconds = {each / "findings" / name: at for each in campaigns for name, at in times[each]["findings"].items()}
    returned = seconds.keys() - still_failing(reference, seconds)
    print("| Fix |", " | ".join(f"{each.name}, {times[each]['all']:.0f} s" for each in campaigns), "|")
    for fix in sorted(folder.iterdir()):
        found = still_failing(fix / "bin" / "python", returned)
        firsts = (min((seconds[each] for each in found if one in each.parents), default=None) for one in campaigns)
        print(f"| {fix.name} |", " | ".join("" if each is None else f"{each:.0f}" for each in firsts), "|", flush=True)


if __name__ == "__main__":
    main()
