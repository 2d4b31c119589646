"""Finds the installed assembler, `ptoas`, tells its builds apart, and runs it. It needs no compiler."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from fuzzgen.emulator.program import ASSEMBLED_SUFFIX
from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import ASSEMBLER, Failure, Harm, Verdict
from fuzzgen.targets.pl.running.failures import failure

SWITCH = "FUZZGEN_NO_ASSEMBLER"
"""If this variable is not empty, an installed assembler is left out of the check."""
WAY_OUT = f"Set PTOAS_ROOT to the folder of a working one, or set {SWITCH}=1 to check without it."

_WRITES_IR = "--emit-pto-ir"
_ARCHS = {"a2a3": "a3", "a5": "a5"}
_UNDER_THE_ROOT = ("ptoas", "ptoas.sh", "bin/ptoas")
"""PyPTO looks for these under `PTOAS_ROOT`."""
_SECONDS_TO_ANSWER = 60
_VERSION = re.compile(r"\d+(?:\.\d+)+")
_PIN = re.compile(r"^PTOAS_VERSION=v?(\S+)", re.MULTILINE)
# A release starts with a small script. These are the places of its native code, from the folder of that script.
_PACKAGES = ("ptoas", "../ptoas", "../lib/python*/site-packages/ptoas", "../../python/ptoas")
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP)
_OUT_OF_MEMORY = re.compile(r"out of memory|std::bad_alloc|MemoryError")
_BECOMES_ONE_CALL = re.compile(r"pto\.(?!tmov|t[gs]etval)(t[a-z]+) ins\(")
_ERROR = re.compile(r'^(?:loc\(.*?":(\d+):\d+.*?\): |\S+:(\d+):\d+: )?(?:error|Error|LLVM ERROR): (.*)', re.MULTILINE)


@dataclass(frozen=True)
class Assembler:
    path: Path

    @cached_property
    def version(self) -> str:
        found = _VERSION.search(self._answer("--version"))
        return found[0] if found else "of an unknown version"

    @cached_property
    def writes_ir(self) -> bool:
        """It can stop before the C++, and write its IR with the addresses and flags."""
        return _WRITES_IR in self._answer("--help-hidden")

    @cached_property
    def identity(self) -> str:
        """Its version, and a hash of its code."""
        libraries = (file for folder in _PACKAGES for file in self.path.parent.glob(f"{folder}/**/*PTOAS*.so*"))
        digest = hashlib.sha256()
        for file in [self.path, *sorted({file.resolve() for file in libraries})]:
            digest.update(file.read_bytes())
        return f"ptoas {self.version} ({digest.hexdigest()[:12]})"

    def assemble(self, folder: Path, backend: str, plans_memory: bool) -> None:
        """Put the C++ and the IR beside each `.pto` file in `folder`. Raises `Failure` for the first that fails."""
        # These are the flags of pypto/backend/pto_backend.py, _get_ptoas_flags.
        flags = ["--enable-insert-sync", f"--pto-level=level{2 if plans_memory else 3}", "--pto-arch", _ARCHS[backend]]
        outputs = {".cpp": flags, ASSEMBLED_SUFFIX: [*flags, _WRITES_IR]} if self.writes_ir else {".cpp": flags}
        for file in sorted(path.relative_to(folder) for path in folder.rglob("*.pto")):
            for suffix, options in outputs.items():
                command = [str(self.path), str(file), "-o", str(file.with_suffix(suffix)), *options]
                with doing(Activity(ASSEMBLER)):
                    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
                if done.returncode:
                    raise _failure(done, folder, file)

    def _answer(self, option: str) -> str:
        try:
            done = subprocess.run(
                [self.path, option], capture_output=True, text=True, errors="replace", timeout=_SECONDS_TO_ANSWER
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NothingMeasured(f"the assembler {self.path} does not run: {error}. {WAY_OUT}") from None
        if done.returncode:
            raise NothingMeasured(f"the assembler {self.path} does not run: {done.stderr.strip()[-300:]}\n{WAY_OUT}")
        return done.stdout


def has_dropped_instructions(folder: Path) -> bool:
    """Says whether the C++ of an assembled kernel has fewer of some instruction. Dead code may be the reason."""
    for file in folder.rglob("*.pto"):
        given = Counter(_BECOMES_ONE_CALL.findall(file.read_text(encoding="utf-8")))
        written = file.with_suffix(".cpp").read_text(encoding="utf-8")
        if any(written.count(name.upper()) < count for name, count in given.items()):
            return True
    return False


def find_assembler() -> str | None:
    root = os.environ.get("PTOAS_ROOT")
    places = [str(Path(root, name)) for name in _UNDER_THE_ROOT] if root else ["ptoas"]
    return next(filter(None, map(shutil.which, places)), None)


def installed_assembler() -> Assembler | None:
    """The one that PyPTO itself would take, unless it is switched off."""
    path = None if os.environ.get(SWITCH) else find_assembler()
    return _assembler_at(Path(path).absolute()) if path else None


_assembler_at = lru_cache(Assembler)


def assembler_identity() -> str | None:
    assembler = installed_assembler()
    return assembler.identity if assembler else None


def version_warning(assembler: Assembler, packages: Iterable[Path]) -> str:
    """It is empty unless the compiler is known to pin another version."""
    pinned = _pinned_version(packages)
    if pinned is None or assembler.version in (pinned, f"{pinned}.0"):
        return ""
    return (
        f"the assembler is ptoas {assembler.version}, but this compiler pins {pinned}. "
        "What it refuses may only be a difference between the two."
    )


def _pinned_version(packages: Iterable[Path]) -> str | None:
    """The version that the compiler's checkout names. A copy of the package outside its checkout names none."""
    for file in (package.resolve().parent.parent / "toolchain" / "versions.env" for package in packages):
        if file.is_file() and (found := _PIN.search(file.read_text(encoding="utf-8", errors="replace"))):
            return found[1]
    return None


def _failure(done: "subprocess.CompletedProcess[str]", folder: Path, file: Path) -> Failure:
    if _OUT_OF_MEMORY.search(done.stderr):
        raise MemoryError(done.stderr)
    # A launcher script reports the signal that ended its child as a shell does.
    number = -done.returncode if done.returncode < 0 else done.returncode - 128
    error = _ERROR.search(done.stderr)
    if number in _CRASHES:
        text = f"{signal.Signals(number).name}: {error[3] if error else done.stderr}"
        found = replace(failure(Verdict.CRASH, "the assembler died", text, ASSEMBLER), names_cause=False)
    elif error:
        found = failure(Verdict.CRASH, "assembly failed", error[3], ASSEMBLER)
    else:
        message = f"the assembler ended with status {done.returncode} and named no error: {done.stderr.strip()[-300:]}"
        return Failure(Verdict.ERROR, "the assembler gave no answer", message)
    line = int(error[1] or error[2] or 0) if error else 0
    excerpt = (folder / file).read_text(encoding="utf-8").split("\n")[line - 1 : line] if line else []
    place = f"{file.as_posix()}:{line}" if line else file.as_posix()
    emitted = "".join(f"{line:4}  {text.strip()}" for text in excerpt)
    return replace(found, message=f"{place}: {found.message}", emitted=emitted, harm=Harm.DOES_NOT_BUILD)
