"""Writes a target's reference.json from the installed compiler. Run it when fuzzgen moves to a new reference."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

from fuzzgen.doctor.samples import OPTIONS, Sample, Sampler, all_probes, uses_of
from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.runner import Runner
from fuzzgen.store.files import write_text
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.installed import use_dialect
from fuzzgen.targets.dialect.language import Emitted, Reference
from fuzzgen.targets.dialect.surveying import instructions_in, native_code, public_names
from fuzzgen.targets.dialect.words import Word, uses_in_row
from fuzzgen.targets.registry import choose
from fuzzgen.targets.target import Target
from fuzzgen.triage.known.files import load_known

_DRAWS = 24
_ENOUGH = 10
"""Of cases with a feature."""
_CHANCE = 1e-7
_PROBES_KEPT = 3
_FREE_TEXT = ("name", "name_hint", "peer_func")


def record(target: Target) -> Reference:
    language, known = target.language, load_known(target.name)
    use_dialect(target.name, Dialect(language))
    runner = Runner(target.name)
    probes = all_probes(target, known) if language.emitted_words else []
    sampler = Sampler(runner, known, OPTIONS, jobs=1)
    samples = list(sampler.with_emitted_words(list(filter(None, sampler.samples(probes)))))
    cases = _words_by_feature(target)
    rows = (use for row in target.rows_by_key.values() for use in uses_in_row(row.text, tuple(language.roots)))
    written = {word for use in (*rows, *language.api) for word in use.words}
    by_keyword = target.source_forms.keywords.items()
    written |= {Word(name, keyword) for name, keywords in by_keyword for keyword in keywords[1:]}
    written = written.union(*(words for found in cases.values() for words in found))
    emitted = _emitted(samples)
    return Reference(
        names=_names(target, {word.name for word in written}),
        written=_texts(written),
        features=_needs(cases),
        emitted=emitted,
        instructions=sorted(instructions_in(native_code(language), language) & set(emitted)),
    )


def _needs(cases: Mapping[str, list[set[Word]]]) -> dict[str, list[str]]:
    """Returns the words that all cases with a feature have, and that are too rare for this to be chance."""
    every = list({id(words): words for found in cases.values() for words in found}.values())
    counts = Counter(word for words in every for word in words)
    needs = {
        name: {word for word in set.intersection(*found) if (counts[word] / len(every)) ** len(found) < _CHANCE}
        for name, found in cases.items()
        if len(found) >= _ENOUGH
    }
    return {name: _texts(words) for name, words in needs.items() if words}


def _texts(words: set[Word]) -> list[str]:
    return sorted(str(word) for word in words if not (word.value and word.keyword in _FREE_TEXT))


def _names(target: Target, written: set[str]) -> dict[str, str]:
    """Returns all of the language, and of the rest of the API what the driver uses."""
    language = target.language
    used = written | set(language.optional)
    used |= {name.rpartition(".")[0] for name in used}
    root = next(iter(language.roots))
    return {
        name: entry for name, entry in public_names(language).items() if name.startswith(f"{root}.") or name in used
    }


def _words_by_feature(target: Target) -> dict[str, list[set[Word]]]:
    found: dict[str, list[set[Word]]] = defaultdict(list)
    for feature in sorted(target.features):
        entry = Entry.model_validate({"name": feature, "features": "all", "shape": "any", "num_ops_range": (1, 4)})
        for instance in range(_DRAWS):
            if len(found[feature]) >= 2 * _ENOUGH:
                break
            with suppress(InputError):
                program = generate(entry, instance, target, focus=[feature])
                words = {word for use in uses_of(program) for word in use.words}
                for name in program.features:
                    found[name].append(words)
    return found


def _emitted(samples: Sequence[Sample]) -> Mapping[str, Emitted]:
    holders = defaultdict(list)
    for sample in samples:
        for word in sample.emitted:
            holders[word].append(sample)
    return {
        word: Emitted(
            around=sorted(set().union(*(each.emitted[word] for each in found))),
            probes=[each.name for each in found[:_PROBES_KEPT]],
            count=len(found),
        )
        for word, found in sorted(holders.items())
    }


def _one_row_a_line(reference: Reference) -> str:
    tables = []
    for key, table in asdict(reference).items():
        if isinstance(table, dict):
            rows, brackets = [f"{json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(table.items())], "{}"
        else:
            rows, brackets = list(map(json.dumps, table)), "[]"
        tables.append(f'"{key}": {brackets[0]}\n ' + ",\n ".join(rows) + f"\n{brackets[1]}")
    return "{\n" + ",\n".join(tables) + "\n}\n"


if __name__ == "__main__":
    installed = choose("auto")
    write_text(installed.language.reference_file, _one_row_a_line(record(installed)))
