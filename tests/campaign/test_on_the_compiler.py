import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.findings.finding import read_finding
from tests.run.projects import COMPILER, needs_compiler

pytestmark = needs_compiler
FUZZGEN = [sys.executable, "-m", "fuzzgen"]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def state(folder):
    file = folder / "campaign" / "campaign.json"
    return json.loads(file.read_text()) if file.exists() else {"verdicts": {}}


def test_a_campaign_goes_on_after_sigkill_and_ctrl_c_and_leaves_no_process(tmp_path):
    (tmp_path / "tiny.yaml").write_text("name: tiny\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 2\n")
    (tmp_path / "scratch").mkdir()
    command = [*FUZZGEN, "fuzz", "--config", "tiny.yaml", "--no-known", "--jobs", "1", "--count"]
    where = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "scratch")}}
    for number, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        before = state(tmp_path)["verdicts"].get("pass", 0)
        process = subprocess.Popen([*command, "100000"], **where)
        try:
            wait_until(lambda before=before: state(tmp_path)["verdicts"].get("pass", 0) > before)
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(number)
        assert process.wait() == status
        assert children
        _, alive = psutil.wait_procs(children, timeout=2)
        assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    total = sum(state(tmp_path)["verdicts"].values()) + 3
    assert subprocess.run([*command, str(total)], **where).returncode == 0
    assert state(tmp_path)["verdicts"] == {"pass": total}
    assert (tmp_path / "campaign" / "report.html").exists()
    assert list((tmp_path / "scratch").iterdir()) == []


def test_reduce_makes_a_finding_whose_reproducer_fails(tmp_path):
    bug = {"cann": "stored-slice-overrun.json", "pl": "carry-overwrites-init.json"}[COMPILER]
    subprocess.run([*FUZZGEN, "reduce", TARGETS[COMPILER].known_bugs / "cases" / bug], cwd=tmp_path, check=True)
    (folder,) = Path(tmp_path, "findings").iterdir()
    assert "first bad stage" in (folder / "issue.md").read_text()
    for plugin in ([], ["-p", "no:fuzzgen"]):
        pytest_run = [sys.executable, "-m", "pytest", folder / "test_repro.py", *plugin]
        output = subprocess.run(pytest_run, cwd=tmp_path, capture_output=True, text=True).stdout
        assert "1 failed" in output and read_finding(folder).outcome.failure in output, output
