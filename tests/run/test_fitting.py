from dataclasses import replace

import pytest

from fuzzgen.generate.emit.module import bare_text, module_text
from fuzzgen.run import fitting
from fuzzgen.run.generated import module_job, program_job
from fuzzgen.run.job import Job
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.targets.dialect import installed
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.registry import TARGETS
from tests.dialects import dialect

PL = TARGETS["pl"]
PROGRAM = elementwise_probe(PL, "add")
RENAMED = dialect(moved={"pl.add": "pl.plus"}, names={"pl.add": "pl.plus"})


@pytest.fixture
def use(monkeypatch):
    monkeypatch.setitem(installed._in_use, "pl", dialect())
    return lambda compiler: installed.use_dialect("pl", compiler)


@pytest.mark.parametrize("make", [program_job, lambda each: module_job("t", module_text(each, ""), each)])
def test_a_job_is_written_again_for_the_compiler_that_runs_it(use, make):
    old = make(PROGRAM)
    assert fitting.fitted(old, PL) is old
    use(RENAMED)
    new = fitting.fitted(old, PL)
    assert "pl.plus(" in new.source and ("def golden" in new.source) == ("def golden" in old.source)
    assert fitting.fitted(new, PL) is new
    use(dialect())
    assert "pl.add(" in fitting.fitted(new, PL).source


def test_a_case_with_a_word_that_is_gone_is_inconclusive_and_says_which(use):
    use(dialect(moved={"pl.add": "pl.plus"}))
    with pytest.raises(Failure) as raised:
        fitting.fitted(program_job(PROGRAM), PL)
    assert (raised.value.verdict, raised.value.symptom) == (Verdict.INCONCLUSIVE, "drift: the compiler has no pl.add")
    assert bare_text(PROGRAM, RENAMED) != bare_text(PROGRAM)


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [("no mode 'rint'", ['pl.cast(mode="rint")']), ("mode 'rint' is not for INT8", []), ("a bad shape", [])],
)
def test_a_refusal_is_drift_only_if_a_made_up_word_gets_the_same(use, refusal, expected):
    def compiler(job):
        return f"no mode {job.source.rpartition('=')[2].rstrip(')')}"

    job = Job("t", 'y = pl.cast(x, pl.INT8, mode="rint")', None, None)
    assert fitting.drift_behind(Failure(Verdict.REJECTED, "", refusal), job, PL, compiler) == expected
    broken = Job("t", f'BREAKS = "a rule"\n{job.source}', None, None)
    assert fitting.drift_behind(Failure(Verdict.REJECTED, "", refusal), broken, PL, compiler) == []


def test_a_refusal_of_a_known_form_is_drift_only_on_a_compiler_that_refuses_its_probe(use):
    name = "statements in the body of pl.spmd"
    refusal = Failure(Verdict.REJECTED, "", "pl.spmd() body must contain exactly one statement, got 4")
    assert fitting.drift_behind(refusal, Job("t", "", None, None), PL, None) == []
    use(replace(dialect(), survey=replace(dialect().survey, forms=[name])))
    assert fitting.drift_behind(refusal, Job("t", "", None, None), PL, None) == [name]
