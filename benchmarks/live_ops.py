"""How many executed ops cannot change an output, and how common each op is. It needs no compiler.

python benchmarks/live_ops.py --config all --target pl --count 1000
"""

from collections import Counter

import click
import numpy as np
import torch

from fuzzgen.cli import options
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.emit.golden import GoldenWriter, golden_text
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.types import INTEGERS
from fuzzgen.ir.walk import find
from fuzzgen.ops import FORMS
from fuzzgen.oracle.compare import beyond
from fuzzgen.run.generated import oracle_arguments, oracle_reference
from fuzzgen.targets.registry import choose
from fuzzgen.targets.writing.code import assign
from fuzzgen.triage.known.files import load_known

DIRECTIONS = (1, -1)
RAREST = 12


class WatchedWriter(GoldenWriter):
    """The golden, with each op's result passed through `watch`."""

    def statement(self, statement, carried):
        code = list(super().statement(statement, carried))
        if isinstance(statement, Apply):
            code.append(assign(statement.name, f"watch({statement.name!r}, {statement.name})"))
        return code


class Golden:
    """Runs one case, with one op giving a wrong result each time that it is executed."""

    def __init__(self, program):
        self.program, self.reference, self.arguments = program, oracle_reference(program), oracle_arguments(program)
        self.executed, self.wrong, self.direction = set(), None, 0
        self.namespace = {"torch": torch, "watch": self.watch}
        exec(golden_text(program.case, WatchedWriter(program.types)), self.namespace)
        self.right = self.run()

    def watch(self, name, value):
        if self.wrong is None:
            self.executed.add(name)
        if name != self.wrong:
            return value
        if value.dtype is torch.bool:
            return ~value
        # Each element moves by its own amount, or a softmax would undo it.
        step = (value.abs().mean() or 1) * (0.5 + torch.rand(value.shape, generator=torch.manual_seed(0)))
        return value + self.direction * (step.ceil() if self.program.types[name].dtype in INTEGERS else step)

    def run(self):
        given = {
            name: torch.from_numpy(each.astype(np.float64)) if isinstance(each, np.ndarray) else each
            for name, each in self.arguments.items()
        }
        self.namespace["golden"](*given.values())
        return {name: given[name].numpy() for name in self.reference.expected}

    def would_fail(self, wrong, direction):
        self.wrong, self.direction = wrong, direction
        try:
            outputs = self.run()
        except (IndexError, RuntimeError):
            return True  # A wrong index left its table.
        return any(beyond(outputs[name], self.right[name], self.reference.tolerances[name]).any() for name in outputs)


def executed_and_dead(program):
    """The statements that run, and those of them whose wrong result, too high or too low, fails no output."""
    golden = Golden(program)
    nodes = [node for body in program.case.bodies for node in find(body, Apply) if node.name in golden.executed]
    # Such a statement only sets memory aside, and has no value that could be wrong.
    nodes = [node for node in nodes if FORMS[node.op].family != "empty"]
    return nodes, [node for node in nodes if not any(golden.would_fail(node.name, each) for each in DIRECTIONS)]


@click.command()
@click.option("--config", default="all", show_default=True)
@click.option("--count", default=1000, show_default=True, help="Cases.")
@options.target
@options.no_known
def main(config, count, target, no_known):
    torch.set_num_threads(1)
    compiler, loaded = choose(target), load_config(config)
    avoid = load_known(compiler.name, bugs=not no_known).avoid
    executed, dead, cases_with = 0, Counter(), Counter()
    for number in options.progress(range(count), count, "Measuring"):
        nodes, dead_nodes = executed_and_dead(generate(*loaded.place(number), compiler, avoid))
        executed += len(nodes)
        dead.update(node.op for node in dead_nodes)
        cases_with.update({node.op for node in nodes if node not in dead_nodes})
    print(f"{dead.total()} of {executed} executed ops ({dead.total() / executed:.2%}) cannot change an output")
    print("  ", " ".join(f"{op}:{number}" for op, number in dead.most_common()))
    ops = {op for limits in compiler.limits.values() for kernel in limits.kernels.values() for op in kernel.ops}
    ranked = sorted(ops, key=lambda op: (cases_with[op], op))
    print(f"{sum(op in cases_with for op in ops)} of {len(ops)} ops can change an output in some case")
    print(f"the median op does in {cases_with[ranked[len(ranked) // 2]]} of {count} cases, and the rarest in")
    print("  ", " ".join(f"{op}:{cases_with[op]}" for op in ranked[:RAREST]))


if __name__ == "__main__":
    main()
