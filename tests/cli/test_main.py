"""What holds for every command: a closed pipe changes nothing, and a signal leaves no process behind."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.run.scripts.programs import needs_pl

COMMAND = """
import sys, types, click
from pathlib import Path
from fuzzgen import cli
from fuzzgen.store.files import write_text

@click.command()
def command():
{body}

sys.modules["fuzzgen.cli.report"] = types.SimpleNamespace(command=command)
cli.main(["report"])
"""
TALKS = """\
    for _ in range(2000):
        click.echo("x" * 100)
        click.echo("x" * 100, err=True)
    write_text(Path("/dev/stdout"), "a report")
    print("not flushed", end="")
    Path("finished").touch()
    raise SystemExit({status})"""
# One stays in the group, one leaves it, and one is an orphan too.
STARTS_PROCESSES = """\
import pathlib, subprocess, time
plain, own = subprocess.Popen(["sleep", "300"]), subprocess.Popen(["sleep", "300"], start_new_session=True)
orphan = subprocess.check_output("sleep 300 >/dev/null & echo $!", shell=True, start_new_session=True, text=True)
pathlib.Path({file!r} + "~").write_text(f"{{plain.pid}} {{own.pid}} {{orphan}}")
pathlib.Path({file!r} + "~").rename({file!r})
time.sleep({seconds})
"""
ISOLATES = """\
    from fuzzgen.run.isolate import isolated
    text = Path("model.py").read_text()
    isolated(lambda: exec(text, {{}}), {timeout})"""


def into_a_closed_pipe(words, folder):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        return subprocess.run([sys.executable, *words], cwd=folder, stdout=pipe, stderr=pipe).returncode


@pytest.mark.parametrize("status", [0, 1, 3])
def test_a_command_whose_reader_is_gone_finishes_and_keeps_its_status(tmp_path, status):
    assert into_a_closed_pipe(["-c", COMMAND.format(body=TALKS.format(status=status))], tmp_path) == status
    assert (tmp_path / "finished").exists()


@pytest.mark.parametrize(("word", "status"), [("--help", 0), ("--no-such-option", 2)])
def test_a_closed_pipe_changes_no_status_of_the_command_line_parser(tmp_path, word, status):
    assert into_a_closed_pipe(["-m", "fuzzgen", word], tmp_path) == status


def survivors_of(words, folder, number=None, seconds=300):
    """With the exit status."""
    file = folder / "pids"
    (folder / "model.py").write_text(STARTS_PROCESSES.format(file=str(file), seconds=seconds))
    with subprocess.Popen([sys.executable, *words], cwd=folder, stderr=subprocess.DEVNULL) as process:
        while not file.exists() and process.poll() is None:
            time.sleep(0.02)
        if number:
            process.send_signal(number)
    started = [psutil.Process(int(pid)) for pid in file.read_text().split() if psutil.pid_exists(int(pid))]
    alive = [each for each in psutil.wait_procs(started, timeout=3)[1] if each.status() != psutil.STATUS_ZOMBIE]
    for each in alive:
        each.kill()
    return process.returncode, alive


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_every_process_that_an_isolated_script_started(tmp_path, number):
    start = f"import signal\nsignal.signal({int(number)}, signal.{'default_int_handler' if number == 2 else 'SIG_DFL'})"
    assert survivors_of(["-c", start + COMMAND.format(body=ISOLATES.format(timeout=300))], tmp_path, number) == (
        130,
        [],
    )


@pytest.mark.parametrize(("timeout", "seconds"), [(2, 300), (300, 0)], ids=["time-out", "normal end"])
def test_an_isolated_script_leaves_no_process_when_it_ends(tmp_path, timeout, seconds):
    words = ["-c", COMMAND.format(body=ISOLATES.format(timeout=timeout))]
    assert survivors_of(words, tmp_path, seconds=seconds)[1] == []


@needs_pl
def test_sigterm_to_check_ends_the_processes_of_the_script(tmp_path):
    assert survivors_of(["-m", "fuzzgen", "check", "model.py"], tmp_path, signal.SIGTERM) == (130, [])
