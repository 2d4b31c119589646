"""The verdict on one generated module, with known bugs taken into account."""

import ast
import shlex
from dataclasses import replace

from fuzzgen.campaign.attribution import Failing
from fuzzgen.campaign.checking import Checker
from fuzzgen.campaign.rechecking import every_check
from fuzzgen.campaign.reproducer import TEST_NAME, is_reproducer
from fuzzgen.emit.module import Module
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known
from fuzzgen.runner.generated import edited_module_job, module_job, program_job
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import Options, Runner
from fuzzgen.suite.excusing import excused
from fuzzgen.targets.driver import Verdict


def check_module(runner: Runner, module: Module, options: Options, known: Known) -> Outcome:
    try:
        program = module.unedited()
    except InputError as error:
        return Outcome(Verdict.ERROR, "unreadable case", str(error))
    if program is None:
        return _check_edited(runner, module, options)
    job = module_job(module.name, module.text, program)
    outcome = runner.check(job, replace(options, locate=False))
    if outcome.verdict not in FAILING:
        return outcome
    # A reproducer is there to be red while its bug exists.
    if not is_reproducer(module.text) and (excuse := _excused(runner, Failing(program, outcome), options, known)):
        return excuse
    advice = f"to shrink it: fuzzgen reduce {shlex.quote(str(module.path))}"
    return replace(runner.located(job, options, outcome), advice=advice)


def _excused(runner: Runner, failing: Failing, options: Options, known: Known) -> Outcome | None:
    if not failing.suspects(known):
        return None
    checker = Checker.for_failure(runner, failing.program, failing.outcome, options)
    # Entries are about what the CPU shows, so their reproducers need no platform.
    every = every_check(options.timeout)
    return excused(failing, known, checker.quickly, lambda program: runner.check(program_job(program), every))


def _check_edited(runner: Runner, module: Module, options: Options) -> Outcome:
    if test := _added_test(module.text):
        message = f"`{test}` would never run: a generated module is one test. Move it to a file of its own."
        return Outcome(Verdict.ERROR, "added test", message)
    outcome = runner.check(edited_module_job(module.name, module.text), options)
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
    return next((name for name in names if name.startswith(("test", "Test", "runTest")) and name != TEST_NAME), None)
