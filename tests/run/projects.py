"""A user's working folder, in which the real commands run as processes."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pytest

from fuzzgen.generate.emit.module import module_text
from fuzzgen.generate.program import validate
from fuzzgen.targets.registry import installed

COMPILER = getattr(installed(), "name", None)
needs_compiler = pytest.mark.skipif(not COMPILER, reason="needs a compiler")
needs_wheel = pytest.mark.skipif(COMPILER != "cann", reason="needs the cann wheel as the installed compiler")


def text_of(case):
    return module_text(validate(case), "Written by a test.")


@dataclass(frozen=True)
class Project:
    root: Path

    def __post_init__(self):
        for name in ("work/generated", "home", "tmp"):
            (self.root / name).mkdir(parents=True)

    @property
    def work(self):
        return self.root / "work"

    def add(self, name, text):
        (self.work / "generated" / f"test_{name}.py").write_text(text, encoding="utf-8")

    def run(self, command):
        """`pytest ...` or `fuzzgen ...`, with a home and a temporary folder of its own, but the real cache."""
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("PYTEST_", "XDG_"))}
        environment.setdefault("FUZZGEN_CACHE", platformdirs.user_cache_dir("fuzzgen"))
        environment |= {
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "PYTEST_ADDOPTS": f"-p no:cacheprovider --basetemp {self.root / 'pytest'}",
        }
        return subprocess.run(
            [sys.executable, "-m", *command.split()],
            cwd=self.work,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )

    def results(self):
        """Of each run, oldest first."""
        return [json.loads(path.read_text()) for path in sorted(self.work.glob("runs/*/results.json"))]

    def litter(self):
        """Whatever is in the three folders, besides the modules and the results."""
        found = {path for name in ("work", "home", "tmp") for path in (self.root / name).rglob("*")}
        ours = ("generated", "generated/test_*.py", "runs", "runs/*", "runs/*/results.json", "*.yaml", "known*.json")
        return found - {path for pattern in ours for path in self.work.glob(pattern)}
