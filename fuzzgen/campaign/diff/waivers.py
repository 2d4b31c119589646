"""The lines under `[accepted]` in `fuzzgen.toml`, by which a change says that a difference is intended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from fuzzgen.campaign.diff.sides import Pythons, sides_of
from fuzzgen.latency_judge.run import Metric
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.runner import Runner
from fuzzgen.store.settings import read_settings, settings_file
from fuzzgen.targets.driver import Harm
from fuzzgen.targets.registry import package_folders


@dataclass
class Waivers:
    reasons: Mapping[str, str] = field(default_factory=dict)
    spent: frozenset[str] = frozenset()
    """The old side has these lines too. They were for an earlier change, and must not accept a later one."""
    cases: Counter[str] = field(default_factory=Counter)
    """It counts the cases that each line has accepted."""

    def accepts(self, key: str | None) -> bool:
        return key in self.reasons and key not in self.spent


def key_of_failure(outcome: Outcome) -> str | None:
    """Wrong code is never intended, and a symptom that many bugs share would accept them all."""
    return outcome.failure if outcome.names_cause and outcome.harm is not Harm.WRONG_CODE else None


def key_of_metric(metric: Metric) -> str:
    return f"worse: {metric.name}"


def offered_line(key: str) -> str:
    return tomlkit.dumps({key: "why this is intended"}).strip()


def read_waivers(pythons: Pythons) -> Waivers:
    """This runs on a worker. Each side finds its own file, and the new side's counts."""
    sides = sides_of(pythons)
    (old_file, old), (new_file, new) = sides.old.call(_accepted), sides.new.call(_accepted)
    is_one_file = (old_file, old) == (new_file, new)
    return Waivers(new, frozenset() if is_one_file else frozenset(key for key in new if old.get(key) == new[key]))


def _accepted(_runner: Runner) -> tuple[Path | None, dict[str, str]]:
    file = settings_file(package_folders())
    return file and file.resolve(), read_settings(file).accepted
