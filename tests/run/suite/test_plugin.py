"""The pytest plugin where it must stop, and where it must keep out of the way."""

import json
from types import SimpleNamespace

import pytest

from fuzzgen.errors import InputError
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.suite.batch import find_modules
from fuzzgen.run.suite.items import save
from fuzzgen.targets.driver import Verdict
from tests.cases import doubling
from tests.run.projects import COMPILER, Project, needs_compiler, text_of


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def add_cases(project, target):
    for name in "abc":
        project.add(name, text_of(doubling(target=target)))


@pytest.mark.parametrize("command", ["pytest generated", "pytest generated -n 2", "fuzzgen run generated"])
def test_a_missing_compiler_gives_one_message_and_status_3(project, command):
    add_cases(project, "cann" if COMPILER == "pl" else "pl")
    done = project.run(command)
    assert done.stdout.count("which is not installed") == 1 and "Traceback" not in done.stdout, done.stdout
    assert done.returncode == 3 and project.results() == []


@needs_compiler
def test_a_runner_that_cannot_tell_right_from_wrong_stops(project):
    add_cases(project, COMPILER)
    blind = "from fuzzgen.run.reference import Reference\nReference.wrong_elements = lambda *_: {}\n"
    (project.work / "conftest.py").write_text(blind)
    done = project.run("pytest generated")
    assert "the self-test failed" in done.stdout and "must give `mismatch` gave `pass`" in done.stdout
    assert done.returncode == 3 and project.results() == []


def test_an_unrelated_run_imports_nothing_heavy_and_writes_nothing(project):
    project.add(
        "other",
        "import sys\n"
        "def test_light():\n"
        "    ours = {name for name in sys.modules if name.startswith('fuzzgen')}\n"
        "    assert ours == {'fuzzgen', 'fuzzgen.run', 'fuzzgen.run.plugin'}\n"
        "    assert not {'torch', 'numpy', 'pypto', 'pydantic', 'jinja2'} & set(sys.modules)\n",
    )
    done = project.run("pytest generated")
    assert done.returncode == 0 and "fuzzgen:" not in done.stdout and project.results() == [], done.stdout


def test_a_timeout_that_is_not_a_positive_number_is_refused(project):
    done = project.run("pytest --fuzz-timeout nan")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and "invalid seconds value" in done.stdout


def saved(path, *verdicts):
    session = SimpleNamespace(exitstatus=0, config=SimpleNamespace(option=SimpleNamespace(fuzz_results=path)))
    records = {f"{n}/test_a.py::test_a": ("a", "pl", Outcome(each).to_json()) for n, each in enumerate(verdicts)}
    return save(session, records, is_partial=False, interrupted=False)[-1], session.exitstatus


def test_modules_of_one_name_in_two_folders_keep_their_own_verdicts(tmp_path):
    saved(tmp_path / "r.json", Verdict.CRASH, Verdict.PASS)
    cases = json.loads((tmp_path / "r.json").read_text())["cases"]
    assert cases == {"a": {"verdict": "crash"}, "1/test_a.py": {"verdict": "pass"}}


def test_a_run_in_which_nothing_was_checked_or_saved_does_not_succeed(tmp_path):
    assert saved(tmp_path / "r.json", Verdict.INCONCLUSIVE)[1] == 3
    assert "No case passed." in saved(tmp_path / "r.json", Verdict.KNOWN)[0]
    line, status = saved(tmp_path / "r.json" / "below", Verdict.PASS)
    assert status == 2 and "cannot write it" in line


def test_run_finds_generated_modules_of_one_target_only(project):
    project.add("other", "def test(): pass\n")
    with pytest.raises(InputError, match="there is no generated module"):
        find_modules([project.work])
    add_cases(project, "pl")
    assert list(find_modules([project.work, project.work / "generated"])[0]) == ["a", "b", "c"]
    project.add("d", text_of(doubling(target="cann")))
    with pytest.raises(InputError, match="A run takes one target"):
        find_modules([project.work])


@needs_compiler
@pytest.mark.parametrize(
    ("command", "number"),
    [("pytest generated", "SIGTERM"), ("pytest generated", "SIGINT"), ("fuzzgen run generated -j 1", "SIGTERM")],
)
def test_a_stopped_run_saves_results_that_are_marked_as_partial(project, command, number):
    good = text_of(doubling(target=COMPILER))
    stop = (
        "import psutil, signal, time\n"
        "commands = [each for each in psutil.Process().parents() if 'generated' in each.cmdline()]\n"
        f"time.sleep(1); commands[-1].send_signal(signal.{number}); time.sleep(60)\n"
    )
    project.add("a", good)
    project.add("b", good + stop)
    done = project.run(command)
    (results,) = project.results()
    assert (done.returncode, results["partial"], list(results["cases"])) == (130, True, ["a"]), done.stdout
    assert project.litter() == set()


def test_an_empty_module_is_an_error_under_pytest(project):
    project.add("case_0123456789", "")
    done = project.run("pytest generated")
    assert done.returncode == 1 and "line is missing" in done.stdout


@needs_compiler
def test_a_users_test_may_import_the_compiler_beside_generated_modules(project):
    project.add("a_mine", "import pypto\ndef test_mine():\n    assert pypto.__name__\n")
    project.add("b", text_of(doubling(target=COMPILER)))
    done = project.run("pytest generated --fuzz-no-latency")
    assert done.returncode == 0 and "2 passed" in done.stdout, done.stdout
