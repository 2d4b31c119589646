"""Audits the source of one launch."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzgen.run.scripts.captured import INTERPRETER
from fuzzgen.run.scripts.comparing import meaning_of
from fuzzgen.run.scripts.reference import Meaning, operands_of
from fuzzgen.run.scripts.request import Blame, Party
from fuzzgen.targets.activity import doing
from fuzzgen.targets.pl.auditing.auditor import Auditor
from fuzzgen.targets.pl.auditing.flaws import Flaw, Kind
from fuzzgen.targets.pl.auditing.memory import NOBODY
from fuzzgen.targets.pl.auditing.ranks import RanksAuditor
from fuzzgen.targets.pl.capturing.device import Launch
from fuzzgen.targets.pl.interpreter.values import NoMeaning, is_float

_SECONDS = 5.0
_SLOWER_THAN_THE_EMULATOR = 10
"""A source whose launch failed may well never end, so the time follows what the launch took."""


@dataclass(frozen=True)
class Audit:
    meaning: Meaning
    auditor: Auditor
    flaws: list[Flaw]

    @classmethod
    def of(cls, launch: Launch) -> "Audit":
        """Raises `NoMeaning`."""
        meaning = meaning_of(launch)
        assert launch.compilation is not None
        setting = meaning.program, time.process_time() + _SECONDS + _SLOWER_THAN_THE_EMULATOR * launch.seconds
        auditor = RanksAuditor(*setting, ranks=meaning.ranks) if meaning.ranks else Auditor(*setting)
        with doing(INTERPRETER):
            arguments, backend = meaning.fresh_arguments(), launch.compilation.backend
            flaws = auditor.audit(meaning.entry, arguments, operands_of(arguments), {*meaning.undefined}, backend)
        return cls(meaning, auditor, flaws)

    def first(self, *kinds: Kind) -> Flaw | None:
        return next((flaw for flaw in self.flaws if flaw.kind in kinds), None)

    def has_undefined_results(self) -> bool:
        """The audit gives an undefined float the value NaN. An undefined integer does not show."""
        for tensor in self.auditor.parameters.values():
            written = tensor.data[tensor.last_writers() != NOBODY] if tensor.data.flags.writeable else None
            if written is not None and not (is_float(written.dtype) and np.isfinite(written).all()):
                return True
        return False


def rounding_of(launch: Launch) -> dict[str, Any]:
    """Returns how far each output may be from a golden, where the meaning of the source can tell."""
    try:
        with doing(INTERPRETER):
            expectation = meaning_of(launch).golden_expectation()
    except NoMeaning:
        return {}
    # Where the source leaves a value undefined and the golden wants one, the source is wrong.
    tolerances = {name: np.nan_to_num(each, posinf=0) for name, each in expectation.reference.tolerances.items()}
    return {name: tolerances[name] for name in tolerances.keys() - expectation.loose()}


def of_flaw(flaw: Flaw) -> Blame:
    return Blame(
        Party.SOURCE, flaw.text, flaw.line, flaw.kind in (Kind.INVALID, Kind.RACE, Kind.UNWRITTEN, Kind.CUT_VIEW)
    )


def undecided(reason: object) -> Blame:
    return Blame(Party.UNKNOWN, f"fuzzgen cannot follow the source, because {reason}.")
