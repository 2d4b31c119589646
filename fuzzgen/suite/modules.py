"""The verdict on one generated module, with known bugs taken into account."""

import ast
import shlex
from dataclasses import replace

from fuzzgen.emit.module import Module
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known
from fuzzgen.runner.generated import edited_module_job, module_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options, runner_for
from fuzzgen.targets.driver import Verdict


def check_module(module: Module, options: Options, known: Known) -> Outcome:
    try:
        program = module.unedited()
    except InputError as error:
        return Outcome(Verdict.ERROR, "unreadable case", str(error))
    if program is None:
        return _check_edited(module, options)
    runner, job = runner_for(module.target.name), module_job(module.name, module.text, program)
    outcome = runner.check(job, replace(options, locate=False))
    if outcome.verdict not in FAILING:
        return outcome
    if excused := outcome.excused(program.facts, known):
        return excused
    advice = f"to shrink it: fuzzgen reduce {shlex.quote(str(module.path))}"
    return replace(runner.located(job, options, outcome), advice=advice)


def _check_edited(module: Module, options: Options) -> Outcome:
    if test := _added_test(module.text):
        message = f"`{test}` would never run: a generated module is one test. Move it to a file of its own."
        return Outcome(Verdict.ERROR, "added test", message)
    outcome = runner_for(module.target.name).check(edited_module_job(module.name, module.text), options)
    if outcome.verdict not in FAILING:
        return outcome
    return replace(outcome, advice="The module was edited, so its own ATOL and RTOL apply.")


def _added_test(text: str) -> str | None:
    """The name of a function or method that pytest or unittest would take for a test, at any depth."""
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return None  # Running it reports that.
    names = (node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef))
    return next((name for name in names if name.startswith(("test", "Test", "runTest"))), None)
