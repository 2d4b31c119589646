"""The verdict on one generated module, with known bugs taken into account."""

import ast
import shlex
from collections.abc import Callable
from dataclasses import replace

from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import REPRODUCER_TEST, Module, is_reproducer
from fuzzgen.generate.program import Program
from fuzzgen.run.generated import by_the_rules, edited_module_job, module_job
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.runner import AnyRunner, Options, Runner
from fuzzgen.targets.driver import Verdict

Suppress = Callable[[Program, Outcome, AnyRunner, Options], Outcome | None]
"""It gives the verdict on a failure whose cause is a known bug, and None for any other."""


def check_module(runner: Runner, module: Module, options: Options, suppress: Suppress) -> Outcome:
    try:
        program = module.unedited()
    except InputError as error:
        return Outcome(Verdict.ERROR, "unreadable case", str(error))
    if program is None:
        return _check_edited(runner, module, options)
    job = module_job(module.name, module.text, program)
    outcome = by_the_rules(program, runner.check(job, replace(options, locate=False)))
    if outcome.verdict not in FAILING:
        return outcome
    # A reproducer is there to be red while its bug exists.
    if not is_reproducer(module.text) and (as_known := suppress(program, outcome, runner, options)):
        return as_known
    advice = f"to shrink it: fuzzgen reduce {shlex.quote(str(module.path))}"
    return replace(runner.located(job, options, outcome), advice=advice)


def _check_edited(runner: Runner, module: Module, options: Options) -> Outcome:
    if test := _added_test(module.text):
        message = f"`{test}` would never run: a generated module is one test. Move it to a file of its own."
        return Outcome(Verdict.ERROR, "added test", message)
    outcome = runner.check(edited_module_job(module.name, module.text), options)
    if outcome.verdict not in FAILING:
        return outcome
    return replace(outcome, advice="The module was edited, so its own ATOL and RTOL apply.")


def _added_test(text: str) -> str | None:
    """Returns the name of a function or method that pytest or unittest would take for a test, at any depth."""
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return None  # Running it reports that.
    names = (node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef))
    return next(
        (name for name in names if name.startswith(("test", "Test", "runTest")) and name != REPRODUCER_TEST), None
    )
