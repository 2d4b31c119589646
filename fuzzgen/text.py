"""Cleans text that was typed or captured in a terminal, and makes other people's text safe to print."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_FULL_WIDTH_OFFSET = 0xFEE0
_HALF_WIDTH = {code + _FULL_WIDTH_OFFSET: code for code in range(ord("!"), ord("~") + 1)}


def without_colours(text: str) -> str:
    """Returns a captured log without its ANSI escape sequences."""
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Returns the text with an escape for each character that could break the line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def half_width(text: str) -> str:
    """Returns the text with ASCII in place of the full-width letters, digits and punctuation that a Chinese input
    method types.
    """
    return text.translate(_HALF_WIDTH)
