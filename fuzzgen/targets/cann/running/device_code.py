"""A digest of the kernels that the wheel emits, without what is known to vary between compiles."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

_COMMENT = re.compile(rb"//.*")
"""The comments hold paths."""
_SYMBOL = re.compile(rb"\bsym_\d+")
"""The number of a symbol can differ from one process to the next."""
_DIMENSION = re.compile(rb"\bsym_\d+_dim_\d+\b")
_DECLARATION = re.compile(rb"uint64_t (sym_\d+_dim_\d+) = (.*);\s*")
"""A kernel declares its symbols in the order of their names, so that order can differ too."""


def read_kernels(output: Path) -> list[bytes]:
    """The C++ that a compile has left under `output`, without the copy that shortcuts.cpp makes."""
    return [path.read_bytes() for path in output.glob("*/kernel_ai*/*.cpp") if not path.name.endswith(".all.cpp")]


def digest_of(kernels: Iterable[bytes]) -> str:
    texts = (_renumbered(_with_symbols_inlined(_COMMENT.sub(b"", kernel))) for kernel in kernels)
    return hashlib.sha256(b"\0".join(sorted(texts))).hexdigest()


def _with_symbols_inlined(text: bytes) -> bytes:
    """Each declared symbol is replaced by its value, and its declaration is dropped."""
    values: dict[bytes, bytes] = {}

    def inlined(code: bytes) -> bytes:
        return _DIMENSION.sub(lambda symbol: values.get(symbol[0], symbol[0]), code)

    lines = []
    for line in text.splitlines():
        if declared := _DECLARATION.fullmatch(line):
            values[declared[1]] = inlined(declared[2])
        else:
            lines.append(inlined(line))
    return b"\n".join(lines)


def _renumbered(text: bytes) -> bytes:
    """The symbols that are left are counted in the order in which they first appear."""
    numbers: dict[bytes, int] = {}
    return _SYMBOL.sub(lambda symbol: b"sym_%d" % numbers.setdefault(symbol[0], len(numbers)), text)
