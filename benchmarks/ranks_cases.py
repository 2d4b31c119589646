"""Runs the cases of a config that have several ranks: how many there are, which passes change them, and how they end.

python benchmarks/ranks_cases.py [--count 2000] [--config all] [--aimed] [--out DIR]

A failure that has the trigger and the symptom of a known bug is counted under that bug, and is not reduced.
"""

import time
from collections import Counter
from pathlib import Path
from random import Random

import click

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.serial import to_json
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, Runner
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import kernels_of

PASSES = (
    "SynthesizeAllReduceSignals",
    "MaterializeCommDomainScopes",
    "LowerHostTensorCollectives",
    "MaterializeDistTensorCtx",
    "InsertCommFence",
)
QUICK = Options(latency=False, locate=False, full_checks=False, confirm=False)


@click.command()
@click.option("--count", type=click.IntRange(1), default=2000, show_default=True)
@click.option("--config", default="all", show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--aimed", is_flag=True, help="Give every case two features of the group `ranks`.")
@click.option("--no-known", is_flag=True, help="Do not avoid the known bugs.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Keep the cases here, by their numbers.")
def main(count, config, seed, aimed, no_known, out):
    config, known, runner = load_config(config).reseeded(seed), load_known("pl"), Runner("pl")
    avoid, endings, changed, seconds = [] if no_known else list(known.avoid), Counter(), Counter(), Counter()
    for number in range(count):
        focus, start = Random(number).sample(GROUPS["ranks"], 2 * aimed), time.process_time()
        program = generate(*config.place(number), TARGETS["pl"], avoid, focus)
        seconds[program.case.ranks > 1] += time.process_time() - start
        if program.case.ranks == 1:
            continue
        outcome = runner.check(program_job(program), QUICK)
        ending = outcome.verdict.value
        if outcome.verdict is not Verdict.PASS:
            suspects = known.suspects(kernels_of(program), outcome.failure)
            ending = f"like {suspects[0].id}" if suspects else outcome.failure
            print(number, ending, flush=True)
        endings[ending] += 1
        changed.update(name for name in PASSES if outcome.passes.get(name))
        if out:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{number}.json").write_text(to_json(program.case), encoding="utf-8")
    several = endings.total()
    print(f"\n{several} of {count} cases have several ranks.")
    for is_several, cases in ((False, count - several), (True, several)):
        print(f"Generating one {'with' if is_several else 'without'}: {seconds[is_several] / max(cases, 1):.3f} CPU s")
    print(*(f"{times:6} {ending}" for ending, times in endings.most_common()), sep="\n")
    print(*(f"{changed[name] / count:6.1%} {name}" for name in PASSES), sep="\n")


if __name__ == "__main__":
    main()
