"""The forms that other versions of a compiler are known to have: the rows of a target's forms.toml."""

from functools import cache

from pydantic import BaseModel, ConfigDict

from fuzzgen.store.settings import Changes, read_toml
from fuzzgen.targets.dialect.language import Language


class Form(BaseModel):
    """It holds for a build that refuses its probe as it says. Rows of `names` and `order` need no probe."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    changes: Changes = Changes()
    probe: str = ""
    """Statements that the reference compiles."""
    refusal: str = ""
    """A part of the error that the build gives for them. A case that gets it too is drift."""


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    forms: dict[str, Form] = {}


@cache
def forms_of(language: Language) -> dict[str, Form]:
    return read_toml(language.forms_file, _File).forms
