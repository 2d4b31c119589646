"""How many known bugs a campaign meets in the same CPU time, by the number of spellings that it gives each case.

python benchmarks/spellings.py [--count 300] [--case-cost 1.6]

A program meets a bug if it has the bug's trigger, so nothing is compiled. The cases avoid no bug. `--case-cost` is what
a new case costs in a campaign, in further spellings: `benchmarks/speed.py share` has the two times that give it.
"""

import argparse
from itertools import islice
from random import Random
from statistics import mean

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.generate.whole_cases.respelling import spellings
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.programs import kernels_of

PL = TARGETS["pl"]
MOST_SPELLINGS = 4
SAMPLES = 50


def bugs_by_spelling(config, number, bugs):
    entry, instance = config.place(number)
    first = generate(entry, instance, PL)
    others = islice(spellings(first, entry, Random(number), (), dialect_of(PL.name)), MOST_SPELLINGS - 1)
    return [{bug.id for bug in bugs if bug.present_in(kernels)} for kernels in map(kernels_of, (first, *others))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--case-cost", type=float, default=1.6)
    arguments = parser.parse_args()
    config, bugs, random = load_config("all", PL).reseeded(77), load_known(PL.name).entries, Random(0)
    cases = [bugs_by_spelling(config, number, bugs) for number in range(arguments.count)]
    for most in range(1, MOST_SPELLINGS + 1):
        affordable = int(arguments.count * arguments.case_cost / (arguments.case_cost + most - 1))
        samples = (random.sample(cases, affordable) for _ in range(SAMPLES))
        met = mean(len({bug for case in sample for each in case[:most] for bug in each}) for sample in samples)
        print(f"{most} spellings of {affordable} cases meet {met:.0f} of {len(bugs)} known bugs")


if __name__ == "__main__":
    main()
