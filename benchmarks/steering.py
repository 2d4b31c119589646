"""What it costs to avoid the known bugs: the time of dropped and repaired work, and the share that features lose.

python benchmarks/steering.py [--target pl] [--count 1000] [--seed 1]
"""

import argparse
import time
from collections import Counter

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.refusals import Avoided
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.steering import guard
from fuzzgen.generate.whole_cases import assembly, case
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.files import load_known

WATCHED = ("break", "nested_loops", "init_reuse")
seconds = Counter()
dropped_for = Counter()


def counting_dropped(function):
    """Work inside a dropped piece that was itself dropped counts once."""

    def timed(*arguments):
        start, before = time.process_time(), seconds["dropped"]
        try:
            return function(*arguments)
        except Avoided as avoided:
            lost = time.process_time() - start - (seconds["dropped"] - before)
            seconds["dropped"] += lost
            dropped_for[avoided.trigger] += lost
            raise

    return timed


def count_time(owner, name, label):
    function = getattr(owner, name)

    def timed(*arguments):
        start = time.process_time()
        result = function(*arguments)
        seconds[label] += time.process_time() - start
        return result

    setattr(owner, name, timed)


def draw(config, target, avoid, count):
    features, start = Counter(), time.process_time()
    programs = (case.generate(*config.place(number), target, avoid) for number in range(count))
    for program in programs:
        paused = time.process_time()
        features.update(program.features)
        start += time.process_time() - paused
    return features, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="pl", choices=TARGETS)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    target, count = TARGETS[arguments.target], arguments.count
    config, avoid = load_config("all", target).reseeded(arguments.seed), load_known(target.name).avoid
    free, free_seconds = draw(config, target, [], count)
    attempt = Builder.attempt
    Builder.attempt = lambda b, name, build: attempt(b, name, counting_dropped(build))
    case._try_once = counting_dropped(case._try_once)
    count_time(guard.Guard, "_repaired", "matching and repairing")
    count_time(assembly, "validate", "evaluating a repaired case again")
    steered, total = draw(config, target, list(avoid), count)

    print(f"A case takes {1000 * total / count:.1f} ms, and {1000 * free_seconds / count:.1f} ms if it avoids nothing.")
    for label, spent in seconds.most_common():
        print(f"  {label}: {spent / total:.1%}")
    by_bug = Counter()
    for trigger, spent in dropped_for.items():
        by_bug[avoid[trigger]] += spent
    print("Most time is dropped for:", ", ".join(f"{bug} {spent / total:.1%}" for bug, spent in by_bug.most_common(12)))
    starved = [name for name in free if steered[name] < free[name] / 2]
    for name in dict.fromkeys([*(each for each in WATCHED if free[each]), *starved]):
        print(f"{name}: {steered[name]} cases, against {free[name]} that avoid nothing")


if __name__ == "__main__":
    main()
