"""Finds out whether a script or test would notice wrong results, by letting a forked copy of it go on with some.

The script itself runs once, and only ever sees the true results. A copy ends as soon as it would change anything
outside a folder of its own.
"""

import os
import shutil
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from fuzzgen.run.machine import make_scratch
from fuzzgen.run.reference import Mask
from fuzzgen.run.scripts.holding_back import hold_back_changes
from fuzzgen.run.scripts.shared_memory import MAPPINGS, make_shared_tensors_private

_FAILED = 86
"""The exit status of a copy whose checks failed. Any other ending counts as not failing."""
_SECONDS = 300
_REACHES_OUT = {"subprocess.Popen", "sqlite3.connect", "socket.connect", "socket.sendto"} | {
    f"os.{name}" for name in ("system", "exec", "fork", "posix_spawn", "kill", "killpg")
}


class OwnChecks:
    def __init__(self) -> None:
        self.is_copy = False

    def first_unnoticed(self, outputs: Mapping[str, tuple[torch.Tensor, Mask]]) -> str | None:
        """Names a part of an output that may be wrong without a failure. Each has a mask of the elements that count.

        Like `fork`, this also returns in each copy, which must go on with the script and then call `end_copy`.
        """
        can_fork = threading.current_thread() is threading.main_thread()
        is_shared = any(tensor.is_shared() for tensor, _ in outputs.values())  # type: ignore[no-untyped-call]
        if not can_fork or (is_shared and not MAPPINGS.exists()):
            return next(iter(outputs))
        # A copy that fails with the true results proves nothing when it fails with wrong ones.
        if self._fails(lambda: None):
            return next(iter(outputs))
        for part, spoil in _mistakes(outputs):
            if self.is_copy:
                break
            if not self._fails(spoil) and not self.is_copy:
                return part
        return None

    def end_copy(self, failed: bool) -> None:
        """Does nothing in the script's own process."""
        if self.is_copy:
            os._exit(_FAILED if failed else 0)

    def _fails(self, spoil: Callable[[], None]) -> bool:
        folder = make_scratch().resolve()
        with warnings.catch_warnings():
            # Python warns of a fork beside other threads. A copy that hangs for that reason ends by its alarm.
            warnings.simplefilter("ignore", DeprecationWarning)
            copy = os.fork()
        if copy == 0:
            self.is_copy = True
            try:
                _confine(folder)
                spoil()
            except BaseException:
                os._exit(0)
            return False
        try:
            return os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]) == _FAILED
        except BaseException:
            os.kill(copy, signal.SIGKILL)
            os.waitpid(copy, 0)
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _mistakes(outputs: Mapping[str, tuple[torch.Tensor, Mask]]) -> Iterator[tuple[str, Callable[[], None]]]:
    for name, (tensor, counted) in outputs.items():
        halves = np.array_split(np.flatnonzero(counted), 2)
        for half, positions in zip(("first", "second"), halves, strict=True):
            if positions.size:
                share = f"{positions.size} of its {tensor.numel()} elements"
                yield f"the {half} half of {name}'s new values ({share})", partial(_spoil, tensor, positions)


def _spoil(tensor: torch.Tensor, positions: NDArray[np.intp]) -> None:
    """Swaps neighbours. That keeps the range, the sums and the mean, so only a comparison of elements can notice it."""
    elements = tensor.view(-1).view(torch.uint8).numpy().reshape(-1, tensor.element_size())
    old = elements[positions]
    new, even = old.copy(), len(old) // 2 * 2
    new[0:even:2], new[1:even:2] = old[1:even:2], old[0:even:2]
    if not (new != old).any(axis=1).mean() > 0.1:
        # The values are mostly alike. This bit is the second highest of a float's exponent.
        new[:, -1 if tensor.is_floating_point() else 0] ^= 0x20
        new[~old.any(axis=1), -1] = 0x3F
    elements[positions] = new


def _confine(folder: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    signal.alarm(_SECONDS)
    # The threads of OpenMP are gone after a fork.
    torch.set_num_threads(1)
    if MAPPINGS.exists():
        make_shared_tensors_private()
    # The copy shares its open files, pipes and sockets with the script, down to the position in each.
    stand_in = os.open(folder / "output", os.O_RDWR | os.O_CREAT)
    for descriptor in list(Path("/dev/fd").iterdir()):
        os.dup2(stand_in, int(descriptor.name))
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["PYPTO_PROG_BUILD_DIR"] = str(folder)
    sys.dont_write_bytecode = True
    hold_back_changes(folder, partial(os._exit, 0))
    sys.addaudithook(lambda event, _: event in _REACHES_OUT and os._exit(0))
