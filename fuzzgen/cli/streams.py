"""Standard output and error that outlive their reader, so that `| head` changes nothing but what is shown."""

import io
import sys
from typing import TextIO

from fuzzgen.store.files import own_stream


def ignore_closed_pipes() -> None:
    """A stream that the host program has replaced is left alone."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout = _reopened(sys.stdout)
    if sys.stderr is sys.__stderr__ and sys.stderr is not None:
        sys.stderr = _reopened(sys.stderr)


def _reopened(stream: TextIO) -> TextIO:
    stream.flush()
    # A name that the terminal's encoding lacks must not end the command with a traceback.
    return io.TextIOWrapper(
        own_stream(stream.fileno()), stream.encoding, errors="backslashreplace", line_buffering=True
    )
