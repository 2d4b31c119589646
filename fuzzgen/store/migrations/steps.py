"""The steps that take each kind of file from one format to the next."""

import hashlib
import json
from typing import Any

from fuzzgen.store.migrations.conditions import triggers_as_patterns

Data = dict[str, Any]


def unchanged(data: Data) -> Data:
    """The next format only added keys that have defaults."""
    return data


def case_1_to_2(case: Data) -> Data:
    return _renamed(case, respellings="variants", thorough="full_checks")


def digest_of_case_1(case: Data) -> str:
    """A case's name ends in a hash of its stored text, and results are kept under that name. So it stays the same."""
    text = json.dumps(
        {key: each for key, each in case.items() if key != "description"} | {"label": ""}, separators=(",", ":")
    )
    return hashlib.sha256(text.encode()).hexdigest()


def known_bugs_2_to_3(file: Data) -> Data:
    if not isinstance(entries := file.get("entries"), list):
        return file
    return file | {"entries": [_known_bug(each) if isinstance(each, dict) else each for each in entries]}


def _known_bug(entry: Data) -> Data:
    if "triggers" in entry:
        entry = entry | {"triggers": triggers_as_patterns(entry["triggers"], entry.get("target"))}
    return _renamed(entry, effect="harm")


def finding_1_to_2(finding: Data) -> Data:
    return {"title": finding.get("signature")} | finding


def finding_2_to_3(finding: Data) -> Data:
    """The other triggers and failures were those of the cases under variants/, which now stand for themselves."""
    triggers = triggers_as_patterns(finding.get("triggers"), finding.get("target"))
    rest = {key: each for key, each in finding.items() if key not in ("signature", "needs", "failures", "triggers")}
    outcome = finding.get("outcome")
    is_sampled = isinstance(outcome, dict) and outcome.get("check") == "full checks"
    if isinstance(outcome, dict) and is_sampled and finding.get("target") == "pl":
        rest["outcome"] = outcome | {"harm": "optional_check"}
    trigger = triggers[0] if isinstance(triggers, list) and triggers else triggers
    return _renamed(rest, resembles="known_bug") | {"trigger": trigger}


def campaign_1_to_2(state: Data) -> Data:
    """Format 1 had one run, and knew only the compiler's version."""
    settings = state.get("settings")
    return state | {"runs": [{"config": settings.get("config")}] if isinstance(settings, dict) else []}


def campaign_2_to_3(state: Data) -> Data:
    """Verdicts were counted only for the whole campaign, and `set_aside` also counted failures that were not kept."""
    runs, waiting, set_aside = state.get("runs"), state.get("waiting", {}), state.get("set_aside", 0)
    if isinstance(runs, list) and len(runs) == 1 and isinstance(runs[0], dict):
        state = state | {"runs": [runs[0] | {"verdicts": state.get("verdicts", {})}]}
    if isinstance(waiting, dict) and isinstance(set_aside, int):
        state = state | {"not_kept": max(set_aside - len(waiting), 0)}
    return _renamed(state, fruitless="duplicates_in_a_row")


def _renamed(data: Data, **new_names: str) -> Data:
    return {new_names.get(key, key): value for key, value in data.items()}
