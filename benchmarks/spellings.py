"""What another spelling of a case costs beside a new case, and what the installed compiler says to the spellings.

python benchmarks/spellings.py [--target pl] [--count 1000] [--spellings 4] [--seed 1] [--run]
"""

import argparse
import time
from collections import Counter
from itertools import islice
from random import Random

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.respelling import spellings
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="pl", choices=TARGETS)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--spellings", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--run", action="store_true")
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]
    config, avoid = load_config("all", target).reseeded(arguments.seed), list(load_known(target.name).avoid)
    seconds, verdicts, options = Counter(), Counter(), Options(latency=False, locate=False, full_checks=False)
    for number in range(arguments.count):
        entry, instance = config.place(number)
        start = time.process_time()
        program = generate(entry, instance, target, avoid)
        jobs = [program_job(program)]
        made = time.process_time()
        jobs += map(program_job, islice(spellings(program, entry, Random(number), avoid), arguments.spellings))
        seconds.update(case=made - start, spellings=time.process_time() - made)
        verdicts["spellings"] += len(jobs) - 1
        for job in jobs if arguments.run else ():
            outcome = runner_for(target.name).check(job, options)
            verdicts[outcome.verdict.value] += 1
            if outcome.verdict is not Verdict.PASS:
                print(number, [each.kind for each in job.program.case.rewrites], outcome.failure, flush=True)
    print(f"A new case takes {1000 * seconds['case'] / arguments.count:.0f} ms of CPU, up to its job.")
    print(f"Another spelling takes {1000 * seconds['spellings'] / verdicts.pop('spellings'):.0f} ms.", dict(verdicts))


if __name__ == "__main__":
    main()
