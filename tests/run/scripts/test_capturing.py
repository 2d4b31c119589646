"""What is captured from scripts and tests, and when a file runs again."""

import pytest

from fuzzgen.run.scripts.captured import read_captured
from fuzzgen.run.scripts.capturing import capture
from fuzzgen.run.scripts.check import pl_runner, value_options
from tests.run.scripts.programs import RUNNING_MAXIMUM, needs_pl, program, script

pytestmark = needs_pl
TESTS = """\
import pytest
x = torch.randn(8, 32)

def test_right():
    assert torch.equal(ir.compile(Layer)(x), 2 * x)

def test_wrong():
    assert torch.equal(ir.compile(Other)(x), 2 * x)

@pytest.mark.xfail
def test_known():
    assert torch.equal(ir.compile(Other)(x), 2 * x)
"""


@pytest.fixture
def captured(tmp_path):
    def run(**files):
        (tmp_path / "own").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / "own" / f"{name}.py").write_text(text)
        return capture(pl_runner(), [tmp_path / "own"], tmp_path / "store")

    return run


def test_a_file_runs_again_when_it_or_a_module_that_it_imports_has_changed(captured, tmp_path):
    text = "import helper\n" + script("z = pl.mul(t, helper.FACTOR)", "open('../runs.txt', 'a').write('x')")
    first = captured(model=text, helper="FACTOR = 2.0")
    assert captured() == first
    assert (tmp_path / "runs.txt").read_text() == "x"
    # Python keeps its bytecode if a source of the same size is written within the same second.
    second = captured(helper="FACTOR = 3.00")
    assert "3.0" in read_captured(second.folders[0]).source
    third = captured(model=text.replace("randn", "rand"))
    assert len({first.digest, second.digest, third.digest}) == 3


def test_a_damaged_program_is_captured_again(captured):
    first = captured(model=script())
    (first.folders[0] / "data.npz").write_text("")
    assert captured() == first
    assert read_captured(first.folders[0]).arguments


def test_a_script_that_fails_its_own_checks_gives_a_failure_and_no_program(captured):
    for programs in (captured(model=script(ending="assert (y == x).all()")), captured()):
        (failed,) = programs.failed
        assert (programs.folders, failed.outcome.failure, failed.folder) == ([], "mismatch: the script fails", None)
        assert "model.py fails as it is" in programs.story()
    assert captured(model=script()).failed == []


def test_a_program_that_is_not_what_its_source_means_is_kept_as_a_failure(captured):
    programs = captured(model=script(RUNNING_MAXIMUM, ending="print(y)"))
    (failed,) = programs.failed
    assert programs.folders == []
    again = pl_runner().check(read_captured(failed.folder).job(), value_options(60))
    assert again.failure == failed.outcome.failure == "mismatch: wrong values"


def test_a_failing_test_takes_only_its_own_programs_with_it(captured):
    programs = captured(test_model=program("z = pl.neg(t)").replace("Layer", "Other") + program(rest=TESTS))
    assert [(each.test, each.outcome.symptom) for each in programs.failed] == [("test_wrong", "the test fails")]
    assert ["tile.add" in read_captured(folder).source for folder in programs.folders] == [True]


def test_a_file_that_lacked_a_module_runs_again_once_it_is_there(captured):
    assert (
        "ModuleNotFoundError" in captured(good=script(), model="import helper\n" + script("z = pl.neg(t)", "")).story()
    )
    assert len(captured(helper="").folders) == 2
