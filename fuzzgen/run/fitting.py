"""Fits a job to the dialect of the compiler that is to run it, and tells drift from a refusal."""

import re
from collections.abc import Callable
from dataclasses import replace

from fuzzgen.generate.emit.module import HEADER, bare_text, dialect_in, module_text
from fuzzgen.generate.losses import lacking_in
from fuzzgen.run.almost_valid import rule_broken_by
from fuzzgen.run.job import Job
from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect
from fuzzgen.targets.dialect.drift import drift_failure
from fuzzgen.targets.dialect.forms import forms_of
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.dialect.translating import translate
from fuzzgen.targets.dialect.words import Word, uses_in
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.target import Target

_MADE_UP = "no_such_word"


def fitted(job: Job, target: Target) -> Job:
    """Raises `Failure` if the compiler has no form of something in the job's case."""
    dialect, program = dialect_of(target.name), job.program
    if program is None:
        return job
    if lacking := lacking_in(program.case, program.types, target, dialect):
        raise drift_failure(lacking)
    if dialect_in(job.source) == dialect.digest:
        return job
    is_module = HEADER.search(job.source) is not None
    return replace(job, source=module_text(program, "Written again.") if is_module else bare_text(program))


def drift_behind(failure: Failure, job: Job, target: Target, refusal_of: Callable[[Job], str]) -> list[str]:
    """Returns the words that the compiler no longer knows, if those are why it refused the job.

    A signature does not show the strings that a keyword takes, or what only the parser knows. Such a word is gone if
    the compiler says of it exactly what it says of a made-up one.
    """
    language = target.language
    dialect = dialect_of(target.name)
    held = {name: forms_of(language)[name] for name in (dialect.survey.forms if dialect.survey else ())}
    refused_forms = [name for name, form in held.items() if form.refusal and form.refusal in failure.message]
    if refused_forms or failure.verdict is not Verdict.REJECTED:
        return refused_forms
    uses = uses_in(job.source, language.roots)
    if lacking := dialect.lacking(uses):
        return lacking
    if rule_broken_by(job.source):
        # Its refusal may name a word that is not at fault, and would name a made-up one too.
        return []
    headline = failure.message.partition("\n")[0]
    for word in dict.fromkeys(word for use in uses for word in use.words):
        mention = re.compile(rf"\b{re.escape(word.last_part)}\b")
        if mention.search(headline) and str(word) in language.reference.written:
            source = translate(job.source, Dialect(language, Changes(names={str(word): _made_up(word)})))
            other = refusal_of(replace(job, source=source, program=None)).partition("\n")[0]
            if _MADE_UP in other and other.replace(_MADE_UP, word.last_part) == headline:
                return [str(word)]
    return []


def _made_up(word: Word) -> str:
    return _MADE_UP if word.keyword else f"{word.name.rpartition('.')[0]}.{_MADE_UP}"
