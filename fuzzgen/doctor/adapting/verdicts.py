"""Keeps the rows that a program confirms, and sorts what is left into drift and findings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from fuzzgen.doctor.adapting.names import likeness, owner_of
from fuzzgen.doctor.adapting.trials import Trials, compiles, passes
from fuzzgen.doctor.features import FeatureProbe
from fuzzgen.doctor.samples import Sample, is_unread
from fuzzgen.generate.losses import losses_of
from fuzzgen.run.generated import program_job
from fuzzgen.run.outcome import FAILING
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.drift import is_drift
from fuzzgen.targets.dialect.words import Word
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.attribution import suspects_of
from fuzzgen.triage.checking import Failing

_ALIKE = 0.5


@dataclass(frozen=True)
class Adaptation:
    row: Changes
    reason: str


@dataclass(frozen=True)
class Findings:
    adapted: list[Adaptation]
    turned_off: list[Adaptation]
    unread: list[Sample]
    """Their emitted code still has something unknown."""
    failing: list[Sample]
    """Their failure is no drift."""


def findings_of(trials: Trials, guesses: Mapping[Word, list[str]]) -> Findings:
    in_doubt = {word for word, found in guesses.items() if len(found) > 1}
    adapted, dropped = [], []
    for row in list(trials.rows):
        if reason := _reason_to_keep(row, trials, in_doubt):
            others = [new for word in in_doubt if str(word) in row.names for new in guesses[word]]
            others = [new for new in others if new not in row.names.values()]
            adapted.append(Adaptation(row, reason + f". Other guesses: {', '.join(others)}" * bool(others)))
        else:
            dropped.append(row)
            trials.rows.remove(row)

    def is_stale(sample: Sample) -> bool:
        is_settled = passes(sample.outcome) or sample.outcome.known
        return not is_settled or any(trials.bears_on(row, sample) for row in dropped)

    trials.run_again(is_stale)
    off = _reasons_to_turn_off(trials)
    return Findings(
        adapted,
        [Adaptation(Changes(off=[text]), why) for text, why in off.items() if text not in trials.accepted.changes.off],
        [sample for sample in trials.samples if is_unread(sample.outcome)],
        [sample for sample in trials.samples if sample.outcome.verdict in FAILING and sample.off not in off],
    )


def _reason_to_keep(row: Changes, trials: Trials, in_doubt: Collection[Word]) -> str:
    others = [each for each in trials.rows if each != row]
    without = trials.accepted.with_changes(*others)
    if row.order and not any(without.lacking(sample.uses) for sample in trials.holders(row)):
        return ""
    for sample in trials.witnesses(row, trials.rows, passes):
        if row.names or row.order or not passes(trials.outcome(sample, others)):
            return f"with it, the program of {sample.name} passes"
    renames = {word: new for text, new in row.names.items() if (word := Word.parse(text))}
    if (renames or row.order) and all(_is_close(word, new) for word, new in renames.items()):
        # The row stays, so that the failure is a finding.
        for sample in trials.witnesses(row, trials.rows, compiles):
            return f"with it, the program of {sample.name} compiles, but does not pass"
    is_untried = renames and not trials.holders(row)
    return "from its signature alone" if is_untried and renames.keys().isdisjoint(in_doubt) else ""


def _is_close(word: Word, new: str) -> bool:
    """One keyword may be gone and another new by chance, and a function elsewhere may be another function."""
    return likeness(word.last_part, new) > _ALIKE if word.keyword else owner_of(word.name) == owner_of(new)


def _reasons_to_turn_off(trials: Trials) -> dict[str, str]:
    gone = losses_of(trials.target, trials.accepted.with_changes(*trials.rows)).words
    reasons = dict.fromkeys(gone, "it is gone, and nothing stands in its place")
    refused = [sample for sample in trials.samples if sample.off and not compiles(sample.outcome)]
    # A feature's program holds ops too, so those are turned off first.
    for sample in sorted(refused, key=lambda each: each.off.startswith("feature")):
        trials.switch_to([*trials.rows, Changes(off=list(reasons))])
        if _is_always_refused(sample, trials):
            reasons[sample.off] = sample.outcome.message
    return reasons


def _is_always_refused(sample: Sample, trials: Trials) -> bool:
    """A refusal that looks like a known bug, or that only one program of a feature gets, is more likely a bug."""
    sampler, dialect = trials.sampler, trials.runner.dialect
    kind, _, name = sample.off.partition(" ")
    assert sample.job.program
    if suspects_of(Failing(sample.job.program, sample.outcome), sampler.known) or dialect.lacking(sample.uses):
        return False
    if kind == "op":
        jobs = [sample.job]
    else:
        jobs = list(map(program_job, FeatureProbe(name, tuple(sampler.known.avoid)).programs(trials.target)))

    def is_refusal(symptom: str, verdict: Verdict) -> bool:
        is_off_already = any(symptom.endswith(text) for text in dialect.changes.off)
        return verdict is Verdict.REJECTED or (is_drift(symptom) and not is_off_already)

    return bool(jobs) and all(is_refusal(each.symptom, each.verdict) for each in map(sampler.outcome, jobs))
