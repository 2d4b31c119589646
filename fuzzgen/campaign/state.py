"""A campaign's folder: everything needed to go on after a stop, and to write the report."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from fuzzgen.campaign.finding import FORMAT, Evidence, Finding, read_finding, write_finding
from fuzzgen.campaign.signature import explains, signature_words
from fuzzgen.campaign.triage import Copy
from fuzzgen.campaign.trial import Trial
from fuzzgen.errors import InputError
from fuzzgen.files import write_text
from fuzzgen.ir.serial import to_json
from fuzzgen.known.entries import Known
from fuzzgen.records import read_model
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.registry import TARGETS

STATE_FILE = "campaign.json"
_VARIANTS_KEPT = 50


def _a_target(name: str) -> str:
    if name not in TARGETS:
        raise ValueError(f"there is no target {name!r:.40}")
    return name


class Settings(BaseModel):
    """What must be the same for a command to go on with a campaign."""

    target: Annotated[str, AfterValidator(_a_target)]
    config: str
    """A hash of its entries."""
    no_known: bool


class State(BaseModel):
    """The contents of campaign.json."""

    format: Literal[1] = 1
    settings: Settings
    compiler: str = ""
    seconds: float = 0.0
    issued: int = 0
    pending: dict[int, tuple[str, ...]] = Field(default_factory=dict)
    """The cases that were handed out and have not come back, each with its focus."""
    verdicts: Counter[str] = Field(default_factory=Counter)
    set_aside: int = 0
    """Failures that were not reduced, since their like kept reducing to old findings."""
    fruitless: Counter[str] = Field(default_factory=Counter)
    known_hits: Counter[str] = Field(default_factory=Counter)
    features: Counter[str] = Field(default_factory=Counter)
    ops: Counter[str] = Field(default_factory=Counter)
    pairs: Counter[str] = Field(default_factory=Counter)

    @property
    def done(self) -> int:
        return sum(self.verdicts.values())


def pair_key(pair: tuple[str, ...]) -> str:
    return "+".join(sorted(pair))


@dataclass
class Folder:
    path: Path
    state: State
    findings: dict[str, Finding]
    folders: dict[str, Path] = field(default_factory=dict)
    """Where each finding was read from, since people rename the ones that they have filed."""

    @classmethod
    def read(cls, path: Path) -> "Folder":
        file = path / STATE_FILE
        if not file.exists():
            raise InputError(f"{path}: not a campaign folder: it has no {STATE_FILE}")
        state = read_model(file, State, FORMAT)
        read = [(read_finding(each.parent), each.parent) for each in path.glob("findings/[!.]*/finding.json")]
        read.sort(key=lambda each: each[0].found_after)
        return cls(path, state, {each.id: each for each, _ in read}, {each.id: folder for each, folder in read})

    @classmethod
    def open(cls, path: Path, settings: Settings) -> "Folder":
        """The campaign that is there, or a new one."""
        if not (path / STATE_FILE).exists():
            return cls(path, State(settings=settings), {})
        folder = cls.read(path)
        for key, words in (("target", "target"), ("config", "config or seed"), ("no_known", "--no-known")):
            if getattr(folder.state.settings, key) != getattr(settings, key):
                raise InputError(f"{path}: the campaign there was started with another {words}. Give another --out.")
        return folder

    def save(self) -> None:
        write_text(self.path / STATE_FILE, self.state.model_dump_json() + "\n")

    def finding_path(self, name: str) -> Path:
        return self.folders.get(name, self.path / "findings" / name)

    def record(self, trial: Trial, known: Known) -> None:
        """`known` holds the entries that are not findings of this campaign."""
        state, result, verdict = self.state, trial.result, trial.verdict
        if state.compiler not in ("", trial.compiler):
            raise InputError(
                f"{self.path}: its campaign ran on pypto {state.compiler}, not {trial.compiler}. Give another --out."
            )
        kinds = {entry.id: entry.kind for entry in known.entries}
        if isinstance(result, Evidence):
            is_new = self._add(result, trial.compiler)
            state.fruitless[trial.failure] = 0 if is_new else state.fruitless[trial.failure] + 1
        elif isinstance(result, Copy) and result.of in self.findings:
            self._count_copy(self.findings[result.of])
        elif isinstance(result, Copy) and result.of in kinds:
            state.known_hits[result.of] += 1
            verdict = Verdict.KNOWN if kinds[result.of] == "bug" else Verdict.INCONCLUSIVE
        elif verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE):
            state.set_aside += 1
        state.compiler = trial.compiler
        state.verdicts[verdict.value] += 1
        state.features.update(trial.features)
        state.ops.update(trial.ops)
        state.pairs.update(map(pair_key, combinations(trial.features, 2)))
        del state.pending[trial.number]

    def _add(self, evidence: Evidence, compiler: str) -> bool:
        """Whether it is new. A variant of a finding is kept in that finding's folder."""
        alike = [each for each in self.findings.values() if each.resembles(evidence.outcome)]
        general = next((each for each in alike if explains(each.needs, evidence.needs)), None)
        if finding := self.findings.get(evidence.id, general):
            self._add_variant(finding, evidence)
            return False
        path = self.finding_path(evidence.id)
        new = self.findings[evidence.id] = write_finding(path, evidence, compiler, self.state.seconds)
        special = [each for each in alike if explains(new.needs, each.needs)]
        for old in special:
            new.absorb(old.failures, old.triggers)
            new.copies += old.copies + 1
            new.found_after = min(new.found_after, old.found_after)
            new.save(path)
            (path / "variants").mkdir(exist_ok=True)
            self.finding_path(old.id).rename(path / "variants" / old.id)
            del self.findings[old.id]
            self.folders.pop(old.id, None)
        return not special

    def _add_variant(self, finding: Finding, evidence: Evidence) -> None:
        if finding.copies < _VARIANTS_KEPT:
            name = f"variants/{finding.copies}.json"
            write_text(self.finding_path(finding.id) / name, to_json(evidence.reduced) + "\n")
        # What two reduced cases of one bug do not have in common, the bug does not need.
        common = [sorted(set(evidence.trigger) & set(trigger), key=str) for trigger in finding.triggers]
        wider = [trigger for trigger in common if explains(signature_words(trigger), evidence.trigger)]
        finding.absorb([evidence.outcome.failure], [min(wider, key=len, default=evidence.trigger)])
        self._count_copy(finding)

    def _count_copy(self, finding: Finding) -> None:
        finding.copies += 1
        finding.save(self.finding_path(finding.id))
