import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import read_module
from fuzzgen.run.runner import Options
from fuzzgen.run.suite.batch import find_modules
from fuzzgen.run.suite.modules import check_module
from tests.cases import doubling
from tests.run.projects import text_of


def test_a_module_without_its_header_is_an_error_and_not_left_out(tmp_path):
    (tmp_path / "test_a.py").write_text(text_of(doubling()))
    (tmp_path / "test_b.py").write_text(text_of(doubling()).partition("\n")[2])
    with pytest.raises(InputError, match=r"test_b\.py: not a module"):
        find_modules([tmp_path])


@pytest.mark.parametrize("text", ["", "\0" * 100, "import numpy as np\nOUTPUTS = ['out0']\n"])
def test_a_module_that_lost_both_ends_is_known_by_its_name(tmp_path, text):
    (tmp_path / "test_a.py").write_text(text_of(doubling()))
    (tmp_path / "test_mine_0123456789.py").write_text("def test_mine():\n    pass\n")
    assert list(find_modules([tmp_path])[0]) == ["a"]
    (tmp_path / "test_b_0123456789.py").write_text(text)
    with pytest.raises(InputError, match=r"test_b_0123456789\.py: not a module"):
        find_modules([tmp_path])


@pytest.mark.parametrize(
    "test",
    [
        "def test_mine():\n    assert False\n",
        "async def test_mine():\n    assert False\n",
        "import unittest\nclass Mine(unittest.TestCase):\n    def test_it(self):\n        assert False\n",
    ],
)
def test_a_test_added_to_a_module_is_an_error_since_it_would_never_run(tmp_path, test):
    (path := tmp_path / "test_a.py").write_text(text_of(doubling()) + test)
    assert check_module(None, read_module(path), Options(), None).symptom == "added test"


def test_more_jobs_than_devices_are_refused(tmp_path):
    (tmp_path / "test_a.py").write_text(text_of(doubling()))
    result = CliRunner().invoke(main, ["run", str(tmp_path), "--platform", "a2a3", "--jobs", "3", "--device", "0,1"])
    assert (result.exit_code, "3 workers need 3 devices" in result.output) == (2, True)


def test_a_timeout_that_is_no_number_is_bad_usage(tmp_path):
    result = CliRunner().invoke(main, ["run", str(tmp_path), "--timeout", "nan"])
    assert (result.exit_code, "nan is not" in result.output) == (2, True)
