"""What a target tells about the words of its compiler, and its table of them."""

import json
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from fuzzgen.ir.case import Case, Style
from fuzzgen.targets.dialect.words import Use, Word


class Emitted(TypedDict):
    """Where a word of emitted code is found."""

    around: list[str]
    """The kind of file, and the marks before and after it."""
    probes: list[str]
    """The first ones that hold it."""
    count: int


@dataclass(frozen=True)
class Reference:
    """The words of the compiler that fuzzgen was written for. `python -m fuzzgen.doctor.recording` writes them."""

    names: Mapping[str, str] = field(default_factory=dict)
    """Each public name, with its parameters or what else it is."""
    written: list[str] = field(default_factory=list)
    """The names, keywords and strings that fuzzgen writes."""
    features: Mapping[str, list[str]] = field(default_factory=dict)
    """The words that a feature cannot do without."""
    emitted: Mapping[str, Emitted] = field(default_factory=dict)
    instructions: list[str] = field(default_factory=list)
    """Those that can be found by name in the compiler's native code."""

    @cached_property
    def words(self) -> list[Word]:
        """Those of `written`."""
        return [word for text in self.written if (word := Word.parse(text))]


@dataclass(frozen=True, eq=False)
class Language:
    folder: Path
    """It holds reference.json and forms.toml."""
    roots: Mapping[str, str]
    """The module behind each name that a dotted name can start with. The first is the one that programs import."""
    api: tuple[Use, ...] = ()
    """What the driver cannot do without."""
    optional: tuple[str, ...] = ()
    """More names of the API, which it uses where they exist."""
    abilities: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What fuzzgen can do only if these attributes, some of them private, exist. Each is `module:attribute`."""
    row_key: Callable[[str, Style], str] = lambda op, style: op
    """The name in `fuzzgen.toml` of an op's row, for a style of kernel."""
    overload: Callable[[str, str], tuple[str, str] | None] = lambda key, name: None
    """For a function in a row, the name of the overload that the row needs, and that of the other one."""
    implied: Callable[[Case], Iterable[Use]] = lambda case: ()
    """What the settings of a case make the driver use."""
    refusal: Callable[[str], str] = lambda statements: ""
    """Compiles the statements of a probe in forms.toml, and gives the compiler's error. It imports the compiler."""
    emitted_words: Callable[[str], Mapping[str, set[str]]] | None = None
    """The words of `Code.text`, each with what stands round it. None if fuzzgen does not read the emitted code."""
    instruction: bytes = b""
    """A pattern for the name of an emitted instruction."""

    def __reduce__(self) -> tuple[object, ...]:
        """It travels between processes by name."""
        return pkgutil.resolve_name, (f"fuzzgen.targets.{self.folder.parent.name}.dialect.language:LANGUAGE",)

    @property
    def reference_file(self) -> Path:
        return self.folder / "reference.json"

    @property
    def forms_file(self) -> Path:
        return self.folder / "forms.toml"

    @cached_property
    def reference(self) -> Reference:
        return Reference(**json.loads(self.reference_file.read_bytes()))
