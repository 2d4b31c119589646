"""Jobs for generated cases, with values from the oracle or from a module's own PyTorch golden."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzgen.generate.emit.module import bare_text, module_context
from fuzzgen.generate.program import Program, outputs_on_device
from fuzzgen.ir.case import Case
from fuzzgen.ir.types import Invalid
from fuzzgen.oracle.compare import beyond
from fuzzgen.oracle.evaluate import plain_tolerance, tolerance
from fuzzgen.oracle.inputs import INTEGER_POISON, NUMPY_DTYPES, draw
from fuzzgen.run.job import Given, Job, Load
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.reference import Reference, Tolerance
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.tensors import Arguments, Tensors, as_numpy, as_torch, tensors_of
from fuzzgen.templating import template

_FLOAT64_NOISE = 1e-9


def program_job(program: Program) -> Job:
    """The job is compared with the oracle's values directly, which saves writing and running a golden."""
    arguments, reference = Given(oracle_arguments(program)), Given(oracle_reference(program))
    return Job(
        program.name,
        bare_text(program),
        arguments,
        reference,
        program.case.full_checks,
        shares_process=True,
        program=program,
    )


def module_job(name: str, text: str, program: Program) -> Job:
    """It is a job for a module that still says what its case says: its golden, with the oracle's tolerances."""
    reference = partial(checked_golden, program)
    return Job(name, text, module_arguments, reference, program.case.full_checks, shares_process=True, program=program)


def golden_job(program: Program) -> Job:
    """Only its reference can be made. It has no program, which the compiler might refuse."""
    context = module_context(program, "") | {"imports": "", "settings": "", "program": ""}
    return replace(module_job(program.name, template("module.py.j2").render(context), program), program=None)


def edited_module_job(name: str, text: str) -> Job:
    """It has its golden, with its own ATOL and RTOL."""
    return Job(name, text, module_arguments, _golden_with_own_tolerances)


def by_the_rules(program: object, outcome: Outcome) -> Outcome:
    """The compiler is not to blame for a stored case that breaks one of its rules."""
    if not (isinstance(program, Program) and program.broken_rule and outcome.verdict in FAILING):
        return outcome
    message = f"The case breaks a rule of its target: {program.broken_rule}.\n{outcome.story()}"
    return Outcome(Verdict.INCONCLUSIVE, "the case breaks a rule", message)


def oracle_arguments(program: Program) -> Arguments:
    """Outputs start poisoned."""
    arguments: Arguments = {}
    for tensor in program.case.given_tensors:
        poison = INTEGER_POISON.get(tensor.dtype, np.nan)
        values = draw(tensor) if tensor.fill else np.full(tensor.shape, poison)
        arguments[tensor.name] = values.astype(NUMPY_DTYPES[tensor.dtype])
    return arguments | {argument.name: argument.value for argument in program.case.arguments}


def oracle_reference(program: Program) -> Reference:
    expected = {name: each.value for name, each in program.outputs.items()}
    tolerances = {name: tolerance(program.case, each) for name, each in program.outputs.items()}
    on_device = partial(_device_tolerances, program.case) if program.estimated_ops else None
    return Reference(expected, tolerances, program.order, on_device)


def _device_tolerances(case: Case) -> dict[str, Tolerance]:
    try:
        return {name: tolerance(case, each) for name, each in outputs_on_device(case).items()}
    except Invalid as error:
        message = f"The device only estimates some ops of this case. With their error, {error}."
        raise Failure(Verdict.INCONCLUSIVE, "no bound on a device", message) from None


def module_arguments(load: Load) -> Arguments:
    return {name: as_numpy(value) for name, value in load().make_arguments().items()}


def checked_golden(program: Program, load: Load, arguments: Arguments) -> Reference:
    """Raises `Failure` if PyTorch and the oracle disagree."""
    expected = _run_golden(load, arguments)
    for name, bounded in program.outputs.items():
        noise = _FLOAT64_NOISE * np.abs(bounded.value)
        if beyond(expected[name], bounded.value, bounded.slack + noise).any():
            raise Failure(Verdict.ERROR, "goldens differ", f"PyTorch and NumPy disagree about {name}.")
    return replace(oracle_reference(program), expected=expected)


def _golden_with_own_tolerances(load: Load, arguments: Arguments) -> Reference:
    module = load()
    for name in ("ATOL", "RTOL"):
        value = getattr(module, name, None)
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise Failure(Verdict.ERROR, "bad tolerance", f"{name} is {value!r}. Give a finite number from 0 up.")
    expected = _run_golden(load, arguments)
    largest = max(1.0, *(float(np.abs(each).max()) for each in expected.values()))
    for name, value, too_wide in (("ATOL", module.ATOL, largest), ("RTOL", module.RTOL, 1.0)):
        if value >= too_wide:
            message = f"{name} is {value!r}, so outputs of zeros would pass. Give less than {too_wide:g}."
            raise Failure(Verdict.ERROR, "bad tolerance", message)
    tolerances = {name: plain_tolerance(each, module.ATOL, module.RTOL) for name, each in expected.items()}
    return Reference(expected, tolerances)


def _run_golden(load: Load, arguments: Arguments) -> Tensors:
    """Runs it in float64."""
    module = load()
    wide = {name: each.astype(np.float64) for name, each in tensors_of(arguments).items()}
    module.golden(*map(as_torch, (arguments | wide).values()))
    expected = {name: wide[name] for name in module.OUTPUTS}
    if not expected or not all(np.isfinite(each).all() for each in expected.values()):
        raise Failure(Verdict.ERROR, "bad golden", "The golden names no output, or leaves one not finite.")
    return expected
