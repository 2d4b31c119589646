"""Controls tap.cpp, which reads tensors out of the wheel's interpreter, and parses its log."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from fuzzgen.targets.cann.running.layout import Layout
from fuzzgen.targets.driver import FRONT_END
from fuzzgen.targets.tensors import Tensors

AT_END = -1
"""Replay once, when every loop body has been through the last pass."""
AFTER_EACH_BODY = -2
"""Replay whenever a body has been through it. A number from 0 up replays after each pass of that body."""
CHECKER = "checker"
"""The stage while the interpreter runs."""
_JOURNAL = Path("tap.journal")
_Observer = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t)


@dataclass(frozen=True)
class Replay:
    """One run of the whole program by the interpreter."""

    body: int
    """The loop body that was being compiled, or -1 before the passes."""
    after: str
    """The pass that it had just been through, or `FRONT_END`."""
    error: str | None
    values: bytes
    """The tensor arguments, end to end."""

    def tensors(self, like: Tensors) -> Tensors:
        result, start = {}, 0
        for name, model in like.items():
            result[name] = np.frombuffer(self.values, model.dtype, model.size, start).reshape(model.shape)
            start += model.nbytes
        return result


@dataclass(frozen=True)
class Journal:
    replays: tuple[Replay, ...]
    early_error: str | None
    """What the first op to fail before the passes threw. The run went on without its result."""
    unfinished: str | None
    """The pass, or `CHECKER`, that was entered and never left."""
    reached_passes: bool
    hooks_called: tuple[str, ...] = ()
    """Only a survey notes these."""
    last_checked_pass: str | None = None
    """The last pass after which the wheel offered to run the interpreter. Only a survey notes it."""


class Tap:
    def __init__(self, library: Path) -> None:
        """Must come before `import pypto`, so that the wheel's calls bind to the tap."""
        self._library = ctypes.CDLL(str(library), mode=ctypes.RTLD_GLOBAL)
        self._library.fuzzgen_watch.restype = ctypes.c_bool
        self._library.fuzzgen_lacking.restype = ctypes.c_char_p

    def lacking_symbol(self) -> str | None:
        """The first function that the replay needs and the imported wheel does not export."""
        symbol: bytes | None = self._library.fuzzgen_lacking()
        return symbol.decode() if symbol else None

    def show_objects(self, observe: Callable[[str, int, int], None]) -> None:
        """For a survey: the hooks pass the kind and the addresses of the wheel's objects to `observe`."""
        self._observer = _Observer(lambda kind, first, second: observe(kind.decode(), first, second))
        self._library.fuzzgen_show_objects(self._observer)

    def set_layout(self, layout: Layout, last_pass: str) -> None:
        """Turns the replay on. Until then the tap reads none of the wheel's objects."""
        places = astuple(layout)
        self._library.fuzzgen_set_layout((ctypes.c_long * len(places))(*places), last_pass.encode())

    def watch(self, when: int) -> None:
        """Start a journal in the working directory. Must come before a compile."""
        if not self._library.fuzzgen_watch(os.fsencode(_JOURNAL), when):
            raise OSError(f"cannot write {_JOURNAL.absolute()}")


def read_journal(folder: Path = Path()) -> Journal:
    replays, hooks_called = [], []
    early_error = inside = last_checked_pass = None
    last_pass = FRONT_END
    with (folder / _JOURNAL).open("rb") as file:
        while (header := file.readline()).endswith(b"\n"):
            kind, body, size = header.split()
            payload = file.read(int(size))
            if len(payload) < int(size):  # The writer was killed.
                break
            match kind:
                case b"enter":
                    inside = payload.decode()
                    last_pass = last_pass if inside == CHECKER else inside
                case b"leave":
                    inside = None
                case b"values":
                    replays.append(Replay(int(body), last_pass, None, payload))
                case b"error":
                    replays.append(Replay(int(body), last_pass, payload.decode(errors="replace"), b""))
                case b"early_error":
                    early_error = early_error or payload.decode(errors="replace")
                case b"called":
                    hooks_called.append(payload.decode())
                case b"checks_pass":
                    last_checked_pass = payload.decode()
    return Journal(tuple(replays), early_error, inside, last_pass != FRONT_END, tuple(hooks_called), last_checked_pass)
