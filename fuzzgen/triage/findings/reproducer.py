"""Writes test_repro.py: a generated module that is an ordinary pytest test too."""

from fuzzgen.generate.emit.module import module_context, seal
from fuzzgen.generate.program import Program
from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Check, Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.templating import template

_ORIGIN = "A reproducer: this test fails while the bug exists, with or without fuzzgen's pytest plugin."


def reproducer_text(program: Program, outcome: Outcome) -> str:
    context = module_context(program, _ORIGIN)
    test = template("report/run_test.py.j2").render()
    if _compiling_shows(outcome):
        text, settings = str(context["program"]), str(context["settings"])
        if own := program.target.driver().compile_test(text, settings, outcome.check is Check.FULL):
            context["program"], test = own.program, own.test
    module = template("module.py.j2").render(context)
    return seal(f"{module}{test.strip()}\n\n\nCASE = {to_json(program.case)!r}\n")


def _compiling_shows(outcome: Outcome) -> bool:
    """The compiler itself raises or dies. An error that names no cause may come from running the program."""
    return outcome.verdict in (Verdict.CRASH, Verdict.REJECTED) and outcome.names_cause
