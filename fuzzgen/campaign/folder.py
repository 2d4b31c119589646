"""A campaign's folder: its state, its findings, and the failures that wait. It takes in each result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from fuzzgen.campaign.evidence import Evidence
from fuzzgen.campaign.finding import FINDING_FILE, FORMAT, STATE_FILE, Finding, free_folder, read_finding, write_finding
from fuzzgen.campaign.signature import explains, widened
from fuzzgen.campaign.state import Settings, State
from fuzzgen.campaign.worker import Copy, NotGenerated, Result, SetAside
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.files import write_text, writing
from fuzzgen.json_models import read_model
from fuzzgen.known.entries import Known
from fuzzgen.targets.driver import Verdict

_VARIANTS_KEPT = 50
_REASONS_KEPT = 50


@dataclass
class Folder:
    path: Path
    state: State
    findings: dict[str, Finding] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    """Where each finding is, since people rename the ones that they have filed."""

    def __post_init__(self) -> None:
        files = self.path.glob(f"findings/[!.]*/{FINDING_FILE}")
        found = [(read_finding(file.parent), file.parent) for file in sorted(files)]
        for finding, folder in sorted(found, key=lambda each: each[0].found_after):
            self.findings[finding.id], self.folders[finding.id] = finding, folder

    @classmethod
    def read(cls, path: Path) -> "Folder":
        if not (path / STATE_FILE).exists():
            raise InputError(f"{path}: not a campaign folder: it has no {STATE_FILE}")
        return cls(path, read_model(path / STATE_FILE, State, FORMAT))

    @classmethod
    def open(cls, path: Path, settings: Settings) -> "Folder":
        """The campaign that is there, or a new one."""
        if not (path / STATE_FILE).exists():
            return cls(path, State(settings=settings))
        folder = cls.read(path)
        if difference := _difference(folder.state.settings, settings):
            raise InputError(f"{path}: the campaign there was started with another {difference}. Give another --out.")
        return folder

    @property
    def new_findings(self) -> list[Finding]:
        """Those that the current run found, or saw return."""
        open_findings = (each for each in self.findings.values() if each.fixed_on is None)
        return [each for each in open_findings if each.new_in_run >= self.state.run_number]

    def needs_attention(self, known: Known) -> bool:
        """Some finding is neither fixed nor a known-bugs entry, or has just returned."""
        filed = {entry.id for entry in known.entries}
        unfiled = any(each.fixed_on is None and each.id not in filed for each in self.findings.values())
        return unfiled or any(each.returned for each in self.new_findings)

    def save(self) -> None:
        write_text(self.path / STATE_FILE, self.state.model_dump_json(by_alias=True) + "\n")

    def set_aside_path(self, number: int) -> Path:
        return self.path / "set_aside" / f"{number}.json"

    def record(self, result: Result, known: Known) -> None:
        """`known` holds the entries that are not findings of this campaign."""
        state = self.state
        if result.compiler != state.current_compiler:
            raise NothingMeasured(
                f"a worker has {result.compiler}, and this run began with {state.current_compiler}. "
                "Install one build on all workers. The same command then goes on."
            )
        is_first_time = result.number not in state.waiting
        verdict = self._take_conclusion(result, known)
        if not is_first_time:
            self._stop_waiting(result.number)
            return
        del state.pending[result.number]
        if not isinstance(result.conclusion, NotGenerated):
            state.verdicts[verdict.value] += 1
            state.count(result.features, result.ops, result.passes)

    def mark_seen(self, finding: Finding) -> None:
        finding.mark_seen(self.state.run.build, self.state.run_number)
        finding.save(self.folders[finding.id])

    def mark_fixed(self, finding: Finding) -> None:
        finding.fixed_on = finding.fixed_on or self.state.run.build
        finding.save(self.folders[finding.id])

    def _take_conclusion(self, result: Result, known: Known) -> Verdict:
        state = self.state
        kinds = {entry.id: entry.kind for entry in known.entries}
        match result.conclusion:
            case Evidence() as evidence:
                is_new = self._add(evidence)
                state.duplicates_in_a_row[result.kind] = 0 if is_new else state.duplicates_in_a_row[result.kind] + 1
            case Copy(of) if of in kinds:
                state.known_hits[of] += 1
                return Verdict.KNOWN if kinds[of] == "bug" else Verdict.INCONCLUSIVE
            case Copy(of) if of in self.findings:
                self._count_copy(self.findings[of])
            case SetAside(case):
                write_text(self.set_aside_path(result.number), case + "\n")
                state.waiting[result.number] = result.kind
                state.set_aside += 1
            case NotGenerated(reason):
                has_room = reason in state.not_generated or len(state.not_generated) < _REASONS_KEPT
                state.not_generated[reason if has_room else "other reasons"] += 1
        return result.verdict

    def _stop_waiting(self, number: int) -> None:
        del self.state.waiting[number]
        self.state.set_aside -= 1
        with writing(self.set_aside_path(number)):
            self.set_aside_path(number).unlink(missing_ok=True)

    def _add(self, evidence: Evidence) -> bool:
        """Whether it taught anything new. A variant of a finding is kept in that finding's folder."""
        unfixed = [each for each in self.findings.values() if not each.fixed_on]
        alike = [each for each in unfixed if each.fails_like(evidence.outcome)]
        general = next((each for each in alike if explains(each.needs, evidence.needs)), None)
        if finding := self.findings.get(evidence.id, general):
            return self._add_variant(finding, evidence)
        special = [each for each in alike if explains(evidence.needs, each.needs)]
        kin = next((each for each in unfixed if each not in special and each.is_kin_of(evidence)), None)
        if kin:
            self._add_kin(kin, evidence)
        main = kin or self._add_finding(evidence)
        for old in special:
            self._make_variant_of(main, old)
        return not (kin or special)

    def _add_finding(self, evidence: Evidence) -> Finding:
        state, path = self.state, free_folder(self.path / "findings", evidence.id)
        new = write_finding(path, evidence, state.current_compiler, state.seconds, state.run_number)
        self.findings[new.id], self.folders[new.id] = new, path
        return new

    def _make_variant_of(self, main: Finding, old: Finding) -> None:
        main.absorb(old.failures, old.triggers)
        main.copies += old.copies + 1
        if old.found_after <= main.found_after:
            main.found_after, main.first_seen, main.new_in_run = old.found_after, old.first_seen, old.new_in_run
        main.save(self.folders[main.id])
        variants = self.folders[main.id] / "variants"
        with writing(variants):
            variants.mkdir(exist_ok=True)
            self.folders[old.id].rename(free_folder(variants, self.folders[old.id].name))
        del self.findings[old.id], self.folders[old.id]

    def _add_kin(self, finding: Finding, evidence: Evidence) -> None:
        """It is kept whole, since it may yet be another bug."""
        path = self.folders[finding.id] / "variants" / evidence.id
        if not path.exists():
            write_finding(path, evidence, self.state.current_compiler, self.state.seconds, self.state.run_number)
        finding.absorb([evidence.outcome.failure], [list(evidence.trigger)])
        self._count_copy(finding)

    def _add_variant(self, finding: Finding, evidence: Evidence) -> bool:
        """Whether it widened a trigger."""
        if finding.copies < _VARIANTS_KEPT:
            name, text = next(iter(evidence.files.items()))
            write_text(self.folders[finding.id] / "variants" / f"{finding.copies}{Path(name).suffix}", text)
        wider = [common for trigger in finding.triggers if (common := widened(trigger, evidence.trigger))]
        trigger = min(wider, key=len, default=list(evidence.trigger))
        has_widened = bool(wider) and trigger not in finding.triggers
        finding.absorb([evidence.outcome.failure], [trigger])
        self._count_copy(finding)
        return has_widened

    def _count_copy(self, finding: Finding) -> None:
        finding.copies += 1
        self.mark_seen(finding)


def _difference(old: Settings, new: Settings) -> str | None:
    if old.target != new.target:
        return "target"
    return "--no-known" if old.no_known != new.no_known else None


@contextmanager
def campaign_folder(path: Path, settings: Settings) -> Iterator[Folder]:
    """Held against other campaigns. The system lets the lock go however this process ends."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path}: another campaign is running in this folder. Give another --out.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}") from None
    try:
        yield Folder.open(path, settings)
    finally:
        lock.release()
