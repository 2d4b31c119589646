"""Finds the rows under which the small programs pass."""

import re
from dataclasses import replace
from itertools import islice

from fuzzgen.doctor.adapting.emitted import EmittedWords
from fuzzgen.doctor.adapting.names import likeness, name_guesses, new_orders, owner_of
from fuzzgen.doctor.adapting.trials import Progress, Test, Trials, compiles, passes
from fuzzgen.doctor.adapting.verdicts import Findings, findings_of
from fuzzgen.doctor.samples import Sample, is_unread
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.drift import is_drift
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.dialect.words import Word
from fuzzgen.targets.target import Target

Guesses = dict[Word, list[str]]

_STRINGS_TRIED = 12
_NEW_WORDS_IN_ONE_PROGRAM = 3
"""Beyond the best guesses."""


def adapt(target: Target, jobs: int, timeout: float, progress: Progress) -> Findings:
    """Programs must compile before their code can be read, and be read before their values can tell guesses apart."""
    accepted = dialect_of(target.name)
    guesses = name_guesses(accepted)
    rows = [Changes(names={str(word): found[0]}) for word, found in guesses.items()]
    rows += [Changes(order={name: order}) for name, order in new_orders(accepted.with_changes(*rows)).items()]
    trials = Trials(target, list(rows), jobs, timeout, progress)
    _correct_names(trials, guesses, compiles)
    _find_strings(trials, guesses)
    if trials.rows != rows:
        trials.run_again(lambda sample: not compiles(sample.outcome))
    if any(is_unread(sample.outcome) for sample in trials.samples):
        _find_emitted_words(trials)
    _correct_names(trials, guesses, passes)
    return findings_of(trials, guesses)


def _correct_names(trials: Trials, guesses: Guesses, test: Test) -> None:
    """Takes for each word the first guess with which the most programs meet the test."""
    for word, found in guesses.items():
        # A name elsewhere that passes must not hide a bug behind the new name in the old one's place.
        near = [new for new in found if test is compiles or word.keyword or owner_of(new) == owner_of(found[0])]
        if len(near) < 2:
            continue
        others = [row for row in trials.rows if str(word) not in row.names]
        candidates = [Changes(names={str(word): new}) for new in near]
        counts = [len(list(trials.witnesses(row, [*others, row], test))) for row in candidates]
        if any(counts):
            best = candidates[counts.index(max(counts))]
            trials.rows = [best if str(word) in row.names else row for row in trials.rows]


def _find_strings(trials: Trials, guesses: Guesses) -> None:
    """Follows the words that only a refusal shows to be gone."""
    for sample in (each for each in trials.samples if is_drift(each.outcome.symptom)):
        words = (word for use in sample.uses for word in use.words if word.keyword and trials.accepted.has(word))
        gone = next((word for word in words if sample.outcome.symptom.endswith(f" {word}")), None)
        if gone and gone not in guesses:
            guesses[gone] = _strings_for(gone, sample, trials)
            trials.rows += [Changes(names={str(gone): new}) for new in guesses[gone][:1]]


def _strings_for(gone: Word, sample: Sample, trials: Trials) -> list[str]:
    """A refusal often lists the words that are right."""
    reference = trials.target.language.reference

    def rows_with(new: str) -> list[Changes]:
        return [*trials.rows, Changes(names={str(gone): new})]

    def distance(new: str) -> tuple[bool, int]:
        """Emitted code often holds the old string still, as `RINT` does for "rint"."""
        trials.switch_to(rows_with(new))
        emitted = trials.sampler.emitted_words(sample.job).keys()
        return gone.last_part.lower() not in map(str.lower, emitted), len(emitted - reference.emitted.keys())

    trials.switch_to(trials.rows)
    offered = set(re.findall(r"\w+", trials.runner.refusal(sample.job, trials.sampler.options), re.ASCII))
    offered -= {each.last_part for each in reference.words if each.name == gone.name}
    ranked = sorted(offered, key=lambda new: (likeness(new, gone.last_part), new), reverse=True)
    taken = islice((new for new in ranked if compiles(trials.outcome(sample, rows_with(new)))), _STRINGS_TRIED)
    # Another string may pass too, but only the one with the old meaning gives the old code.
    return sorted(taken, key=distance)


def _find_emitted_words(trials: Trials) -> None:
    trials.read_emitted_words()
    words = EmittedWords(trials.samples, trials.accepted)
    before = {sample.name: sample for sample in trials.samples if is_unread(sample.outcome)}
    trials.rows += [Changes(emitted={ours: theirs}) for ours, theirs in words.best_guesses().items()]
    trials.run_again(lambda sample: sample.name in before)
    hopeless: set[str] = set()
    for sample in (each for each in trials.samples if each.name in before and not passes(each.outcome)):
        now = replace(sample, outcome=trials.outcome(sample, trials.rows))
        if passes(now.outcome) or now.outcome.symptom in hopeless:
            continue
        # A wrong guess can turn an unknown word into wrong values. Then the first stop shows the word.
        start = now if is_unread(now.outcome) else before[sample.name]
        if rows := _rows_that_pass(start, words, trials, trials.rows, _NEW_WORDS_IN_ONE_PROGRAM):
            trials.rows = rows
        elif is_unread(now.outcome):
            hopeless.add(now.outcome.symptom)


def _rows_that_pass(
    sample: Sample, words: EmittedWords, trials: Trials, rows: list[Changes], depth: int
) -> list[Changes]:
    """Returns none if it finds none."""
    for guess in words.other_guesses(sample):
        new = {*guess.emitted.values(), *guess.harmless}
        trial = [*(row for row in rows if new.isdisjoint(row.emitted.values())), guess]
        outcome = trials.outcome(sample, trial)
        if passes(outcome):
            return trial
        goes_on = depth > 1 and is_unread(outcome) and outcome.message != sample.outcome.message
        if goes_on and (found := _rows_that_pass(replace(sample, outcome=outcome), words, trials, trial, depth - 1)):
            return found
    return []
