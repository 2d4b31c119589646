"""How the words that one compiler emits differ from those that the emulator knows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

PTO_WORD = re.compile(r"(?<![\w%@$.\-])(?:%__)?[A-Za-z_]\w*(?:\.\w+)*")
"""A word of a kernel's text that is not a name from the program. The compiler's own parameters start with `%__`."""


@dataclass(frozen=True)
class Words:
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The emulator's word for each of the compiler's."""
    harmless: frozenset[str] = frozenset()
    """Attributes and fields of types that change no value."""
    with_scratch: frozenset[str] = frozenset()
    """Instructions that may have a scratch tile as one more `ins` operand."""
    retired: frozenset[str] = frozenset()
    """Instructions that the compiler no longer has, so that another one may be doing their work."""
    is_from_the_program: Callable[[str], bool] = lambda name: True
    """Tells a name in the program's source, such as that of a dynamic extent, from a constant of the runtime."""

    def of_cpp(self, name: str) -> str:
        """Returns the emulator's name for a type, function, member or constant."""
        return "::".join(self.renamed.get(part, part) for part in name.split("::")) if self.renamed else name

    def of_pto(self, line: str) -> str:
        """Returns the line in the emulator's words."""
        if not (self.renamed and self._any_renamed.search(line)):
            return line
        return PTO_WORD.sub(lambda word: self.renamed.get(word[0], word[0]), line)

    @cached_property
    def _any_renamed(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.renamed)))
