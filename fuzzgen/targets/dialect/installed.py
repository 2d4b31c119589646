"""The dialect of the installed compiler. A build is probed once, and the result is kept in the cache."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fuzzgen.errors import InputError
from fuzzgen.store.files import write_bytes
from fuzzgen.store.settings import Changes, read_settings, settings_file
from fuzzgen.targets.cache import cache_folder
from fuzzgen.targets.dialect.checking import check_changes
from fuzzgen.targets.dialect.dialect import Dialect, Survey
from fuzzgen.targets.dialect.forms import forms_of
from fuzzgen.targets.registry import TARGETS, installed, package_folders
from fuzzgen.targets.target import Target

_SECONDS = 300
_in_use: dict[str, Dialect] = {}


def dialect_of(target: str) -> Dialect:
    """The one that this process writes and reads. Raises `InputError` for a bad `fuzzgen.toml`."""
    if target not in _in_use:
        _in_use[target] = _find(TARGETS[target])
    return _in_use[target]


def use_dialect(target: str, dialect: Dialect) -> None:
    """In place of the installed compiler's, in this process and in those that it forks from now on."""
    _in_use[target] = dialect


def _find(target: Target) -> Dialect:
    if installed() not in (target, None):
        return Dialect(target.language)
    file = settings_file(package_folders())
    accepted = read_settings(file).dialect
    try:
        check_changes(accepted, target)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    survey = _survey(target, accepted) if installed() else None
    held = (forms_of(target.language)[name].changes for name in (survey.forms if survey else ()))
    return Dialect(target.language, survey=survey).with_changes(*held, accepted)


def _survey(target: Target, accepted: Changes) -> Survey | None:
    """None if the compiler cannot be imported. Whatever needs it then says so."""
    kept = cache_folder() / "dialects" / f"{_key(target, accepted)}.json"
    with suppress(OSError, ValueError, TypeError):
        return Survey(**json.loads(kept.read_bytes()))
    code = f"import sys; sys.path[:] = {[os.path.abspath(each) for each in sys.path]!r}; "  # noqa: PTH100
    code += "from fuzzgen.targets.dialect.surveying import main; main()"
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory(prefix="fuzzgen-") as scratch:
        out = Path(scratch, "survey.json")
        command = [sys.executable, "-c", code, target.name, accepted.model_dump_json(), str(out)]
        subprocess.run(
            command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
        with suppress(InputError):
            write_bytes(kept, out.read_bytes())
        return Survey(**json.loads(out.read_bytes()))
    return None


def _key(target: Target, accepted: Changes) -> str:
    """From sizes and times, since reading all of a build takes longer than the rest of a start."""
    folders = [*package_folders(), target.language.folder, Path(__file__).parent]
    stamps = sorted(stamp for folder in folders for stamp in _stamps(str(folder)))
    return hashlib.sha256(ascii((stamps, accepted.names, accepted.order)).encode()).hexdigest()[:24]


def _stamps(top: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(top):
        if entry.is_dir(follow_symlinks=False):
            yield from _stamps(entry.path)
        elif entry.name.endswith((".py", ".so", ".json", ".toml")) and entry.is_file():
            yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
