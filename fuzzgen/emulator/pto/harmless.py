"""Takes out of a line the attributes that cannot change a value."""

import re
from collections.abc import Collection

_DICTIONARY = re.compile(r"(?:,| attributes)? ?\{((?:[^{}\"]|\"[^\"]*\")+)\}")
_ENTRY = re.compile(r"\s*([\w.]+)(?:<[^<>]*>|\[[^\[\]]*\]|\"[^\"]*\"|[^,])*")
_FIELD = re.compile(r", (\w+)=[^,<>]*")
_FOR_PEOPLE = re.compile(r"debug|comment|label|origin|source_?(?:loc|line|file)|name_hint", re.IGNORECASE)


def entries(dictionary: str) -> dict[str, str]:
    """Returns the text of each attribute between a pair of braces, by its name."""
    return {entry[1]: entry[0].strip() for entry in _ENTRY.finditer(dictionary)}


def without_harmless(line: str, listed: Collection[str]) -> str:
    """`listed` are those that the user vouches for."""

    def kept(dictionary: re.Match[str]) -> str:
        given = entries(dictionary[1])
        needed = [text for name, text in given.items() if not _is_harmless(name, listed)]
        if len(needed) == len(given):
            return dictionary[0]
        return dictionary[0].replace(dictionary[1], ", ".join(needed)) if needed else ""

    if listed:
        line = _FIELD.sub(lambda field: "" if field[1] in listed else field[0], line)
    return _DICTIONARY.sub(kept, line) if "}" in line else line


def _is_harmless(name: str, listed: Collection[str]) -> bool:
    # In MLIR an attribute of another dialect is a note, which the assembler is free to drop.
    is_foreign = "." in name and not name.startswith("pto.")
    return is_foreign or name in listed or _FOR_PEOPLE.search(name) is not None
