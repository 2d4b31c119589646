"""Cases that the compiler gets right, and the wheel's interpreter gets wrong unless the tap repairs it."""

from pathlib import Path

import pytest

from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.programs import read_case
from tests.run.projects import needs_wheel

CASES = sorted(Path(__file__).with_name("cases").glob("*.json"))


@needs_wheel
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_case_passes(path):
    outcome = runner_for("cann").check(program_job(read_case(path)), Options(60, latency=False, locate=False))
    assert outcome.verdict is Verdict.PASS, outcome.story()
