"""One pytest run and one `fuzzgen run` on the installed compiler, with a module for each way to fail."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fuzzgen.ir.case import Role
from fuzzgen.ir.index import Arith
from fuzzgen.ir.nodes import Apply, Load, Loop, Retile, Store
from fuzzgen.targets.registry import TARGETS
from tests.cases import LOAD, OUT, VARIANTS, X, case_of, doubling, store, with_variants_to_apply
from tests.run.projects import COMPILER, Project, needs_compiler, needs_wheel, text_of

pytestmark = needs_compiler

SQUARE = (32, 32)
MISCOMPILES = ("constants", "overrun")


def starting_with(text, code):
    return text.replace("\nOUTPUTS = ", f"\n{code}\nOUTPUTS = ", 1)


def too_strict(op):
    """Fails on any compiler without an edit, since FP32 cannot hold the result."""
    return text_of(case_of(LOAD, Apply("v1", op, ("v0",)), store("v1"), target=COMPILER, atol=0.0))


def portable_modules():
    good = text_of(doubling(target=COMPILER))
    rows = (Arith("*", "i0", 16), 0)
    trip = (replace(LOAD, offsets=rows), Apply("v1", "neg", ("v0",)), Store("v1", "out0", rows))
    tall = tuple(replace(each, shape=(64, 32)) for each in (X, OUT))
    tiled = text_of(case_of(Loop("i0", 0, 4, 1, trip), tensors=tall, target=COMPILER))
    body = (LOAD, Apply("v1", "neg", ("v0",)), store("v1"), Apply("v2", "abs", ("v0",)), store("v2", "out1"))
    two = text_of(case_of(*body, tensors=(X, OUT, replace(OUT, name="out1")), target=COMPILER))
    variants = tuple(name for name in VARIANTS if name in TARGETS[COMPILER].features)
    return {
        "wrong_op": good.replace(".mul(", ".add(", 1),
        "last_element": tiled.replace("\n\n\nCASE = ", "\n    out0[-1, -1] += 1e-5\n\n\nCASE = "),
        "unwritten": re.sub(r"(?:pl\.store|pypto\.assemble)\(v2, \[0, 0\], (\w+)\)", _no_store, two),
        "segfault": starting_with(good, "import ctypes; ctypes.string_at(0)"),
        "hang": starting_with(good, "import time; time.sleep(600)"),
        "memory": starting_with(good, "import numpy; numpy.empty(7 << 30, 'uint8')"),
        "bad_golden": good.replace("torch.mul(v0, 2.0)", "v0 / 0"),
        "known": too_strict("exp"),
        "known_reformatted": too_strict("exp").replace("\nOUTPUTS = ", "\n# A note.\nOUTPUTS   =   "),
        "known_edited": starting_with(too_strict("exp"), "EDITED = True"),
        "limit": too_strict("sin"),
        "in_variants": text_of(with_variants_to_apply(target=COMPILER, variants=variants)),
        "z_last": good,
    }


def _no_store(call):
    return call[1] if COMPILER == "pl" else "pass"


def miscompiled_modules():
    x, out = (replace(each, shape=SQUARE) for each in (X, OUT))
    load = Load("v0", "x0", (0, 0), SQUARE)
    constants = [Retile(32, 32), load]
    for n, constant in enumerate((1e-7, 3e-7)):
        scaled = (Apply(f"a{n}", "muls", ("v0",), constant), Apply(f"b{n}", "muls", (f"a{n}",), 1e7))
        constants += [*scaled, store(f"b{n}", f"out{n}")]
    top = Apply("v2", "slice", ("v1",), shape=(24, 32), offsets=(0, 0))
    overrun = (Retile(16, 32), load, Apply("v1", "muls", ("v0",), 2.0), top, store("v2"))
    return {
        "constants": text_of(case_of(*constants, tensors=(x, out, replace(out, name="out1")), target="cann")),
        "overrun": text_of(case_of(*overrun, tensors=(x, replace(x, name="out0", role=Role.INOUT)), target="cann")),
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("verdicts"))
    for name, text in (portable_modules() | (miscompiled_modules() if COMPILER == "cann" else {})).items():
        project.add(name, text)
    shared = {"title": "For the test", "target": COMPILER, "compiler": "any", "failures": ["^mismatch"]}
    entries = [
        {"id": "exp", "triggers": [["op:exp"]], **shared},
        {"id": "sin", "triggers": [["op:sin"]], "kind": "checker_limit", **shared},
    ]
    (project.work / "known_bugs.json").write_text(json.dumps({"format": 1, "entries": entries}))
    return project


def finished(project, command):
    done = project.run(command)
    assert "Results: " in done.stdout, done.stdout
    results = project.results()[-1]
    return SimpleNamespace(status=done.returncode, output=done.stdout, results=results, cases=results["cases"])


@pytest.fixture(scope="module")
def under_pytest(project):
    return finished(project, "pytest generated -v --fuzz-no-latency --fuzz-timeout 10")


@pytest.fixture(scope="module")
def without_known(project):
    names = ["known", "z_last", *MISCOMPILES * (COMPILER == "cann")]
    paths = " ".join(f"generated/test_{name}.py" for name in names)
    return finished(project, f"fuzzgen run {paths} --no-known --no-latency --jobs 1")


@pytest.mark.parametrize(
    ("name", "verdict", "status", "words"),
    [
        ("wrong_op", "mismatch", "FAILED", "512 of 512 elements are off"),
        ("last_element", "mismatch", "FAILED", "1 of 2048 elements are off\n  worst at [63, 31]"),
        ("unwritten", "mismatch", "FAILED", "out1 [16, 32]: 512 of 512 elements are off, and hold what they held"),
        ("segfault", "crash", "FAILED", "SIGSEGV"),
        ("hang", "timeout", "FAILED", "no answer in 10 s"),
        ("memory", "crash", "FAILED", "allocate"),
        ("bad_golden", "error", "ERROR", "not finite"),
        ("known", "known", "XFAIL", "For the test"),
        ("known_reformatted", "known", "XFAIL", "For the test"),
        ("known_edited", "mismatch", "FAILED", "elements are off"),
        ("limit", "inconclusive", "SKIPPED", "For the test"),
        ("in_variants", "pass", "PASSED", ""),
        ("z_last", "pass", "PASSED", ""),
    ],
)
def test_each_module_gets_its_verdict_whatever_ran_before_it(under_pytest, name, verdict, status, words):
    case = under_pytest.cases[name]
    assert case["verdict"] == verdict and words in case.get("message", ""), case
    assert f"::test_{name} {status}" in under_pytest.output
    assert under_pytest.results["failures"].get(name, {"status": "pass"}) == {"status": verdict}


def test_a_mismatch_tells_its_whole_story(under_pytest):
    story = r"worst at \[.*\]: got .*, expected .*, tolerance .*\n  MAE .*, RMSE .*, max error .*, cosine "
    assert under_pytest.status == 1 and re.search(story, under_pytest.output)
    assert "The module was edited, so its own ATOL and RTOL apply." in under_pytest.output


def test_without_latency_no_case_has_one(under_pytest):
    assert under_pytest.results["results"] == {}


def test_crashes_and_hangs_leave_nothing_behind(project, under_pytest):
    assert project.litter() == set()


def test_run_fails_on_a_known_bug_when_told_to_suppress_none(without_known):
    assert (without_known.cases["known"]["verdict"], without_known.cases["z_last"]["verdict"]) == ("mismatch", "pass")
    assert without_known.status == 1 and "fuzzgen reduce generated/test_known.py" in without_known.output


@needs_wheel
@pytest.mark.parametrize("name", MISCOMPILES)
def test_a_real_miscompile_is_caught_and_its_pass_is_named(under_pytest, without_known, name):
    case = without_known.cases[name]
    assert case["verdict"] == "mismatch" and case["stage"] != "front end"
    assert f"first bad stage: {case['stage']}" in without_known.output
    assert under_pytest.cases[name]["verdict"] == "known"
