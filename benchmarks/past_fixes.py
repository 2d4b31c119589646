"""How much CPU time a campaign takes to find the bugs of fixes that were reverted.

python benchmarks/past_fixes.py watch CAMPAIGN -- fuzzgen fuzz --seed 1
python benchmarks/past_fixes.py blame REFERENCE FOLDER CAMPAIGN...

`watch` runs any version of fuzzgen, on a build with all the fixes reverted. For `blame`, REFERENCE is the Python of
the build with every fix, and FOLDER has an environment for each fix, in which that one alone is reverted.
"""

import json
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
TIMES = "cpu_seconds.json"


def cpu_seconds(process):
    """Of the process and of all below it, running or ended."""
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def still_failing(python, findings):
    words = [python, "-m", "fuzzgen", "recheck", "--jobs", "1", *findings]
    printed = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    return {Path(each) for each in re.findall(r"(?m)^still failing: (\S+):", printed)}


@click.group()
def main():
    pass


@main.command()
@click.argument("campaign", type=click.Path(path_type=Path))
@click.argument("words", nargs=-1, required=True)
def watch(campaign, words):
    process, seen = psutil.Popen([*words, "--out", campaign]), {}
    while process.poll() is None:
        now = cpu_seconds(process)
        seen = {each.name: now for each in campaign.glob("findings/[!.]*")} | seen
        time.sleep(1)
    seen = {each.name: seen.get(each.name, now) for each in campaign.glob("findings/[!.]*")}
    (campaign / TIMES).write_text(json.dumps({"all": now, "findings": seen}), encoding="utf-8")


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
