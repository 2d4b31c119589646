"""`fuzzgen check` and `pytest --fuzz-emulate` on kernels for `cann`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.run.projects import needs_wheel

EXAMPLE = (Path(__file__).parents[3] / "examples" / "cann_softmax.py").read_text()
TESTS = """
def run():
    x, y = torch.randn(16, COLS), torch.zeros(16, COLS)
    softmax(x, y=y)
    torch.npu.synchronize()
    return y, x.softmax(dim=-1)

def test_right():
    torch.testing.assert_close(*run())

def test_wrong_golden_values():
    y, golden = run()
    assert torch.allclose(y, 2 * golden)
"""
pytestmark = needs_wheel


@pytest.mark.parametrize(
    ("old", "new", "words", "status", "said"),
    [
        ("", "", [], 0, "pass\nLaunches: 1."),
        ("pypto.sum(w", "pypto.amax(w", [], 1, "each row is off by a factor of its own"),
        ("dim=-1))\n", "dim=-1), rtol=0, atol=0)\n", [], 1, "at fault: the golden"),
        ("[TILE, COLS], [block", "[TILE], [block", [], 1, "model.py:18"),
        ("    softmax(x, y)\n    torch.testing", "    # ", [], 2, "it calls no @pypto.frontend.jit function"),
        ("", "", ["--golden", "f"], 2, "takes a script"),
    ],
)
def test_a_script_gets_its_verdict_and_its_reason(check, old, new, words, status, said):
    exit_code, output = check(EXAMPLE.replace(old, new), *words)
    assert (exit_code, said in output) == (status, True), output


def test_a_test_that_fails_is_told_whose_fault_that_is(tmp_path):
    (tmp_path / "test_model.py").write_text(EXAMPLE + TESTS)
    command = [sys.executable, "-m", "pytest", "--fuzz-emulate", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in output and "the results are 0.5 times its values" in output, output
