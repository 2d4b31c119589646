"""A hand-written program as the runner takes it: its printed IR, which has no closures, and its arguments."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fuzzgen.run.job import Given, Job, Load
from fuzzgen.run.reference import Reference
from fuzzgen.run.stored_job import DATA_FILE, PROGRAM_FILE, packed, read_stored
from fuzzgen.store.files import write_bytes, write_text
from fuzzgen.targets.activity import Activity, doing
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.targets.tensors import Arguments

TARGET = "pl"
INTERPRETER = Activity("the interpreter", is_compiler=False)


@dataclass(frozen=True)
class Captured:
    name: str
    source: str
    """A module with a `Program` whose entry is `main`, and its settings."""
    arguments: Arguments
    reference: Reference | None = None
    """None stands for the meaning of the source, which also holds for a source that was changed."""

    def job(self) -> Job:
        reference = meaning_of if self.reference is None else Given(self.reference)
        return Job(self.name, self.source, Given(self.arguments), reference, shares_process=True)

    def valid_job(self, strict: bool) -> Job:
        """It is inconclusive unless the source has a meaning. With `strict`, that must define all that it writes."""
        arguments = partial(_if_valid, self.arguments, strict)
        return Job(self.name, self.source, arguments, meaning_of, shares_process=True)


def meaning_of(load: Load, arguments: Arguments, strict: bool = False) -> Reference:
    from fuzzgen.run.scripts.reference import reference_from_meaning
    from fuzzgen.targets.pl.interpreter.values import NoMeaning

    program = load().Program
    try:
        with doing(INTERPRETER):
            return reference_from_meaning(program, ENTRY, arguments, strict)
    except NoMeaning as error:
        raise Failure(Verdict.INCONCLUSIVE, "no reference", f"The source gives no reference: {error}.") from None


def _if_valid(arguments: Arguments, strict: bool, load: Load) -> Arguments:
    meaning_of(load, arguments, strict)
    return arguments


def write_captured(folder: Path, captured: Captured) -> None:
    write_text(folder / PROGRAM_FILE, captured.source)
    write_bytes(folder / DATA_FILE, packed(captured.arguments, captured.reference))


def read_captured(folder: Path) -> Captured:
    stored = read_stored(folder)
    return Captured(folder.name, stored.source, stored.arguments, stored.reference)
