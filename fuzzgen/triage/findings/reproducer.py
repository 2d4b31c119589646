"""Writes test_repro.py: a generated module that is an ordinary pytest test too."""

from fuzzgen.generate.emit.module import module_context, seal
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.targets.driver import ASSEMBLER, RUNTIME, CompileTest, Harm, Verdict
from fuzzgen.templating import template

_ORIGIN = "A reproducer: this test fails while the bug exists, with or without fuzzgen's pytest plugin."


def reproducer_text(program: Program, outcome: Outcome, mark: str = "") -> str:
    """`mark` is the code of a pytest mark."""
    context = module_context(program, _ORIGIN)
    test = template("report/run_test.py.j2").render()
    if own := compile_test_of(program, outcome):
        context["program"], test = own.program, own.test
    module = template("module.py.j2").render(context)
    return seal(f"{module}{mark and mark + chr(10) * 2}{test.strip()}\n\n\nCASE = {to_json(program.case)!r}\n")


def compile_test_of(program: Program, outcome: Outcome) -> CompileTest | None:
    """There is one if the compiler itself raises. An error that names no cause may come from running the program."""
    if outcome.verdict not in (Verdict.CRASH, Verdict.REJECTED) or not outcome.names_cause:
        return None
    if outcome.stage in (ASSEMBLER, RUNTIME):
        return None
    if outcome.harm is Harm.POOR_REFUSAL:
        # Such a test would go on failing once the compiler refuses the program as it should.
        return None
    context = module_context(program, "")
    text, settings = str(context["program"]), str(context["settings"])
    return program.target.driver().compile_test(text, settings, outcome.check is Check.FULL)
