"""Keeps a second run of a user's script from changing the files that the first run left."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import torch

_WRITING = os.O_WRONLY | os.O_RDWR
# Python's audit events, each with the number of its first arguments that are paths.
_CHANGES_A_FILE = {"os.rename": 2, "os.link": 2, "os.symlink": 2} | {
    f"os.{name}": 1 for name in ("mkdir", "remove", "rmdir", "truncate", "chmod", "chown", "utime")
}


def hold_back_changes(folder: Path, stop: Callable[[], NoReturn]) -> None:
    """From now on, `stop` is called before any change to a file outside the folder."""
    # A harness cleans up before it reports, so the run must get past that.
    vars(os).update(dict.fromkeys(("remove", "unlink", "rmdir"), lambda *_, **__: None))
    vars(torch)["save"] = partial(_audited_save, torch.save)
    sys.addaudithook(partial(_stop_before_any_change, folder, stop))


def _audited_save(save: Callable[..., None], obj: object, f: object, *rest: Any, **options: Any) -> None:
    """`torch.save` opens its file in native code, which raises no audit event."""
    sys.audit("open", f, "w", os.O_WRONLY)
    save(obj, f, *rest, **options)


def _stop_before_any_change(folder: Path, stop: Callable[[], NoReturn], event: str, details: tuple[Any, ...]) -> None:
    paths = details[:1] if event == "open" and details[2] & _WRITING else details[: _CHANGES_A_FILE.get(event, 0)]
    for path in paths:
        # A descriptor or a file object is no path, and was judged when it was opened.
        with suppress(TypeError):
            target = Path(os.fsdecode(path)).resolve()
            changes_nothing = target == Path(os.devnull) or (event == "os.mkdir" and target.is_dir())
            if not (changes_nothing or target.is_relative_to(folder)):
                stop()
