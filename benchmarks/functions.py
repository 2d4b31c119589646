"""Which op functions of the installed compiler the generated programs call. It compiles nothing.

python benchmarks/functions.py [--count 1000] [--no-known]
"""

import textwrap
from collections import Counter

import click

from fuzzgen.cli.options import progress
from fuzzgen.doctor.lacking import functions_called
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.emit.module import program_text
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.targets.registry import installed
from fuzzgen.triage.known.files import load_known


def show(title, cells):
    print(textwrap.fill(f"{title}: {' '.join(cells) or 'none'}", 120, subsequent_indent="  "))


@click.command()
@click.option("--config", default="all", show_default=True)
@click.option("--count", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--no-known", is_flag=True, help="Do not avoid known bugs.")
def main(config, count, no_known):
    target = installed()
    if target is None:
        raise click.ClickException("no compiler is installed")
    entries, offered = load_config(config), target.offered_ops()
    avoid = () if no_known else load_known(target.name).avoid
    cases = Counter()
    for number in progress(range(count), count, target.name):
        called = functions_called(program_text(generate(*entries.place(number), target, avoid))[2])
        cases.update(op for op, spellings in offered.items() if not called.isdisjoint(spellings))
    print(f"{target.name}: {count} cases call {len(cases)} of {len(offered)} functions")
    show("cases that call each", [f"{op}:{number}" for op, number in cases.most_common()])
    show("never called", sorted(offered.keys() - cases.keys()))


if __name__ == "__main__":
    main()
