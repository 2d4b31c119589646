"""The errors that end a command with a message and an exit status instead of a traceback."""

import difflib
from collections.abc import Iterable

_SIMILAR_ENOUGH = 0.7
"""Below this, difflib offers unrelated words, such as `mode` for `dtype`."""
_LONGEST_WORD = 80

INTERRUPTED = 130
"""The exit status after Ctrl-C or SIGTERM."""


class FuzzgenError(Exception):
    """A failure whose text is written for the user."""

    exit_status = 2


class InputError(FuzzgenError):
    """Bad usage or input. The message names the place, the cause and, if there is one, the way out."""


class NothingMeasured(FuzzgenError):
    """The input is fine, but nothing could be measured: no compiler, no board, no case in common."""

    exit_status = 3


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """Returns a space and a sentence that offers the valid word most like `word`. Empty if none is like it."""
    by_lower_case = {each.lower(): each for each in valid}
    similar = difflib.get_close_matches(word[:_LONGEST_WORD].lower(), by_lower_case, n=1, cutoff=_SIMILAR_ENOUGH)
    return f" Did you mean {by_lower_case[similar[0]]!r}?" if similar else ""
