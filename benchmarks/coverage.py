"""How much of each compiler's language the generator reaches when it avoids nothing. It needs no compiler.

python benchmarks/coverage.py [--count 10000] [--target pl]
"""

import ast
import textwrap
from collections import Counter
from itertools import combinations

import click

from fuzzgen.cli.options import progress
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.emit.module import program_text
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.targets.registry import TARGETS

SHARE_CASES = 1000
"""Shares and functions are counted in the first cases only, since printing a program costs more than drawing it."""
LEAST_SHARE = 0.01


def functions(program):
    """The compiler's functions that its statements call. Decorators and types are not counted."""
    tree = ast.parse(program_text(program)[2])
    bodies = (each for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for each in node.body)
    names = {ast.unparse(node.func) for body in bodies for node in ast.walk(body) if isinstance(node, ast.Call)}
    return {name for name in names if name.startswith(("pl.", "pypto.")) and name.rpartition(".")[2].islower()}


def show(title, cells):
    print(textwrap.fill(f"{title}: {' '.join(cells) or 'none'}", 120, subsequent_indent="  "))


def measure(config, target, count):
    """Rewrites and broken rules are left out, since a campaign adds most of them to finished cases."""
    features = sorted(each for each in target.features if not FEATURES[each].is_rewrite)
    seen, pairs, called = Counter(), set(), set()
    for number in progress(range(count), count, target.name):
        program = generate(*config.place(number), target)
        pairs.update(combinations(program.features, 2))
        if number < SHARE_CASES:
            seen.update(program.features)
            called |= functions(program)
    first = min(count, SHARE_CASES)
    print(f"## {target.name}")
    show(f"share of {first} cases", [f"{each}:{seen[each] / first:.1%}" for each in features])
    show(f"below {LEAST_SHARE:.0%}", [each for each in features if seen[each] < LEAST_SHARE * first])
    # Pairs that exclude each other are counted too, so this is a lower bound on the share of those that can meet.
    possible = set(combinations(features, 2))
    met = len(possible & pairs)
    print(f"pairs met in {count} cases: {met} of {len(possible)} ({met / len(possible):.1%})")
    missing = Counter(each for pair in sorted(possible - pairs) for each in pair)
    show("most pairs missing", [f"{each}:{number}" for each, number in missing.most_common(12)])
    show(f"{len(called)} distinct functions in {first} cases", sorted(called))


@click.command()
@click.option("--config", default="all", show_default=True)
@click.option("--target", "targets", type=click.Choice(list(TARGETS)), multiple=True, default=list(TARGETS))
@click.option("--count", type=click.IntRange(1), default=10_000, show_default=True, help="Cases for the pairs.")
def main(config, targets, count):
    for name in targets:
        measure(load_config(config), TARGETS[name], count)


if __name__ == "__main__":
    main()
