"""Reads what `--changes` names: a diff, a list of paths, or a range of git."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, read_text
from fuzzgen.targets.areas import ChangedFile, Edit
from fuzzgen.targets.identity import git

_MAX_BYTES = 64 * MEBIBYTE
_A_DIFF = re.compile(r"^(diff --git |--- .*\n\+\+\+ )", re.MULTILINE)
_A_DEFINITION = re.compile(r"[A-Za-z_]")
_PLAIN_DIFF = (
    "diff",
    "--unified=0",
    "--no-color",
    "--no-ext-diff",
    "--no-relative",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)


def read_changes(source: str, checkouts: Iterable[Path]) -> list[ChangedFile]:
    """A range is looked up in the first of the checkouts that has it."""
    if Path(source).exists() or ".." not in source:
        return _parsed(read_text(Path(source), _MAX_BYTES), source)
    folders = list(dict.fromkeys(checkouts))
    for folder in folders:
        if (
            text := git(folder, "-c", "core.quotePath=false", *_PLAIN_DIFF, "--end-of-options", source, "--")
        ) is not None:
            return _parsed(text, source)
    raise InputError(
        f"--changes {source}: it is no file, and git has no such range in {' or '.join(map(str, folders))}. "
        "A shallow clone may lack the older commit: fetch it, as `fetch-depth: 2` does."
    )


def _parsed(text: str, source: str) -> list[ChangedFile]:
    text = text.replace("\r\n", "\n")
    if not _A_DIFF.search(text):
        return [ChangedFile(path) for path in dict.fromkeys(_paths(text, source))]
    try:
        patch = PatchSet(text + "\n")
    except UnidiffParseError as error:
        raise InputError(f"--changes {source}: not a valid diff: {str(error).strip():.200}") from None
    # A series of patches names a file once for each commit.
    hunks: dict[str, list[Hunk]] = {}
    for file in patch:
        hunks.setdefault(file.path, []).extend(file)
    return [
        ChangedFile(
            path,
            tuple(edit for hunk in own for edit in _edits(hunk)),
            frozenset(line for hunk in own for line in _lines(hunk)),
        )
        for path, own in hunks.items()
    ]


def _paths(text: str, source: str) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if re.search(r"[\t|]|^(/|[A-Za-z]:)", line):
            raise InputError(
                f"--changes {source}:{number}: {line!r:.80} is no path from the top of the repository. "
                "Give the output of `git diff`, or of `git diff --name-only`."
            )
        if line:
            yield line.replace("\\", "/").removeprefix("./")


def _edits(hunk: Hunk) -> Iterator[Edit]:
    """git names the definition that starts before the hunk, and another may start in the lines of context."""
    heading = hunk.section_header
    for is_context, group in groupby(hunk, key=lambda line: line.is_context):
        lines = [line.value for line in group]
        if not is_context:
            yield Edit(heading, "".join(lines))
        heading = next((line.strip() for line in reversed(lines) if _A_DEFINITION.match(line)), heading)


def _lines(hunk: Hunk) -> Iterator[int]:
    # A hunk without new lines starts at the line before the removal.
    following = hunk.target_start + (hunk.target_length == 0)
    for line in hunk:
        if line.is_added or line.is_removed:
            yield following
        following += line.is_added or line.is_context
