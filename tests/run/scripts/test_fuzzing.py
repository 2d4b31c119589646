"""`reduce`, `fuzz --programs` and `diff --programs` on files that people wrote."""

import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from tests.run.projects import needs_wheel
from tests.run.scripts.programs import RUNNING_MAXIMUM, needs_pl, program, script

# Right as it is. If it reads `best` later under an alias, it meets a known bug.
STEPS = RUNNING_MAXIMUM.replace("before = best", "before = pl.neg(best)").replace("pl.sub(", "pl.add(")
MINIMUM_FOR_MAXIMUM = """\
import importlib

module = importlib.import_module("pypto.ir.compile")
generate = module.generate
module.generate = lambda *args, **options: {
    name: text.replace("pto.tmax ", "pto.tmin ") for name, text in generate(*args, **options).items()
}
"""


@pytest.fixture
def fuzzgen(tmp_path):
    def run(*words):
        done = subprocess.run([sys.executable, "-m", "fuzzgen", *words], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@needs_pl
def test_reduce_writes_a_finding_that_pytest_and_recheck_run(tmp_path, fuzzgen):
    (tmp_path / "model.py").write_text(program(RUNNING_MAXIMUM))
    status, output = fuzzgen("reduce", "model.py")
    assert status == 0 and "first bad stage" in output, output
    (folder,) = (tmp_path / "findings").iterdir()
    assert json.loads((folder / "finding.json").read_text())["statements"] <= 10
    command = [sys.executable, "-m", "pytest", folder / "test_repro.py"]
    assert "elements are off" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    status, output = fuzzgen("recheck", "findings")
    assert status == 1 and "1 still failing" in output, output


@needs_pl
@pytest.mark.parametrize(
    ("text", "said"), [(script(), "nothing to reduce"), (script(ending="assert (y == x).all()"), "a compiler's fault")]
)
def test_reduce_needs_a_failure_of_the_compiler(tmp_path, text, said):
    (tmp_path / "model.py").write_text(text)
    result = CliRunner().invoke(main, ["reduce", str(tmp_path / "model.py"), "--out", str(tmp_path / "findings")])
    assert result.exit_code == 3 and said in result.output, result.output
    assert not (tmp_path / "findings").exists()


@needs_pl
def test_variants_of_right_programs_pass_and_a_campaign_goes_on_without_running_the_files_again(tmp_path, fuzzgen):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "model.py").write_text(script(ending="open('../runs.txt', 'a').write('x')"))
    test = "def test_it():\n    ir.compile(Layer)(torch.randn(8, 32))"
    (tmp_path / "own" / "test_model.py").write_text(program("z = pl.exp(t)", test))
    (tmp_path / "own" / "notes.py").write_text("if __name__ == '__main__':\n    pass\n")
    timing = "if __name__ == '__main__':\n    from pypto.runtime import benchmark\n    benchmark()\n"
    (tmp_path / "own" / "timing.py").write_text(timing)
    for count in (12, 16):
        status, output = fuzzgen("fuzz", "--programs", "own", "--count", str(count), "--jobs", "1")
        assert status == 0 and "Programs: 2." in output and f"{count} pass" in output, output
    assert "1: notes.py: it runs no program" in output
    assert "1: the emulator cannot run it: unsupported: timing on a device" in output
    assert "No case has" not in output
    assert (tmp_path / "runs.txt").read_text() == "x"
    (tmp_path / "own" / "model.py").write_text(script(ending="assert False"))
    status, output = fuzzgen("fuzz", "--programs", "own", "--count", "4", "--jobs", "1")
    assert status == 1 and "model.py fails as it is" in output, output


@needs_pl
def test_a_variant_finds_a_bug_that_the_program_does_not_show(tmp_path, fuzzgen):
    (tmp_path / "model.py").write_text(program(STEPS))
    assert fuzzgen("check", "model.py")[0] == 0
    status, output = fuzzgen("fuzz", "--programs", "model.py", "--count", "100", "--jobs", "1")
    assert status == 1 and "the results are wrong" in output, output
    assert "MaterializeSemanticAliases" in (tmp_path / "campaign" / "report.html").read_text()


@needs_pl
def test_diff_finds_what_a_change_does_to_a_program(tmp_path, fuzzgen):
    (tmp_path / "model.py").write_text(program("z = pl.maximum(pl.exp(t), pl.abs(t))"))
    (tmp_path / "change").mkdir()
    (tmp_path / "change" / "sitecustomize.py").write_text(MINIMUM_FOR_MAXIMUM)
    new, change = tmp_path / "new", shlex.quote(str(tmp_path / "change"))
    new.write_text(f'#!/bin/sh\nPYTHONPATH={change}:$PYTHONPATH exec {shlex.quote(sys.executable)} "$@"\n')
    new.chmod(0o755)
    sides = ["--old", sys.executable, "--new", str(new)]
    status, output = fuzzgen("diff", *sides, "--programs", "model.py", "--count", "3", "--jobs", "1")
    assert status == 1 and "3 newly failing" in output, output
    (reduced,) = tmp_path.glob("diff/findings/*/program.py")
    assert "tile.maximum" in reduced.read_text() and "tile.exp" not in reduced.read_text()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["fuzz", "--programs"], "go together"),
        (["fuzz", "."], "go together"),
        (["fuzz", "--programs", ".", "--pass", "UnrollLoops"], "--pass is for generated cases"),
        (["diff", "--old", "a", "--new", "b", "--programs", "missing.py"], "does not exist"),
    ],
)
def test_programs_go_with_paths_and_without_the_options_of_generated_cases(words, said):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 2 and said in result.output, result.output


@needs_wheel
@pytest.mark.parametrize("words", [["reduce"], ["fuzz", "--programs"]])
def test_on_cann_the_commands_say_that_they_need_pl(tmp_path, words):
    (tmp_path / "model.py").write_text(program())
    result = CliRunner().invoke(main, [*words, str(tmp_path / "model.py"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 3 and "need the pl compiler" in result.output, result.output
