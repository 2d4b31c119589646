"""The action and the workflows of docs/guide/ci.md."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.run.projects import COMPILER, needs_compiler
from tests.test_docs import PAGES, ROOT, examples

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
PULL_REQUEST, NIGHTLY = (YAML(typ="safe").load(text) for text in examples("guide/ci.md", "yaml"))
INSTALL = """#!/bin/sh
mkdir -p $2/bin
cp $1/python $2/bin/python
"""
CONFIG = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 2\nfeatures: transpose\n"
# The shipped reproducers would take most of the time.
PYTHON = f"""#!/bin/sh
if [ "$1" = -m ]; then
  shift 2
  exec {sys.executable} -c '
import dataclasses, pathlib
from fuzzgen.cli import main
from fuzzgen.targets.registry import TARGETS
TARGETS["{COMPILER}"] = dataclasses.replace(TARGETS["{COMPILER}"], known_bugs=pathlib.Path("none"))
main()' "$@"
fi
exec %s "$@"
"""


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")


def script(path, text):
    Path(path).write_text(text)
    Path(path).chmod(0o755)


def commit():
    subprocess.run("git add . && git -c user.name=t -c user.email=t@t commit -qm t", shell=True, check=True)


def run_action(**inputs):
    """Returns the exit status of its script, which gets the inputs as GitHub would give them."""
    values = {name: each.get("default") for name, each in ACTION["inputs"].items()} | {"seed": "7"} | inputs
    step = ACTION["runs"]["steps"][0]
    given = {name: values[re.fullmatch(r"\$\{\{ inputs\.(\S+) \}\}", text)[1]] for name, text in step["env"].items()}
    github = {"GITHUB_STEP_SUMMARY": "../summary.md", "GITHUB_OUTPUT": "../output"}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=os.environ | given | github).returncode


def run_without_fuzzgen(side, test):
    assert "import fuzzgen" not in Path(test).read_text() and "subprocess" not in Path(test).read_text()
    code = f"import sys, pytest; sys.exit(pytest.main(['-p', 'no:fuzzgen', {test!r}]))"
    return subprocess.run([f"../{side}-venv/bin/python", "-c", code]).returncode


@needs_compiler
def test_the_job_fails_with_a_reproducer_that_needs_only_the_compiler():
    subprocess.run(["git", "init", "-q"], check=True)
    script("install.sh", INSTALL)
    Path("small.yaml").write_text(CONFIG)
    for python in (sys.executable, f"{sys.executable} {ROOT / 'benchmarks' / 'planted_changes.py'} {COMPILER} refusal"):
        script("python", PYTHON % python)
        commit()
    _, build, action = PULL_REQUEST["jobs"]["fuzz"]["steps"]
    subprocess.run(["bash", "-ec", build["run"]], check=True)
    assert run_action(**action["with"], arguments="--count 3 --jobs 1\n--config small.yaml") == 1
    assert "this op is not supported here" in Path("../summary.md").read_text()
    assert Path("../output").read_text() == "verdict=worse\n" and Path("fuzzgen-out/junit.xml").exists()
    report = json.loads(Path("fuzzgen-out/diff.json").read_text())
    assert report["reach"]["cases"] == 3
    test = f"{report['newly_failing'][0]['folder']}/test_repro.py"
    assert (run_without_fuzzgen("new", test), run_without_fuzzgen("old", test)) == (1, 0)


def fuzzgen_that(does):
    script("mock", f'#!/bin/sh\n[ "$1" = -c ] && exec {sys.executable} "$@"\nmkdir -p fuzzgen-out\n{does}\n')
    return {"old": "an old/python", "new": "./mock"}


@pytest.mark.parametrize(
    ("verdict", "required", "status"),
    [("not reached", "false", 0), ("not reached", "true", 3), ("not checked", "false", 3)],
)
def test_only_a_change_that_was_not_reached_may_pass_with_a_warning(verdict, required, status, capfd):
    sides = fuzzgen_that(f"""echo '{{"verdict": "{verdict}"}}' > fuzzgen-out/diff.json; exit 3""")
    assert run_action(**sides, **{"require-reach": required}) == status
    assert ("::warning" in capfd.readouterr().out) == (status == 0)


def test_the_nightly_job_gives_fuzz_its_baseline_and_keeps_its_status():
    sides = fuzzgen_that("printf '%s\\n' \"$@\" > fuzzgen-out/summary.md; exit 1")
    assert run_action(**NIGHTLY["jobs"]["fuzz"]["steps"][-1]["with"] | sides) == 1
    assert "fuzz\n--baseline\nan old/python\n--fail-on\nrefusal_or_crash\n" in Path("../summary.md").read_text()


def test_every_input_is_described():
    assert all(f"`{name}`" in PAGES[ROOT / "docs/guide/ci.md"] for name in ACTION["inputs"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_takes_the_workflows_and_the_steps_of_the_action():
    subprocess.run(["git", "init", "-q"], check=True)
    shutil.copy(ROOT / "action.yml", ".")
    folder = Path(".github/workflows")
    folder.mkdir(parents=True)
    for number, text in enumerate(examples("guide/ci.md", "yaml")):
        (folder / f"{number}.yml").write_text(text.replace("OWNER/fuzzgen@COMMIT", "./"))
    # It does not read the steps of an action, so they become those of a workflow with the same inputs.
    call = {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}}
    jobs = {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}}
    (folder / "steps.yml").write_text(json.dumps({"on": call, "jobs": jobs}))
    assert subprocess.run(["actionlint"]).returncode == 0
    (folder / "0.yml").write_text((folder / "0.yml").read_text().replace("{old:", "{older:"))
    assert subprocess.run(["actionlint"], capture_output=True).returncode == 1
