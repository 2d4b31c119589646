"""Splits the entry function of the orchestration file into tokens."""

import re

from fuzzgen.emulator.errors import Malformed, Place, Source

_ENTRY = "aicpu_orchestration_entry("
_TOKEN = re.compile(
    r"[A-Za-z_]\w*(?:::\w+)*|0[xX]\w+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*"
    r"|//.*|/\*[^*]*\*/|\+\+|--|&&|\|\||[-+*/=!<>]=|\S",
    re.ASCII,
)
# The compiler writes one of these before each submit, and nothing else in the folder names the kernel.
_KERNEL_COMMENT = re.compile(r"// (?:Task \d+: (\w+)|Spmd \w+: (\w+)|Group (\w+): .*)", re.ASCII)
END = "the end of the file"


class Tokens:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._texts: list[str] = []
        self._lines: list[int] = []
        self._kernels: dict[int, str] = {}
        self._position = 0
        self.kernel = ""
        """The name in the last kernel comment before the current token."""
        first = next((index for index, line in enumerate(source.lines) if _ENTRY in line), None)
        if first is None:
            raise Malformed(f"there is no function {_ENTRY}...)", Place(source, 1))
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
            if texts and (named := _KERNEL_COMMENT.fullmatch(texts[-1].rstrip())):
                self._kernels[len(self._texts)] = named[1] or named[2] or named[3]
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

    def take(self) -> str:
        text = self.next
        if text is END:
            raise Malformed("the file ends inside the entry function")
        if self._position in self._kernels:
            self.kernel = self._kernels[self._position]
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
