from dataclasses import replace
from pathlib import Path

import pytest

from fuzzgen.targets.registry import TARGETS

CONFIG = "name: t\nshape: [16, 16]\nnum_kernels: 1\nnum_ops: 3\nops: [sin, cos, neg]\nfeatures: [transpose]\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder on a machine that seems to have pl, whose only known bugs are the local ones."""
    monkeypatch.chdir(tmp_path)
    Path("small.yaml").write_text(CONFIG)
    monkeypatch.setitem(TARGETS, "pl", replace(TARGETS["pl"], known_bugs=tmp_path / "none"))
    for module in ("fuzz", "recheck"):
        monkeypatch.setattr(f"fuzzgen.cli.{module}.require_installed", lambda _: None)
        monkeypatch.setattr(f"fuzzgen.cli.{module}.choose", lambda _: TARGETS["pl"])
    monkeypatch.setattr("fuzzgen.cli.known.installed", lambda: TARGETS["pl"])
