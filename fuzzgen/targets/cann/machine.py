"""What cann needs on a machine, for `doctor`."""

import os
import shutil
import sysconfig
from collections.abc import Iterator

from fuzzgen.targets.target import Observation


def observe_machine() -> Iterator[Observation]:
    from fuzzgen.targets.cann import build

    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    for tool in ("g++", "make", "cmake"):
        yield Observation(tool, shutil.which(tool, path=folders) or "not installed")
    status = build.status()
    state = "built" if status.built else "not built: the first run takes a minute or two"
    yield Observation("cache", f"{status.cache}: {state}")
    for sentence in status.missing:
        yield Observation("missing", sentence, blocks=True)
