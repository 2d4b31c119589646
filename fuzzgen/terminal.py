"""Text that comes from a terminal, or that somebody else wrote and we print on one."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def without_colours(text: str) -> str:
    """A captured log without its ANSI escape sequences."""
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """With an escape for each character that could break the line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
