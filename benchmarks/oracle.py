"""The oracle's false alarms and sensitivity. docs/figures.md defines both. It needs no compiler.

python benchmarks/oracle.py false-alarms --config all --target pl --count 2500
python benchmarks/oracle.py sensitivity --config all --target pl --count 1000
"""

from collections import Counter, defaultdict
from dataclasses import replace
from random import Random

import click
import numpy as np
import torch

from fuzzgen.cli import options
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.emit.golden import TORCH_DTYPES, GoldenWriter, golden_text
from fuzzgen.generate.program import check_types
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.nodes import Apply, Load
from fuzzgen.ir.types import INTEGERS, DType, Invalid, Tile
from fuzzgen.ir.walk import rewrite, walk
from fuzzgen.ops import OPS
from fuzzgen.ops.numbers import FORMATS, Bounded
from fuzzgen.oracle.compare import beyond
from fuzzgen.oracle.evaluator import Evaluator
from fuzzgen.oracle.memory import Memory
from fuzzgen.run.generated import oracle_arguments, oracle_reference
from fuzzgen.targets.registry import choose
from fuzzgen.targets.writing.code import assign

DTYPES = {**TORCH_DTYPES, DType.MASK: "torch.bool", DType.PAIRS: "torch.float32", DType.FP8: "torch.float32"}
"""An FP8 operand is held with its scales applied, which FP8 itself could not hold."""
CLASSES = ("FP32", "exact", "FP16", "BF16", "INT32")
MOVED_ULPS = 4
CHANGE_TRIES = 30


class OwnDtypeWriter(GoldenWriter):
    """The golden with each value in its own dtype, and a call of `disturb` after each op."""

    def row(self, node):
        text, form = super().row(node), OPS[node.op].form.family
        # A cast rounds once, which its several torch calls do only in float64. The cube unit accumulates in FP32.
        on_the_cube = form.startswith("matmul") or self.tile(node.name).dtype is DType.FP8
        wider = ".double()" if form == "cast" else ".float()" if on_the_cube else ""
        for operand in ("{x}", "{y}", "{z}"):
            text = text.replace(operand, operand + wider)
        return text

    def statement(self, statement, carried):
        code = list(super().statement(statement, carried))
        if isinstance(statement, Apply | Load):
            name = statement.name
            code.append(assign(name, f"{name}.to({DTYPES[self.tile(name).dtype]})"))
        if isinstance(statement, Apply):
            code.append(assign(name, f"disturb({name!r}, locals())"))
        return code


class Disturbance:
    """Moves each op's real result to the last representable value inside the op's allowance."""

    def __init__(self, program, rng):
        self.types, self.rng = program.types, rng
        self.nodes = {node.name: node for node in applies(program.case)}
        self.exceeded = set()
        """The ops whose real rounding was already beyond their allowance. Those elements stay as they are."""

    def __call__(self, name, scope):
        node, real = self.nodes[name], scope[name]
        frame = scope | {each: Bounded(scope[each].double().numpy()) for each in node.args}
        Evaluator(self.types, {}, Memory({})).step(node, frame)
        allowed, format, rounded = frame[name], FORMATS[self.types[name].dtype], real.double().numpy()
        outside = beyond(rounded, allowed.value, allowed.slack)
        if outside.any():
            self.exceeded.add(f"{node.op} in {self.types[name].dtype.value}")
        if allowed.error is None:
            return real
        # One direction for all is the worst for a sum. One for each element tries the most combinations.
        up = self.rng.random(rounded.shape if self.rng.random() < 0.5 else ()) < 0.5
        edge = np.where(up, format.round(allowed.high, np.floor), format.round(allowed.low, np.ceil))
        # An end that is representable itself may be just outside, since float64 rounded it.
        stays = outside | beyond(edge, allowed.value, allowed.slack)
        return torch.from_numpy(np.where(stays, rounded, edge)).to(real.dtype)


def applies(case):
    return [each for kernel in case.kernels for each in walk(kernel.body) if isinstance(each, Apply)]


def run_golden(case, types, arguments, disturb=None):
    """The outputs as float64. With `disturb`, every value is computed in its own dtype."""
    namespace = {"torch": torch, "disturb": disturb}
    exec(golden_text(case, OwnDtypeWriter(types) if disturb else GoldenWriter(types)), namespace)
    given = {
        name: torch.from_numpy(each.astype(np.float64)) if isinstance(each, np.ndarray) else each
        for name, each in arguments.items()
    }
    namespace["golden"](*given.values())
    return {tensor.name: given[tensor.name].numpy() for tensor in case.results}


def fails(outputs, golden, reference):
    return any(beyond(outputs[name], golden[name], reference.tolerances[name]).any() for name in golden)


def false_alarm(program, rng):
    """Whether a correct but unlucky implementation fails the case, and the ops that torch itself rounds too far."""
    reference, disturbance = oracle_reference(program), Disturbance(program, rng)
    golden = run_golden(program.case, program.types, oracle_arguments(program))
    outputs = run_golden(program.case, program.types, oracle_arguments(program), disturbance)
    return fails(outputs, golden, reference), disturbance.exceeded


def another_op(node, program, rng):
    return replace(node, op=rng.choice([op.name for op in OPS.values() if op.form is OPS[node.op].form]))


def another_operand(node, program, rng):
    if not node.args:
        return node
    args, at = list(node.args), rng.randrange(len(node.args))
    args[at] = rng.choice([name for name, each in program.types.items() if each == program.types[args[at]]])
    return replace(node, args=tuple(args))


def moved_constant(node, program, rng):
    return replace(node, scalar=node.scalar * rng.choice((0.95, 1.05))) if isinstance(node.scalar, float) else node


def with_node(block, new):
    return rewrite(block, lambda each: new if isinstance(each, Apply) and each.name == new.name else each)


def mutate(program, change, rng):
    """The old and new statement and the changed case, which is well typed. None if there is no such change."""
    nodes = applies(program.case)
    for old in rng.choices(nodes, k=CHANGE_TRIES) if nodes else ():
        if (new := change(old, program, rng)) != old:
            kernels = tuple(replace(kernel, body=with_node(kernel.body, new)) for kernel in program.case.kernels)
            case = replace(program.case, kernels=kernels)
            try:
                return old, new, case, check_types(case)
            except Invalid:
                continue
    return None


def effect(program, case, types):
    """`still`, `slight` (no element moves by more than 4 ulps), `caught` or `missed`."""
    reference = oracle_reference(program)
    golden = run_golden(program.case, program.types, oracle_arguments(program))
    changed = run_golden(case, types, oracle_arguments(program))
    if all(np.array_equal(changed[name], golden[name]) for name in golden):
        return "still"
    if not any(beyond(changed[t.name], golden[t.name], slight(golden[t.name], t.dtype)).any() for t in case.results):
        return "slight"
    outputs = run_golden(case, types, oracle_arguments(program), lambda name, scope: scope[name])
    return "caught" if fails(outputs, golden, reference) else "missed"


def slight(values, dtype):
    """Any move of an integer counts."""
    return 0.0 if dtype in INTEGERS else MOVED_ULPS * FORMATS[dtype].ulp(values)


def class_of(entry, program):
    """`exact`, or the coarsest dtype that the case computes in."""
    used = {each.dtype.value for each in program.types.values() if isinstance(each, Tile)}
    coarsest = next((name for name in ("BF16", "FP16", "INT32") if name in used), "FP32")
    return "exact" if entry.numerics == "exact" else coarsest


def cases(config, target, seed, count):
    """Drawn as by `fuzzgen emit --no-known`, but without avoiding the checker's limits."""
    loaded = load_config(config).reseeded(seed)
    for number in options.progress(range(count), count, "Measuring"):
        entry, instance = loaded.place(number)
        program = generate(entry, instance, choose(target))
        yield number, class_of(entry, program), program


@click.group()
def main():
    torch.set_num_threads(1)
    np.seterr(all="ignore")


def measurement(function):
    config = click.option("--config", default="all", show_default=True)
    count = click.option("--count", default=1000, show_default=True, help="Cases.")
    return main.command()(config(options.target(options.seed(count(function)))))


@measurement
def false_alarms(**which):
    """Exits with 1 if there is any."""
    seen, alarms, exceeded = Counter(), Counter(), Counter()
    for number, kind, program in cases(**which):
        alarm, ops = false_alarm(program, np.random.default_rng(number))
        seen[kind] += 1
        alarms[kind] += alarm
        exceeded.update(ops)
        if alarm:
            print(f"false alarm in case {number}, {program.name}")
    print("| class | cases | false alarms |\n| --- | --: | --: |")
    for kind in CLASSES:
        print(f"| {kind} | {seen[kind]} | {alarms[kind]} |")
    print("cases in which torch's own rounding is beyond an op's allowance:", dict(exceeded) or "none")
    raise SystemExit(alarms.total() > 0)


@measurement
def sensitivity(**which):
    """Makes one change of each kind to each case that allows it."""
    effects = defaultdict(Counter)
    for number, kind, program in cases(**which):
        rng = Random(number)
        for change in (another_op, another_operand, moved_constant):
            if mutant := mutate(program, change, rng):
                old, new, case, types = mutant
                try:
                    result = effect(program, case, types)
                except (IndexError, RuntimeError):
                    continue  # Another operand as the index of a gather or scatter may be out of range.
                effects[kind][result] += 1
                if result == "missed":
                    sides = (f"{each.op}{(*each.args, each.scalar)}" for each in (old, new))
                    print(f"missed in case {number} ({kind}): {old.name} = {' -> '.join(sides)}")
    print("| class | changes | move nothing | move at most 4 ulps | move more | of those, fail |")
    print("| --- |" + " --: |" * 5)
    for kind in filter(effects.__contains__, CLASSES):
        counts = effects[kind]
        moved, total = counts["caught"] + counts["missed"], counts.total()
        shares = " | ".join(f"{counts[each]} ({counts[each] / total:.1%})" for each in ("still", "slight"))
        print(f"| {kind} | {total} | {shares} | {moved} | {counts['caught']} ({counts['caught'] / (moved or 1):.1%}) |")


if __name__ == "__main__":
    main()
