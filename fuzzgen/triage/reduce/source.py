"""Tells the engine how to shrink the source of a hand-written program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import libcst as cst

from fuzzgen.run.scripts.captured import Captured
from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.triage.reduce import source_passes, syntax

_COMMENT_LINES = re.compile(r"^\s*#.*\n", re.MULTILINE)
_WRITABLE = re.compile(r"^WRITABLE = .*$", re.MULTILINE)


@dataclass(frozen=True)
class Parsed:
    captured: Captured
    module: cst.Module

    @classmethod
    def of(cls, captured: Captured) -> "Parsed":
        return cls(captured, cst.parse_module(_COMMENT_LINES.sub("", captured.source)))


def _edits(propose: source_passes.Pass, program: Parsed) -> Iterator[syntax.Edit]:
    return propose(program.module)


@dataclass
class SourceShrinker:
    passes = tuple(partial(_edits, each) for each in source_passes.PASSES)
    last_passes = tuple(partial(_edits, each) for each in source_passes.LAST_PASSES)
    _tried: set[str] = field(default_factory=set)

    def edited(self, program: Parsed, edit: syntax.Edit) -> Parsed | None:
        """The result's reference is its own meaning, and it has only the arguments that it still takes."""
        module = syntax.edited(program.module, edit)
        text = module.code
        if text in self._tried:
            return None
        self._tried.add(text)
        entry = next(function for function in syntax.functions(module) if function.name.value == ENTRY)
        names = syntax.parameters(entry)
        arguments = {name: value for name, value in program.captured.arguments.items() if name in names}

        def still_writable(line: re.Match[str]) -> str:
            return f"WRITABLE = {tuple(name for name in names if repr(name) in line[0])!r}"

        return Parsed(Captured(program.captured.name, _WRITABLE.sub(still_writable, text), arguments), module)

    def size(self, program: Parsed) -> tuple[int, int, int, str]:
        """Fewer statements come first, then fewer uses of variables, less text, and lower numbers."""
        module = program.module
        uses = sum(name != "pl" for function in syntax.functions(module) for name in syntax.reads(function))
        text = program.captured.source
        return syntax.statement_count(module), uses, len(text), text
