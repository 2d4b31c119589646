"""For docs/figures.md: PyPTO's own examples and system tests, on the emulator.

python benchmarks/pypto_tests.py CHECKOUT

It copies them to a folder and runs `pytest --fuzz-emulate` there, with this file as one more plugin.
"""

import hashlib
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import pytest

PARAMETER_SETS = 2
"""Of each test function, for each back end."""
CPU_SECONDS = 10
"""For each test. A few attention tests take minutes and gigabytes."""
SESSIONS = {
    "examples": ["examples", "--ignore=examples/distributed", "--ignore=examples/models/qwen3_jit"],
    "a2a3": ["tests/st/runtime", "tests/st/examples", "--platform", "a2a3"],
    "a5": ["tests/st/runtime", "--platform", "a5", "-k", "a5", "--ignore-glob=*_grouped_tpop_tfree.py"],
}
SEVERAL_DEVICES = {"distributed": ["tests/st/distributed", "--platform", "a2a3", "--device", "0,1,2,3"]}
LOG = "programs.jsonl"
launched = []


class Example(pytest.Item):
    def runtest(self):
        sys.argv = [str(self.path)]
        try:
            runpy.run_path(str(self.path), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code


class ExampleFile(pytest.File):
    def collect(self):
        yield Example.from_parent(self, name="main")


def pytest_collect_file(file_path, parent):
    is_example = file_path.is_relative_to(Path.cwd() / "examples")
    if is_example and file_path.suffix == ".py" and "__main__" in file_path.read_text():
        return ExampleFile.from_parent(parent, path=file_path)
    return None


def pytest_sessionstart(session):
    plugin = session.config.pluginmanager.get_plugin("fuzzgen-emulate")

    judge = type(plugin.judge).__call__

    def on_launch(_, launch):
        files = sorted([*launch.folder.glob("**/*.pto"), *launch.folder.glob("**/orchestration/*.cpp")])
        text = re.sub(r' loc\(".*|_inline\d+', "", "".join(file.read_text() for file in files))
        program = {"text": hashlib.sha256(text.encode()).hexdigest()}
        left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
        tally = plugin.judge.tally
        failure, without_meaning = tally.failure, len(tally.without_meaning)
        judge(plugin.judge, launch)
        signal.setitimer(signal.ITIMER_PROF, left)
        if tally.failure is not failure:
            program |= {"outcome": "fault" if launch.faults else "not its meaning", "detail": tally.failure.story()}
        launched.append({**program, "no_meaning": "".join(tally.without_meaning[without_meaning:])})

    type(plugin.judge).__call__ = on_launch
    signal.signal(signal.SIGPROF, lambda *_: pytest.skip("too slow"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    seen, kept = Counter(), []
    for item in items:
        function = item.nodeid.partition("[")[0]
        seen[function] += 1
        if seen[function] <= PARAMETER_SETS:
            kept.append(item)
    items[:] = kept


def pytest_runtest_setup():
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)


def pytest_runtest_logreport(report):
    if report.when != "call":
        return
    signal.setitimer(signal.ITIMER_PROF, 0)
    programs, launched[:] = list(launched), []
    if "too slow" in report.longreprtext:
        programs = [{"text": report.nodeid, "outcome": "too slow", "detail": ""}]
    if not any("outcome" in program for program in programs):
        if report.skipped and not hasattr(report, "wasxfail"):
            _, refused, reason = report.longreprtext.partition("fuzzgen's emulator: ")
            if refused:
                outcome = "not checked" if "no reference" in reason else "unsupported"
                log_programs(report, [{"text": report.nodeid, "outcome": outcome, "detail": reason[:-2]}])
            return
        verdict = "pass" if report.passed else "own checks fail"
        programs = [{**program, "outcome": verdict, "detail": ""} for program in programs]
    log_programs(report, programs)


def log_programs(report, programs):
    with Path(os.environ["PYPTO_TESTS_LOG"]).open("a") as log:
        log.writelines(json.dumps({**each, "test": report.nodeid}) + "\n" for each in programs if "outcome" in each)


def run_sessions(checkout, folder, sessions):
    for part in ("examples", "tests/st"):
        shutil.copytree(checkout / part, folder / part)
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parent.resolve()), os.getenv("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": search_path, "PYPTO_TESTS_LOG": str(folder / LOG)}
    options = ["--fuzz-emulate", "-p", Path(__file__).stem, "-q", "--tb=short", "--continue-on-collection-errors"]
    for name, words in sessions.items():
        output = folder / f"{name}.log"
        with output.open("w") as file:
            command = [sys.executable, "-m", "pytest", *words, *options]
            subprocess.run(command, cwd=folder, env=environment, stdout=file, stderr=subprocess.STDOUT)
        print(f"{name}: {output.read_text().strip().splitlines()[-1]}", flush=True)
    return [json.loads(line) for line in (folder / LOG).read_text().splitlines()]


@click.command()
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(resolve_path=True, path_type=Path), help="Keep the copy and pytest's logs here.")
@click.option("--distributed", is_flag=True, help="Run the tests for several devices, and no others.")
def main(checkout, out, distributed):
    with tempfile.TemporaryDirectory() as scratch:
        records = run_sessions(checkout, out or Path(scratch), SEVERAL_DEVICES if distributed else SESSIONS)
    # A program that several tests run counts once, by its worst outcome.
    programs = {each["text"]: each for each in sorted(records, key=lambda each: each["outcome"] != "pass")}.values()
    for each in programs:
        if each["outcome"] != "pass":
            print(f"{each['outcome']}: {each['test']} {each['detail']}")
    print(dict(Counter(each["outcome"] for each in programs)))
    print("With a meaning:", sum(each.get("no_meaning") == "" for each in programs))
    print("Without:", Counter(each["no_meaning"] for each in programs if each.get("no_meaning")).most_common())


if __name__ == "__main__":
    main()
