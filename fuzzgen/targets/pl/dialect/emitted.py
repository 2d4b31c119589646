"""Lists the words of emitted code that are the compiler's own, each with the punctuation round it."""

import re
from collections import defaultdict
from itertools import pairwise

from fuzzgen.emulator.words import PTO_WORD

_FILE = re.compile(r"^// file: (.*)\.(\w+)\n", re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*.*?\*/|^\s*#\s*(?:include|if|endif|pragma).*", re.MULTILINE)
_NOT_A_WORD = re.compile(r'(?:(?<=name = )|(?<=extern )|(?<=visibility\())"[^"]*"|(?<=<)(?:[?\d]+x)+|@\S+')
_CPP_TOKEN = re.compile(r"[A-Za-z_]\w*|\d[\w.]*|::|\S")
_STARTS_AN_EXPRESSION = ("return", "else", "const")


def emitted_words(code: str) -> dict[str, set[str]]:
    """`code` is all files of a build, as `Build.emitted` joins them."""
    found: dict[str, set[str]] = defaultdict(set)
    _, *parts = _FILE.split(code)
    for stem, kind, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if kind == "py" or "/builtin." in stem:
            # The emulator parses neither the host's code nor the C++ of its collectives.
            continue
        for word, before, after in (_of_kernels if kind == "pto" else _of_orchestration)(_COMMENT.sub("", text)):
            found[word].add(f"{kind} {_mark(before)}{_mark(after)}")
    return found


def _mark(token: str) -> str:
    return "_" if token[:1].isalnum() or token[:1] in "_%" else token[0]


def _of_kernels(text: str) -> list[tuple[str, str, str]]:
    lines = (_NOT_A_WORD.sub("", line) for line in set(text.splitlines()))
    return [
        (word[0], line[: word.start()].rstrip()[-1:] or "^", line[word.end() :].lstrip()[:1] or "$")
        for line in lines
        for word in PTO_WORD.finditer(line)
    ]


def _of_orchestration(text: str) -> list[tuple[str, str, str]]:
    tokens = ["^", *_CPP_TOKEN.findall(_NOT_A_WORD.sub("", text)), "$"]
    variables = {
        name
        for before, name in pairwise(tokens)
        if (before.isidentifier() and before not in _STARTS_AN_EXPRESSION) or before in ("&", ">")
    }
    # Whether a statement follows a brace or another statement says nothing of its first word.
    marks = [";" if token in "{}" else token for token in tokens]
    return [
        (word, before, after)
        for before, word, after in zip(marks, tokens[1:], marks[2:], strict=False)
        if word.isidentifier() and (word not in variables or before in (".", "::"))
    ]
