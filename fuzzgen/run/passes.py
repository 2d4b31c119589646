"""Counts how many programs each pass changed. A pass that changed none was not tested."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

_WIDTH = 120


def count_changes(cases: Iterable[Mapping[str, bool]]) -> Counter[str]:
    """Returns the counts, with 0 for a pass that ran and changed nothing."""
    counts: Counter[str] = Counter()
    for passes in cases:
        counts.update({name: int(changed) for name, changed in passes.items()})
    return counts


def describe_changes(counts: Mapping[str, int]) -> str:
    """It is empty for a compiler that does not show it."""
    changed = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    lists = {
        "Programs that each pass changed": [f"{name}={counts[name]}" for name in changed],
        "Passes that changed no program": [name for name in counts if not counts[name]],
    }
    paragraphs = (f"{title}: {', '.join(items)}" for title, items in lists.items() if items)
    return "\n".join(textwrap.fill(each, _WIDTH, subsequent_indent="  ") for each in paragraphs)
