"""Users install fuzzgen beside torch_npu, whose PyTorch may be older than the type of MX scales."""

import subprocess
import sys

from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.emit.harness import harness_text
from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.findings.reproducer import reproducer_text


def mx_program(*features):
    entry = Entry(name="mx", features=["matmul_mx", *features], backend="a5", num_kernels=1, num_ops_range=(1, 2))
    programs = (generate(entry, number, TARGETS["pl"], focus=["matmul_mx", *features]) for number in range(200))
    return next(each for each in programs if {"matmul_mx", *features} <= set(each.features))


def test_only_a_harness_module_holds_mx_scales_in_pytorch():
    program = mx_program()
    assert "torch.float8_e8m0fnu" not in module_text(program, "")
    assert "torch.float8_e8m0fnu" in harness_text(program, "")


def test_mx_modules_and_reproducers_get_right_values_without_the_type_in_pytorch(driver, tmp_path):
    (tmp_path / "conftest.py").write_text("import torch\nvars(torch).pop('float8_e8m0fnu', None)\n")
    with_jit = mx_program("jit", "scalar_arguments")
    (tmp_path / "test_class.py").write_text(module_text(mx_program(), ""))
    (tmp_path / "test_jit.py").write_text(module_text(with_jit, ""))
    (tmp_path / "test_reproducer.py").write_text(reproducer_text(with_jit, Outcome(Verdict.CRASH)))
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    # A late rule refuses every MX matmul, once its values have passed. Only a reproducer does not know that bug.
    assert "1 failed, 2 xfailed" in result.stdout and "a tensor of MX scales" in result.stdout, result.stdout
