"""What running one case gave, as data and as the story that a failing test tells."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from typing import Any

from fuzzgen.targets.driver import FRONT_END, PARSE, Confirmation, Failure, Harm, Verdict

FAILING = frozenset({Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT, Verdict.REJECTED})
"""The verdicts that blame the compiler."""
AFTER_OTHER_CASES = "only after other cases"
"""Starts the symptom of a case that passes in a fresh child."""
_FRONT_ENDS = (PARSE, FRONT_END)


class Check(str, Enum):
    """The checks that a case goes through, in order."""

    VALUES = "check of values"
    FULL = "full checks"
    LATENCY = "measurement of latency"
    BUILD = "late rules"
    """These rules of the later tools refuse a whole feature, and must not hide its other bugs."""


@dataclass(frozen=True)
class Measurement:
    metric: str
    unit: str
    deterministic: bool
    samples: tuple[float, ...]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    symptom: str = ""
    message: str = ""
    stage: str | None = None
    emitted: str = ""
    picture: tuple[str, ...] = ()
    """Where the first wrong tensor differs, a string for each band of rows: 0 is no element, 9 is all."""
    known: str | None = None
    """The id of the known-bugs entry that explains it."""
    latency: Measurement | None = None
    others: tuple[Measurement, ...] = ()
    advice: str = ""
    """What to do next."""
    names_cause: bool = True
    """False if many different bugs have this symptom, so that only the program can tell them apart."""
    check: Check = Check.VALUES
    """The one that failed."""
    passes: Mapping[str, bool] = field(default_factory=dict)
    """Each pass that ran, and whether it changed the program."""
    earlier: tuple[str, ...] = ()
    """For a failure that shows only after other cases: their sources, in order."""
    place: str = ""
    innermost: str = ""
    harm: Harm | None = None
    """None if the verdict does not blame the compiler."""
    confirmed_by: tuple[Confirmation, ...] = ()
    platform: str | None = None
    """It is set for a failure that shows there, and not on the CPU."""

    def __post_init__(self) -> None:
        usual = Harm.WRONG_CODE if self.verdict is Verdict.MISMATCH else Harm.REFUSAL_OR_CRASH
        object.__setattr__(self, "harm", Harm(self.harm or usual) if self.verdict in FAILING else None)

    @classmethod
    def of(cls, failure: Failure) -> "Outcome":
        return cls(**vars(failure))

    @property
    def failure(self) -> str:
        """It is equal for two cases that fail in the same way."""
        return f"{self.verdict.value}: {self.symptom}"

    def confirmed(self, witnesses: Iterable[Confirmation]) -> "Outcome":
        return replace(self, confirmed_by=tuple(dict.fromkeys((*self.confirmed_by, *witnesses))))

    def is_worse_than(self, other: "Outcome") -> bool:
        """Failures are ordered by their harm, but that of a late rule comes last, since all else has passed.

        A case that could not be checked is worse than any that could. But a failure is still worse than that, since it
        is all that is known of the case.

        A refusal of the front end is worse than another one of a pass, or an old bug would hide a new one before it.
        """
        if self.verdict is other.verdict is Verdict.REJECTED and self.symptom != other.symptom:
            return self.stage in _FRONT_ENDS and other.stage not in (None, *_FRONT_ENDS)
        if self.harm:
            is_late, other_is_late = self.check is Check.BUILD, other.check is Check.BUILD
            return other.harm is None or (is_late, self.harm.rank) < (other_is_late, other.harm.rank)
        return self.verdict is not Verdict.PASS and (other.verdict is Verdict.PASS or other.harm is not None)

    @property
    def can_be_located(self) -> bool:
        """It has no stage yet, and running it again stage by stage would end and fail again."""
        return not (self.stage or self.verdict is Verdict.TIMEOUT or self.earlier)

    def story(self) -> str:
        lines = [self.failure, self.message]
        if self.place:
            lines.append(f"raised at: {self.place}")
        if self.stage:
            lines.append(f"first bad stage: {self.stage}")
        if self.known:
            lines.append(f"matches the known-bugs entry {self.known}")
        return "\n".join(filter(None, (*lines, self.advice)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "verdict": self.verdict.value,
            "check": self.check.value,
            "harm": self.harm and self.harm.value,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Outcome":
        def measurement(each: Mapping[str, Any]) -> Measurement:
            return Measurement(each["metric"], each["unit"], each["deterministic"], tuple(each["samples"]))

        typed = {
            "verdict": Verdict(data["verdict"]),
            "check": Check(data["check"]),
            "earlier": tuple(data["earlier"]),
            "picture": tuple(data["picture"]),
            "confirmed_by": tuple(data.get("confirmed_by", ())),
            "latency": data["latency"] and measurement(data["latency"]),
            "others": tuple(map(measurement, data["others"])),
        }
        return cls(**{**data, **typed})
