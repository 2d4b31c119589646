"""All features by name and by group. A record counts once it stands in one of the files of this package."""

import importlib
import pkgutil

from fuzzgen.generate import features
from fuzzgen.generate.builder.feature import Feature, Group
from fuzzgen.generate.features.routing.moe import FINALIZE_PATTERNS, MOE_RE_ROUTING
from fuzzgen.generate.features.routing.rows import GATHER_ROWS, PAGED_CACHE, SCATTER_ROWS, SEGMENTS


def _find_records() -> dict[str, Feature]:
    found: dict[str, Feature] = {}
    for file in pkgutil.walk_packages(features.__path__, f"{features.__name__}."):
        if file.name != __name__:
            for record in vars(importlib.import_module(file.name)).values():
                if isinstance(record, Feature) and found.setdefault(record.name, record) is not record:
                    raise ValueError(f"two features are called {record.name}")
    return dict(sorted(found.items()))


FEATURES = _find_records()
GROUPS = {group.value: tuple(name for name, each in FEATURES.items() if each.group is group) for group in Group}
PATTERNS = (
    GATHER_ROWS.name,
    SCATTER_ROWS.name,
    SEGMENTS.name,
    PAGED_CACHE.name,
    MOE_RE_ROUTING.name,
    *FINALIZE_PATTERNS,
)
"""What `Kernel.pattern` can be."""
