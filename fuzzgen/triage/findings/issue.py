"""Writes a finding as an issue, with the sections of PyPTO's issue templates."""

import difflib
import platform
import re
from collections.abc import Sequence

from fuzzgen import __version__
from fuzzgen.targets.identity import Compiler
from fuzzgen.templating import template
from fuzzgen.triage.findings.evidence import Evidence
from fuzzgen.triage.known.entries import KnownBug

_EMITTED_LINES = 120
_IR_LINES = 150
_CODE_SPAN = re.compile(r"(?<!`)(`[^`|]+`)(?!`)")
_OPERAND_TYPES = re.compile(r" : (?:!pto\.|f\d|i\d|index)[^()]*(?=\))")
_BUFFER_TYPE = re.compile(r"!pto\.tile_buf<loc=(\w+), dtype=(\w+), rows=(\d+), cols=(\d+)[^>]*>")


def issue_text(
    evidence: Evidence, compiler: Compiler, test: str, bug: KnownBug | None = None, same_cause: Sequence[KnownBug] = ()
) -> str:
    """`test` is the path of the reproducer."""
    location = evidence.location
    return template("report/issue.md.j2").render(
        evidence=evidence,
        outcome=evidence.outcome,
        compiler=compiler,
        test=test,
        bug=bug,
        same_cause=same_cause,
        version=__version__,
        host=f"{platform.system()} ({platform.machine()})",
        ir_before=_first_lines(location.ir_before, _IR_LINES) if location else "",
        ir_after=_first_lines(location.ir_after, _IR_LINES) if location else "",
        emitted=excerpt(evidence.outcome.emitted),
        twin=_difference(evidence.source, evidence.twin) if evidence.twin else "",
        fenced=fenced,
        plain=plain,
    )


def excerpt(emitted: str) -> str:
    """Returns whole lines. A long listing loses its operands' types, which hide what is read and written."""
    if emitted.count("\n") > 10:
        emitted = _BUFFER_TYPE.sub(r"tile<\1, \3x\4x\2>", _OPERAND_TYPES.sub("", emitted))
    return _first_lines(emitted, _EMITTED_LINES)


def fenced(text: str, language: str = "text") -> str:
    """Returns a Markdown code block that nothing in the text can close."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"


def plain(text: str) -> str:
    """Returns one line of Markdown that shows the text, and makes no tag, link, table cell or mention.

    Code between backticks stays code.
    """
    parts = _CODE_SPAN.split(" ".join(text.split()))
    return "".join(part if number % 2 else _escaped(part) for number, part in enumerate(parts))


def _escaped(text: str) -> str:
    escaped = re.sub(r"([\\\[\]|*`])", r"\\\1", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace("@", "&#64;")


def _first_lines(text: str, count: int) -> str:
    lines = text.splitlines()
    return "\n".join([*lines[:count], f"... and {len(lines) - count} more lines"] if len(lines) > count else lines)


def _difference(fails: str, passes: str) -> str:
    return "\n".join(difflib.unified_diff(fails.splitlines(), passes.splitlines(), "fails", "passes", lineterm=""))
