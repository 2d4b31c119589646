import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from tests.targets.pl.conftest import driver  # noqa: F401


@pytest.fixture
def check(tmp_path):
    def run(text, *words):
        path = tmp_path / "model.py"
        path.write_text(text)
        result = CliRunner().invoke(main, ["check", str(path), "--search", "0", *words])
        assert path.read_text() == text
        assert [each.name for each in tmp_path.iterdir() if each.suffix != ".py"] == []
        return result.exit_code, result.output

    return run
