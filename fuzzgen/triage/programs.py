"""Treats a generated case and a hand-written program alike: as a job, as text, and as files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from fuzzgen.generate.emit.module import bare_text
from fuzzgen.generate.program import Program, program_from_json
from fuzzgen.generate.rewrites.cases import rewritten_kernels
from fuzzgen.ir.serial import MAX_BYTES
from fuzzgen.ir.walk import statement_count
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.run.generated import program_job
from fuzzgen.run.job import Job
from fuzzgen.run.scripts.captured import TARGET, Captured, read_captured
from fuzzgen.store.files import read_json

AnyProgram: TypeAlias = Program | Captured


def job_of(program: AnyProgram) -> Job:
    return program_job(program) if isinstance(program, Program) else program.job()


def target_of(program: AnyProgram) -> str:
    return program.case.target if isinstance(program, Program) else TARGET


def source_of(program: AnyProgram) -> str:
    return bare_text(program) if isinstance(program, Program) else program.source


def kernels_of(program: AnyProgram) -> Sequence[Facts]:
    """A trigger describes generated cases, so a hand-written program has no kernel for one to match."""
    return [*program.facts, *rewritten_kernels(program)] if isinstance(program, Program) else ()


def statements_in(program: AnyProgram) -> int:
    if isinstance(program, Program):
        return statement_count(program.case)
    # LibCST is slow to import, and generated cases may not need it.
    from fuzzgen.triage.reduce.source import Parsed, SourceShrinker

    return SourceShrinker().size(Parsed.of(program))[0]


def read_case(path: Path) -> Program:
    return program_from_json(read_json(path, MAX_BYTES), path)


def read_program(path: Path) -> AnyProgram:
    """A case is one JSON file, and a hand-written program is a folder with its source and its data."""
    return read_captured(path) if path.is_dir() else read_case(path)
