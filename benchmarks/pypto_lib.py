"""For docs/figures.md: `fuzzgen check` on the scripts of pypto-lib.

python benchmarks/pypto_lib.py CHECKOUT [SCRIPT...] [--sample N]

As in that project's CI, drafts are left out, and the scripts of deepseek_v4_pro run for a5.
"""

import os
import re
import resource
import statistics
from collections import Counter
from pathlib import Path

import click

from fuzzgen.errors import InputError
from fuzzgen.run.scripts.check import run_check
from fuzzgen.run.scripts.request import CheckRequest

SEVERAL_DEVICES = re.compile(r"^# ci: devices=|pypto\.language\.distributed", re.MULTILINE)


def scripts_in(checkout, distributed):
    for path in sorted([*checkout.glob("examples/**/*.py"), *checkout.glob("models/**/*.py")]):
        text = path.read_text()
        is_wanted = bool(SEVERAL_DEVICES.search(text)) == distributed
        if "__main__" in text and '"--platform"' in text and is_wanted and not path.stem.endswith("_draft"):
            yield path


@click.command()
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("scripts", nargs=-1)
@click.option("--timeout", default=600.0, show_default=True, help="Seconds for each script.")
@click.option("--memory", default=CheckRequest.memory, show_default=True, help="GB for each script.")
@click.option("--sample", type=click.IntRange(1), help="Take this many, evenly spaced in the order of their paths.")
@click.option("--distributed", is_flag=True, help="Take the scripts for several devices, and give each two.")
def main(checkout, scripts, timeout, memory, sample, distributed):
    verdicts, times = Counter(), []
    paths = [checkout / each for each in scripts] or list(scripts_in(checkout, distributed))
    if sample:
        paths = [paths[number * len(paths) // sample] for number in range(sample)]
    for path in paths:
        start = os.times()
        arguments = ("--platform", "a5") if "deepseek_v4_pro" in path.parts else ()
        arguments += ("--device", "0,1") if distributed else ()
        try:
            checked = run_check(CheckRequest(path, arguments, memory=memory), timeout)
            verdict, story = checked.outcome.verdict.value, checked.story()
        except InputError as error:
            verdict, story = "did not start", str(error)
        verdicts[verdict] += 1
        times.append(seconds := sum(os.times()[:4]) - sum(start[:4]))
        print(f"== {verdict}: {path.relative_to(checkout)}, {seconds:.0f} CPU seconds\n{story}", flush=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(
        dict(verdicts), f"The median takes {statistics.median(times):.0f} CPU seconds, and the largest {peak:.1f} GB."
    )


if __name__ == "__main__":
    main()
