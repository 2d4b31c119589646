import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.emit.module import read_module
from fuzzgen.errors import InputError
from fuzzgen.known.entries import Known
from fuzzgen.runner.runner import Options
from fuzzgen.suite.batch import find_modules
from fuzzgen.suite.modules import check_module
from tests.cases import doubling
from tests.runner.projects import text_of


def test_a_module_without_its_header_is_an_error_and_not_left_out(tmp_path):
    (tmp_path / "test_a.py").write_text(text_of(doubling()))
    (tmp_path / "test_b.py").write_text(text_of(doubling()).partition("\n")[2])
    with pytest.raises(InputError, match=r"test_b\.py: not a module"):
        find_modules([tmp_path])


def test_a_test_added_to_a_module_is_an_error_since_it_would_never_run(tmp_path):
    (path := tmp_path / "test_a.py").write_text(text_of(doubling()) + "def test_mine():\n    assert False\n")
    assert check_module(read_module(path), Options(), Known()).symptom == "added test"


def test_a_timeout_that_is_no_number_is_bad_usage(tmp_path):
    result = CliRunner().invoke(main, ["run", str(tmp_path), "--timeout", "nan"])
    assert (result.exit_code, "nan is not" in result.output) == (2, True)
