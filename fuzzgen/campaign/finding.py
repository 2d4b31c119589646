"""A finding: the evidence for one bug, its signature, and its folder."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from fuzzgen import __version__
from fuzzgen.campaign.signature import signature_words, trigger_of
from fuzzgen.emit.module import bare_text, module_text
from fuzzgen.errors import InputError
from fuzzgen.files import read_json, write_json, write_text
from fuzzgen.ir import serial
from fuzzgen.ir.case import Case
from fuzzgen.ir.walk import statement_count
from fuzzgen.known.entries import KnownBug
from fuzzgen.program import Program, program_from_json, validate
from fuzzgen.records import read_model
from fuzzgen.runner.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.templating import template
from fuzzgen.triggers.trigger import Condition

FORMAT = 1
"""Of a campaign's folder, findings included."""
_EMITTED_LINES = 80
_EMITTED_WIDTH = 150


@dataclass(frozen=True)
class Evidence:
    original: Case
    reduced: Case
    outcome: Outcome
    """Of the reduced case."""
    neighbour: Case | None = None
    """A nearly identical case that passes."""
    seconds: float = 0.0
    flaky: bool = False

    @cached_property
    def reduced_program(self) -> Program:
        return validate(self.reduced, stored=True)

    @property
    def is_reduced(self) -> bool:
        return not self.flaky and self.outcome.verdict is not Verdict.ERROR

    @property
    def trigger(self) -> list[Condition]:
        return trigger_of(self.reduced_program) if self.is_reduced else []

    @property
    def needs(self) -> list[str]:
        """An error message names its cause. Wrong values, a death or a hang do not, so the case has to."""
        return [] if self.outcome.names_cause else signature_words(self.trigger) or list(map(str, self.trigger))

    @property
    def signature(self) -> str:
        outcome, needs = self.outcome, " + ".join(self.needs)
        parts = (
            "flaky " * self.flaky + outcome.failure,
            outcome.stage and f"in {outcome.stage}",
            needs and f"with {needs}",
        )
        return ", ".join(filter(None, parts))

    @property
    def id(self) -> str:
        return f"{self.outcome.verdict.value}-{hashlib.sha256(self.signature.encode()).hexdigest()[:8]}"


class Finding(BaseModel):
    """The contents of finding.json."""

    format: Literal[1] = 1
    id: str
    signature: str
    target: str
    compiler: str
    outcome: Outcome
    flaky: bool
    needs: list[str]
    failures: list[str]
    """Its own, and those of its variants."""
    triggers: list[list[Condition]]
    statements: int
    reduction_seconds: float
    found_after: float
    """Seconds into the campaign."""
    copies: int = 0

    def resembles(self, outcome: Outcome) -> bool:
        """One bad address may show as wrong values or as a fault, and a stage is not always found."""
        own = self.outcome
        return own.verdict is outcome.verdict and (own.stage == outcome.stage or None in (own.stage, outcome.stage))

    def absorb(self, failures: Iterable[str], triggers: Iterable[list[Condition]]) -> None:
        self.failures = list(dict.fromkeys([*self.failures, *failures]))
        self.triggers += [trigger for trigger in triggers if trigger and trigger not in self.triggers]

    def as_known(self, case: dict[str, Any] | None = None) -> KnownBug:
        return KnownBug(
            id=self.id,
            title=self.signature,
            target=self.target,
            compiler=self.compiler,
            triggers=tuple(map(tuple, self.triggers)),
            failures=tuple(re.compile(f"^{re.escape(failure)}$") for failure in self.failures),
            case=case,
        )

    def save(self, folder: Path) -> None:
        write_json(folder / "finding.json", self.model_dump(mode="json"))


def read_finding(folder: Path) -> Finding:
    return read_model(folder / "finding.json", Finding, FORMAT)


def read_case(path: Path) -> Program:
    return program_from_json(read_json(path, serial.MAX_BYTES), path)


def write_finding(folder: Path, evidence: Evidence, compiler: str, found_after: float = 0.0) -> Finding:
    """The folder appears whole or not at all."""
    program, outcome = evidence.reduced_program, evidence.outcome
    finding = Finding(
        id=evidence.id,
        signature=evidence.signature,
        target=program.case.target,
        compiler=compiler,
        outcome=outcome,
        flaky=evidence.flaky,
        needs=evidence.needs,
        failures=[outcome.failure],
        triggers=[evidence.trigger] if evidence.trigger else [],
        statements=statement_count(program.case),
        reduction_seconds=round(evidence.seconds, 1),
        found_after=round(found_after, 1),
    )
    issue = template("report/issue.md.j2").render(
        finding=finding,
        outcome=outcome,
        version=__version__,
        program=bare_text(program),
        neighbour=evidence.neighbour and bare_text(validate(evidence.neighbour)),
        emitted=excerpt(outcome.emitted),
        fenced=_fenced,
    )
    staging = folder.with_name(f".{folder.name}.partial")
    write_text(staging / "reduced.json", serial.to_json(evidence.reduced) + "\n")
    write_text(staging / "original.json", serial.to_json(evidence.original) + "\n")
    origin = f"The reproducer of finding {finding.id}."
    write_text(staging / "test_repro.py", module_text(program, origin))
    write_text(staging / "issue.md", issue)
    finding.save(staging)
    try:
        staging.rename(folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot write it: {error.strerror}") from None
    return finding


def excerpt(emitted: str) -> str:
    lines = [line if len(line) <= _EMITTED_WIDTH else f"{line[:_EMITTED_WIDTH]} ..." for line in emitted.splitlines()]
    return "\n".join(lines[:_EMITTED_LINES] + ["..."] * (len(lines) > _EMITTED_LINES))


def _fenced(text: str, language: str = "text") -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.strip()}\n{fence}"
