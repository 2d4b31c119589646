"""The errors that end a command with a message and an exit status instead of a traceback."""


class FuzzgenError(Exception):
    """A failure whose text is written for the user."""

    exit_status = 2


class InputError(FuzzgenError):
    """Bad usage or input. The message names the place, the cause and, if there is one, the way out."""


class NothingMeasured(FuzzgenError):
    """The input is fine, but nothing could be measured: no compiler, no board, no case in common."""

    exit_status = 3
