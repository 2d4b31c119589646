"""How often the rules `noise` and `tilelang` alarm on simulated runs.

python benchmarks/judge_noise.py [--trials N]
"""

from itertools import product
from pathlib import Path

import click
import numpy as np

from fuzzgen.latency_judge.rules import judge
from fuzzgen.latency_judge.run import Run

RUNS = 5
DRIFT = 0.03
NOISES = {"1%": (0.01, 0.01), "3%": (0.03, 0.03), "5%": (0.05, 0.05), "1% to 5% by case": (0.01, 0.05)}


def simulate(rng, levels, noise):
    """Runs whose log-normal drift moves all their cases, and whose noise moves each case alone."""
    names = [f"case_{number}" for number in range(len(levels))]
    logs = rng.normal(0, DRIFT, (RUNS, 1)) + rng.normal(0, noise, (RUNS, len(levels)))
    return [Run(Path("run"), dict(zip(names, row, strict=True))) for row in (levels * np.exp(logs)).tolist()]


def alarm_rates(cases, noise_range, slowdown, trials):
    """The shares of alarms: `noise`, `tilelang` on one run a side, and `tilelang` on the medians."""
    rng = np.random.default_rng([cases, trials, *(round(100 * end) for end in noise_range)])
    alarms = []
    for _ in range(trials):
        levels, noise = rng.lognormal(0, 2, cases), rng.uniform(*noise_range, cases)
        old, new = simulate(rng, levels, noise), simulate(rng, levels * slowdown, noise)
        judged = [judge(old, new, "noise"), judge(old[:1], new[:1], "tilelang"), judge(old, new, "tilelang")]
        alarms.append([judgement.regression for judgement in judged])
    return " / ".join(f"{share:.1%}" for share in np.mean(alarms, axis=0))


def print_rates(trials):
    print("Each cell: noise / tilelang on one run a side / tilelang on the medians of five\n")
    print("| Cases | Noise | False alarms | One case 1.5 times slower | All 10% slower |")
    print("| --: | --- | --- | --- | --- |")
    for cases, (label, noise_range) in product([40, 200], NOISES.items()):
        # False alarms are rare, so they need more trials for the same precision.
        changes = [(1.0, trials), (np.r_[1.5, np.ones(cases - 1)], trials // 4), (1.1, trials // 4)]
        cells = [alarm_rates(cases, noise_range, slowdown, count) for slowdown, count in changes]
        print(f"| {cases} | {label} | {' | '.join(cells)} |", flush=True)


@click.command(help=__doc__)
@click.option("--trials", type=click.IntRange(min=4), default=2000, show_default=True)
def main(trials):
    print_rates(trials)


if __name__ == "__main__":
    main()
