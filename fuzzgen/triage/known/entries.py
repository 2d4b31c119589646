"""One known bug, and the set of them that applies to a run. docs/guide/known-bugs.md has the format."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fuzzgen.errors import InputError, did_you_mean
from fuzzgen.generate.program import Program, program_from_json
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.targets.driver import ASSEMBLER, RUNTIME, Confirmation, Harm
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.patterns.trigger import Pattern, Trigger
from fuzzgen.triage.programs import AnyProgram, read_program, target_of

BugId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,80}$")]


class KnownBug(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    id: BugId
    """It has letters, digits, `-` and `_`. A local entry overrides a shipped one with the same id."""
    title: str
    """It says in one line what goes wrong."""
    kind: Literal["bug", "checker_limit", "compiler_limit"] = "bug"
    """It is `bug`, `checker_limit` if the checker cannot check the program, or `compiler_limit` if a rule of the
    compiler forbids it. A failure that a limit causes is `inconclusive`, even with `--no-known`.
    """
    harm: Harm | None = None
    """It is what the bug does to a user."""
    target: str
    """It is `pl` or `cann`."""
    compiler: str
    """It is the version on which the bug was seen. The entry applies to every version."""
    triggers: tuple[Annotated[list[Pattern], Field(min_length=1)], ...] = ()
    """Each is a list of patterns, which one kernel must all match. Without any, the entry stands only for the finding
    that has its id.
    """
    failures: tuple[re.Pattern[str], ...] = Field(min_length=1)
    """These regular expressions are searched for in `verdict: symptom`."""
    stages: tuple[str, ...] = ()
    """These are the first bad stages that it has been seen with, the usual one first. The stage of its reproducer on
    the installed compiler counts too.
    """
    place: str = ""
    """It is the `file:line` or the function in the compiler's source that is at fault."""
    cause: BugId | None = None
    """It is the id of another entry with the same root cause."""
    is_common: bool = True
    """It is false if people would hardly write such a program."""
    workaround: str = ""
    """It says what a kernel author can write instead."""
    evidence: str = ""
    """It shows whose fault the failure is."""
    confirmed_by: tuple[Confirmation, ...] = ()
    """It has any of `source`, `assembler`, `headers`, `simulator` and `device`."""
    issue: str = Field(default="", pattern=r"^(https?://[^\s<>()\"]+)?$")
    """It is a link to the compiler's tracker."""
    steer: bool = True
    """It is false to suppress the failure without avoiding the trigger, where that is much wider than the bug."""
    enabled: bool = True
    """It is false in a local entry that turns off a shipped one."""
    case: dict[str, Any] | str | None = None
    """It is a reproducer's JSON, or its path from the file's folder."""

    @model_validator(mode="after")
    def _means_something(self) -> "KnownBug":
        if self.target not in TARGETS:
            missing = f"there is no target {self.target!r:.40}.{did_you_mean(self.target, TARGETS)}"
            raise ValueError(f"in the entry {self.id}, {missing}")
        for number, trigger in enumerate(self.all_triggers):
            try:
                trigger.check()
            except ValueError as error:
                raise ValueError(f"in triggers[{number}] of the entry {self.id}, {error}") from None
        return self

    @cached_property
    def all_triggers(self) -> list[Trigger]:
        return [Trigger.of(self.target, patterns) for patterns in self.triggers]

    @property
    def needs_an_assembler(self) -> bool:
        return self.stages[:1] == (ASSEMBLER,)

    @property
    def needs_a_platform(self) -> bool:
        return self.stages[:1] == (RUNTIME,)

    def changed(self, **changes: object) -> "KnownBug":
        return KnownBug.model_validate({name: getattr(self, name) for name in KnownBug.model_fields} | changes)

    def present_in(self, kernels: Sequence[Facts]) -> bool:
        return any(trigger.matches(kernels) for trigger in self.all_triggers)

    def causes(self, failure: str) -> bool:
        return any(pattern.search(failure) for pattern in self.failures)

    def reproducer(self) -> AnyProgram:
        """Raises `InputError`."""
        if self.case is None:
            raise InputError("it has no reproducer")
        is_path = isinstance(self.case, str)
        program = (
            read_program(Path(str(self.case))) if is_path else program_from_json(self.case, f"the entry {self.id}")
        )
        if target_of(program) != self.target:
            raise InputError(f"its reproducer is for {target_of(program)}")
        return program

    def case_to_run(self) -> Program:
        """Returns the reproducer if it is a generated case. Raises `InputError`."""
        if not isinstance(program := self.reproducer(), Program):
            raise InputError("its reproducer is a hand-written program")
        return program


@dataclass(frozen=True)
class Known:
    entries: tuple[KnownBug, ...] = ()

    @cached_property
    def avoid(self) -> dict[Trigger, str]:
        """These are the triggers that the generator keeps out of its cases, each with the id of its bug."""
        return {trigger: entry.id for entry in self.entries if entry.steer for trigger in entry.all_triggers}

    def suspects(self, kernels: Sequence[Facts], failure: str) -> list[KnownBug]:
        return [entry for entry in self.entries if entry.causes(failure) and entry.present_in(kernels)]

    def without(self, ids: Collection[str]) -> "Known":
        return Known(tuple(entry for entry in self.entries if entry.id not in ids))


NOTHING_KNOWN = Known()
