"""`doctor --adapt` on the real cann, behind a copy of its `__init__.py` that renames things."""

import os
import subprocess
import sys

import pytest

from fuzzgen.store.settings import NAME, Changes, read_settings
from fuzzgen.targets.registry import TARGETS, installed, package_folders

pytestmark = pytest.mark.skipif(installed() is not TARGETS["cann"], reason="needs the cann compiler")

RENAMES = """
_neg, _reshape, _amax, _sqrt = neg, reshape, amax, sqrt
del neg, sqrt
for _name, _module in list(__import__("sys").modules.items()):
    if _name.startswith("pypto"):
        vars(_module).pop("cbrt", None)

def negate(a): return _neg(a)
def square_root(input): return rsqrt(input)
def reshape(shape, input, *, valid_shape=None, inplace=False): return _reshape(input, shape)
def amax(input, dim, keep_axis=False): return _amax(input, dim, keep_axis)
"""
FEW_PROBES = """
import sys
from fuzzgen.cli import main
from fuzzgen.doctor import checks
from fuzzgen.doctor.adapting import trials
from fuzzgen.doctor.ops import op_probes

trials._MORE_CASES = 0
trials.all_probes = checks.all_probes = lambda target, _: [
    each for each in op_probes(target) if each.op in ("neg", "cbrt", "sqrt", "reshape", "row_max")
]
checks.all_entries = lambda *_: []
main(["doctor", "-j1", *sys.argv[1:]])
"""


@pytest.fixture
def doctor(tmp_path):
    (real,) = package_folders()
    copy = tmp_path / "renamed" / "pypto"
    copy.mkdir(parents=True)
    for path in real.iterdir():
        if path.name not in ("__init__.py", "__pycache__"):
            (copy / path.name).symlink_to(path)
    (copy / "__init__.py").write_text((real / "__init__.py").read_text(encoding="utf-8") + RENAMES, encoding="utf-8")

    def run(*arguments):
        paths = os.pathsep.join([str(copy.parent), *sys.path])
        command, environment = [sys.executable, "-c", FEW_PROBES, *arguments], os.environ | {"PYTHONPATH": paths}
        return subprocess.run(command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True)

    return run


def test_renames_are_followed_a_loss_is_turned_off_and_a_bug_behind_a_rename_stays_a_finding(doctor, tmp_path):
    adapted = doctor("--adapt")
    assert adapted.returncode == 0, adapted.stdout + adapted.stderr
    assert read_settings(tmp_path / NAME).dialect == Changes(
        names={"pypto.neg": "pypto.negate", "pypto.sqrt": "pypto.square_root", "pypto.amax(keepdim=)": "keep_axis"},
        order={"pypto.reshape": ["shape", "input"]},
        off=["pypto.cbrt"],
    )
    after = doctor("--strict")
    assert "that pass: 3" in after.stdout and "no longer takes: 0" in after.stdout, after.stdout + after.stderr
    assert after.returncode == 1 and "op sqrt (function): mismatch" in after.stdout
