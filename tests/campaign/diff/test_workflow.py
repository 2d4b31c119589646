"""The workflow of docs/diff.md, on the installed compiler and a pull request that makes it refuse `transpose`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from tests.run.projects import COMPILER, needs_compiler
from tests.test_docs import ROOT, examples

INSTALL = """#!/bin/sh
mkdir -p $2/bin
printf '#!/bin/sh\\nexec %s "$@"\\n' "$(cat $1/python)" > $2/bin/python
printf '#!/bin/sh\\nexec %s -m fuzzgen "$@"\\n' "$(cat old/python)" > $2/bin/fuzzgen
chmod +x $2/bin/*
"""
CONFIG = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 2\nfeatures: transpose\n"


def check_out():
    planted = f"{sys.executable} {ROOT / 'benchmarks' / 'planted_changes.py'} {COMPILER} refusal"
    for side, python in (("old", sys.executable), ("new", planted)):
        Path(side).mkdir()
        Path(side, "python").write_text(python)
    Path("new/install.sh").write_text(INSTALL)
    Path("new/install.sh").chmod(0o755)
    Path("small.yaml").write_text(CONFIG)


def run_without_fuzzgen(side, test):
    assert "import fuzzgen" not in Path(test).read_text() and "subprocess" not in Path(test).read_text()
    code = f"import sys, pytest; sys.exit(pytest.main(['-p', 'no:fuzzgen', {test!r}]))"
    return subprocess.run([f"{side}-venv/bin/python", "-c", code]).returncode


@needs_compiler
def test_the_job_fails_with_a_reproducer_that_needs_only_the_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_out()
    steps = YAML(typ="safe").load(*examples("diff.md", "yaml"))["jobs"]["fuzz"]["steps"]
    script = "".join(step.get("run", "") for step in steps)
    script = script.replace("--time 2m", "--count 3 --jobs 1 --config small.yaml")
    github = {"GITHUB_RUN_NUMBER": "7", "GITHUB_STEP_SUMMARY": "summary.md"}
    assert subprocess.run(["bash", "-ec", script], env=os.environ | github).returncode == 1
    assert "this op is not supported here" in Path("summary.md").read_text() and Path("diff/junit.xml").exists()
    (group,) = json.loads(Path("diff/diff.json").read_text())["newly_failing"]
    test = f"{group['folder']}/test_repro.py"
    assert (run_without_fuzzgen("new", test), run_without_fuzzgen("old", test)) == (1, 0)
