"""Plants faults in `pl`, and counts the groups that their findings form.

python benchmarks/grouping.py [--failures 8] [SCENE...]

A fault in code that many passes share should give one group. Two faults with one symptom should stay apart. No file of
the compiler is touched.
"""

import argparse
import multiprocessing
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

from planted_changes import CHANGES, plant_on_import, segfault, when_emitted_code_has, wrap

from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import FAILING
from fuzzgen.run.runner import Options, Runner
from fuzzgen.triage.checking import Checker, Failing
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.findings.finding import write_finding
from fuzzgen.triage.findings.groups import grouped
from fuzzgen.triage.known.files import load_known
from fuzzgen.triage.triage import triage

REBUILDING = {"Simplify", "UnrollLoops", "LowerPipelineLoops", "FlattenTileNdTo2D", "ConvertTensorToTileOps"}
REBUILDING |= {"CtrlFlowTransform", "InferTileMemorySpace", "OptimizeOrchTensors", "LowerAutoVectorSplit"}
MOST_CASES = 400


def in_passes(names, op, fault):
    """Each of these passes, if it changed the program, gives every call of the op to the fault, with its own name."""
    ir, passes = import_module("pypto.ir"), import_module("pypto.pypto_core.passes")
    original, last = ir.PassManager._get_pass_factories, []

    def remember(program):
        last[:] = [program]
        return program

    def rebuild(name, program):
        class Mutator(ir.IRMutator):
            def visit_call(self, call):
                return fault(name, call) if call.op.name == op else call

        return program if ir.structural_equal(last[0], program) else Mutator().visit_program(program)

    def whole(make):
        step = make()
        transform = lambda program: rebuild(step.get_name(), step(remember(program)))  # noqa: E731
        sets = step.get_required_properties(), step.get_produced_properties(), step.get_invalidated_properties()
        return passes.create_program_pass(transform, step.get_name(), passes.PassProperties(*sets))

    def factories(*arguments, **keywords):
        usual = original(*arguments, **keywords)
        return tuple(partial(whole, make) if make().get_name() in names else make for make in usual)

    ir.PassManager._get_pass_factories = staticmethod(factories)


def raising_in(file, error):
    """Returns a function that raises from a line of that file of the compiler."""
    code = compile(f"def fault(*arguments, **keywords):\n    raise {error}", f"/pypto/{file}", "exec")
    exec(code, names := {"__name__": "pypto.planted"})
    return names["fault"]


def masked(name, call):
    try:
        raise TypeError(f"clone(): incompatible function arguments for {call.op.name}")
    finally:
        raise RuntimeError(f"{name} has left a scope open")


def swapped(_, call):
    return type(call)(call.op, call.args[::-1], call.kwargs, call.type, call.span)


def faulty_binding():
    def create(original, name, arguments, *rest):
        if len(arguments) == 3:
            raise TypeError("create_op_call(): incompatible function arguments. The following types are supported")
        return original(name, arguments, *rest)

    wrap("pypto.pypto_core.ir", "create_op_call", create)


def refusing(op):
    wrap("pypto.ir.op.tile_ops", op, raising_in(f"ir/op/{op}.py", "ValueError('this op is not supported here')"))


def both(first, second):
    return lambda: (first(), second())


CHECK = raising_in("ir/clone.py", "RuntimeError(f'Internal error: {arguments[0]} cannot clone {arguments[1].args[0]}')")
SHARED = {
    "failed_check": (partial(in_passes, REBUILDING, "tile.mul", CHECK), ["mul"]),
    "masked_error": (partial(in_passes, REBUILDING, "tile.mul", masked), ["mul"]),
    "segfault": (partial(in_passes, REBUILDING, "tile.exp", segfault), ["exp"]),
    "wrong_clone": (partial(in_passes, REBUILDING, "tile.sub", swapped), ["sub"]),
    "binding": (faulty_binding, ["slice", "transpose", "select", "for_loop"]),
}
PAIRS = {
    "two_wrong_ops": (both(CHANGES["pl"]["wrong_op"], CHANGES["pl"]["swapped_operands"]), ["row_sum", "sub"]),
    "two_segfaults": (
        both(*(partial(when_emitted_code_has, op, segfault) for op in ("pto.tconcat ", "pto.tsqrt "))),
        ["concat", "sqrt"],
    ),
    "two_refusals": (both(partial(refusing, "transpose"), partial(refusing, "sqrt")), ["transpose", "sqrt"]),
    "two_wrong_passes": (
        both(*(partial(in_passes, {name}, "tile.sub", swapped) for name in ("UnrollLoops", "LowerPipelineLoops"))),
        ["unroll", "pipeline"],
    ),
    "two_ops_in_one_pass": (
        both(*(partial(in_passes, {"InitMemRef"}, op, segfault) for op in ("tile.exp", "tile.abs"))),
        ["exp", "abs"],
    ),
}
"""Each scene has what plants its faults, and the ops or features that its cases favour in turn."""


def play(name, most_failures):
    plant, favoured = (SHARED | PAIRS)[name]
    plant_on_import(plant)
    runner, known = Runner("pl", under_review=60), load_known("pl")
    entries, options = load_config("all", runner.target).entries, Options(60, False, False, False)
    findings, failures = {}, 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(MOST_CASES):
            focus = [favoured[number % len(favoured)]]
            program = generate(entries[number % len(entries)], number, runner.target, list(known.avoid), focus)
            failing = Failing(program, runner.check(program_job(program), options))
            if failing.outcome.verdict not in FAILING:
                continue
            evidence = triage(failing, Checker.of(failing, runner, options), known)
            failures += isinstance(evidence, Evidence)
            if isinstance(evidence, Evidence) and evidence.id not in findings:
                findings[evidence.id] = write_finding(Path(folder, evidence.id), evidence, runner.compiler)
            if failures == most_failures:
                break
    groups = grouped(findings.values())
    print(f"{name}: {failures} failures, {len(findings)} findings, {len(groups)} groups", flush=True)
    for number, group in enumerate(groups, 1):
        print(*(f"  {number}. {each.title:.150}" for each in group), sep="\n", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("scenes", nargs="*", default=[*SHARED, *PAIRS])
    parser.add_argument("--failures", type=int, default=8)
    arguments = parser.parse_args()
    for name in arguments.scenes:
        process = multiprocessing.get_context("fork").Process(target=play, args=(name, arguments.failures))
        process.start()
        process.join()


if __name__ == "__main__":
    main()
