"""A digest of the kernels that the wheel emits, without what is known to vary between compiles."""

import hashlib
import re
from collections.abc import Iterable

_COMMENT = re.compile(rb"//.*")
"""The comments hold paths."""
_SYMBOL = re.compile(rb"\bsym_\d+")
"""The number of a symbol can differ from one process to the next."""


def digest_of(kernels: Iterable[bytes]) -> str:
    texts = (_renumbered(_COMMENT.sub(b"", kernel)) for kernel in kernels)
    return hashlib.sha256(b"\0".join(sorted(texts))).hexdigest()


def _renumbered(text: bytes) -> bytes:
    """The symbols are counted in the order in which they first appear."""
    numbers: dict[bytes, int] = {}
    return _SYMBOL.sub(lambda symbol: b"sym_%d" % numbers.setdefault(symbol[0], len(numbers)), text)
