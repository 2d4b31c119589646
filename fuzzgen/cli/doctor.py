"""`fuzzgen doctor`: reports what is installed and what can run."""

import textwrap

import click

from fuzzgen.cli import options
from fuzzgen.doctor.checks import State, plan, run_checks
from fuzzgen.doctor.installation import observe
from fuzzgen.doctor.lacking import lacking_ops
from fuzzgen.errors import NothingMeasured
from fuzzgen.runner.runner import runner_for
from fuzzgen.runner.workers import cores
from fuzzgen.targets.registry import TARGETS, installed

_ONLY_COUNTED = (State.TAKEN, State.PRESENT)
_ALWAYS_SHOWN = (State.TAKEN, State.DRIFTED, State.FIXED)
_DETAIL_SHOWN = 240


@click.command()
@click.option("--quick", is_flag=True, help="Only say what is installed. Compile nothing.")
@click.option("--strict", is_flag=True, help="Exit 1 also if an op or feature gives wrong values or crashes.")
@options.jobs
@options.timeout
def command(quick: bool, strict: bool, jobs: int | None, timeout: float) -> None:
    """Say what is installed and what can run."""
    target = installed()
    found = list(observe(target))
    for observation in found:
        click.echo(f"{observation.subject:11}{observation.text}")
    if target is None:
        ways = "".join(f"\n  {each.name}: {each.how_to_install}" for each in TARGETS.values())
        raise NothingMeasured(f"no compiler is installed, so no case can run here. To get one:{ways}")
    if any(observation.blocks for observation in found):
        raise NothingMeasured("no case can run until what is missing is installed")
    if quick:
        return
    checks = plan(target, timeout)
    # Before the workers are forked, so that they share one import of the compiler and one self-test.
    runner_for(target.name)
    click.echo(f"{'self-test':11}passed: a right and a wrong program were told apart")
    results = list(options.progress(run_checks(checks, jobs or cores()), len(checks), "Probing"))
    for state in State:
        listed = [result for result in results if result.state is state]
        if listed or state in _ALWAYS_SHOWN:
            click.echo(f"\n{state.value}: {len(listed)}")
        for result in () if state in _ONLY_COUNTED else listed:
            click.echo(f"  {result.subject}: {textwrap.shorten(result.detail, _DETAIL_SHOWN)}")
    lacking = lacking_ops(target, (name for result in results for name in result.functions))
    click.echo(f"\nOps of the compiler that fuzzgen does not write: {len(lacking)}")
    click.echo(textwrap.fill(" ".join(lacking), 100, initial_indent="  ", subsequent_indent="  "))
    failing = (State.DRIFTED, State.FAILING) if strict else (State.DRIFTED,)
    if any(result.state in failing for result in results):
        raise SystemExit(1)
