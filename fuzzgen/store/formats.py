"""The stored formats that have changed, each with the steps that lead to its current form."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, read_json
from fuzzgen.store.json_models import describe
from fuzzgen.store.migrations import steps

M = TypeVar("M", bound=BaseModel)

_MAX_BYTES = 64 * MEBIBYTE


@dataclass(frozen=True)
class Format:
    what: str
    migrations: tuple[Callable[[steps.Data], steps.Data], ...]
    """The first takes format 1 to format 2."""

    @property
    def number(self) -> int:
        return len(self.migrations) + 1

    def upgraded(self, data: object, place: object) -> dict[str, Any]:
        """Returns parsed JSON in the current format, without its format number."""
        if not isinstance(data, dict) or "format" not in data:
            raise InputError(f"{place}: not a fuzzgen {self.what}: it has no format number")
        found = data["format"]
        if type(found) is not int or not 1 <= found <= self.number:
            raise InputError(
                f"{place}: format {reprlib.repr(found):.20} is unknown to this version, which reads a {self.what} "
                f"of format 1 to {self.number}. Upgrade fuzzgen."
            )
        current = {key: value for key, value in data.items() if key != "format"}
        for migrate in self.migrations[found - 1 :]:
            current = migrate(current)
        return current

    def read(self, path: Path, model: type[M]) -> M:
        try:
            return model.model_validate(self.upgraded(read_json(path, _MAX_BYTES), path))
        except ValidationError as errors:
            raise InputError(f"{path}: {describe(errors)}") from None


CASE = Format("case", (steps.case_1_to_2,))
KNOWN_BUGS = Format("known-bugs file", (steps.unchanged, steps.known_bugs_2_to_3))
FINDING = Format("finding", (steps.finding_1_to_2, steps.finding_2_to_3))
CAMPAIGN = Format("campaign", (steps.campaign_1_to_2, steps.campaign_2_to_3))


def earlier_digest(case: object) -> str | None:
    """Returns the hash in the name of a stored case, if an earlier release gave that name."""
    return steps.digest_of_case_1(case) if isinstance(case, dict) and case.get("format") == 1 else None
