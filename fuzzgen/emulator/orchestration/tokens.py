"""Splits the entry function of the orchestration file into tokens."""

import re

from fuzzgen.emulator.errors import Malformed, Place, Source

ENTRY = re.compile(r"\bvoid \w+\(const [\w:]+ ?& ?\w+\)")
"""The entry function is the last one with this form."""
_TOKEN = re.compile(
    r"[A-Za-z_]\w*(?:::\w+)*|0[xX]\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*"
    r"|//.*|/\*[^*]*\*/|\+\+|--|&&|\|\||[-+*/=!<>]=|\S",
    re.ASCII,
)
END = "the end of the file"


class Tokens:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._texts: list[str] = []
        self._lines: list[int] = []
        self._comments: dict[int, list[str]] = {}
        self._position = 0
        self.comments: list[str] = []
        """Those that stand before the current token, since the list was last emptied."""
        first = max((index for index, line in enumerate(source.lines) if ENTRY.search(line)), default=None)
        if first is None:
            raise Malformed("there is no entry function `void NAME(const TYPE& NAME)`", Place(source, 1))
        profiling = False
        for number, line in enumerate(source.lines[first:], first + 1):
            if line.lstrip().startswith("#"):
                profiling = line.lstrip().startswith("#if")
            elif not profiling:
                self._add_line(number, line)
        self._texts += [END] * 3
        self._lines += [len(source.lines)] * 3
        self.next = self._texts[0]

    def _add_line(self, number: int, line: str) -> None:
        texts = _TOKEN.findall(line)
        if "/" in line:
            if texts and texts[-1].startswith("//"):
                self._comments.setdefault(len(self._texts), []).append(texts[-1].rstrip())
            texts = [text for text in texts if not text.startswith(("//", "/*"))]
        self._texts += texts
        self._lines += [number] * len(texts)

    @property
    def place(self) -> Place:
        return Place(self.source, self._lines[self._position])

    @property
    def last_place(self) -> Place:
        return Place(self.source, self._lines[max(self._position - 1, 0)])

    @property
    def after_next(self) -> str:
        return self._texts[self._position + 1]

    def first_member_of(self, name: str) -> str:
        """Returns the member that the rest of the function first names on this variable. Empty if there is none."""
        texts = self._texts
        places = (at for at in range(self._position, len(texts) - 2) if texts[at] == name and texts[at + 1] == ".")
        return next((texts[at + 2] for at in places), "")

    def take(self) -> str:
        text = self.next
        if text is END:
            raise Malformed("the file ends inside the entry function")
        if self._position in self._comments:
            self.comments += self._comments[self._position]
        self._position += 1
        self.next = self._texts[self._position]
        return text

    def accept(self, text: str) -> bool:
        if self.next != text:
            return False
        self.take()
        return True

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise Malformed(f"expected `{text}` before `{self.next[:80]}`")

    def name(self) -> str:
        if not self.next.isidentifier():
            raise Malformed(f"expected a name before `{self.next[:80]}`")
        return self.take()
