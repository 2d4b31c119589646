"""`serve` and `run --host` as commands, on the installed compiler."""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.program import validate
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.run.remote.protocol import TOKEN_VARIABLE
from fuzzgen.targets.registry import installed
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.known.files import local_entries
from fuzzgen.triage.reduce.cases.cleanup import first_values

FUZZGEN = [sys.executable, "-m", "fuzzgen"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


def results_of(*arguments):
    finished = subprocess.run([*FUZZGEN, "run", ".", "-j1", "--output", "out.json", *arguments], capture_output=True)
    assert finished.returncode == 1, finished.stderr
    results = json.loads(Path("out.json").read_text())
    latencies = {name: each["latency"] for name, each in results["results"].items()}
    return results["cases"], latencies, results["compiler"], results["metric"]


@pytest.mark.skipif(installed() is None, reason="needs a compiler")
def test_a_run_on_a_server_gives_the_results_of_a_local_run():
    target = installed()
    # With no tolerance, a product or a quotient that is rounded to FP32 is a mismatch.
    for op, atol in (("add", None), ("mul", 0.0), ("div", 0.0)):
        case = replace(elementwise_probe(target, op).case, atol=atol)
        if op == "div":
            # Other ops are exact on small integers, so taking the division out cures it.
            tensors = [replace(each, fill=each.fill and first_values(each.name)) for each in case.tensors]
            case = replace(case, tensors=tuple(tensors))
        program = validate(case)
        Path(f"test_{op}.py").write_text(module_text(program, ""))
    bug = {"id": "ours", "title": "", "compiler": "", "triggers": [[{"tile": {"op": "div"}}]], "failures": ["mismatch"]}
    with local_entries() as entries:
        entries[target.name, "ours"] = KnownBug(target=target.name, **bug)
    command = [*FUZZGEN, "serve", "--bind", "127.0.0.1:0", "-j1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            remote = results_of("--host", server.stdout.readline().split()[-1])
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert {name: each["verdict"] for name, each in remote[0].items()} == {
        "add": "pass",
        "mul": "mismatch",
        "div": "known",
    }
    assert remote == results_of()


def test_a_server_without_a_compiler_does_not_start(monkeypatch):
    monkeypatch.setattr("fuzzgen.cli.serve.installed", lambda: None)
    result = CliRunner().invoke(main, ["serve", "--bind", "127.0.0.1:0"])
    assert result.exit_code == 3 and "no compiler is installed" in result.output
