"""The config values that turn names on and off: `features`, `ops` and `dtypes`."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from fuzzgen.errors import did_you_mean
from fuzzgen.generate.features.registry import FEATURES, GROUPS
from fuzzgen.ir.types import STORABLE
from fuzzgen.ops import OPS


class Choice(NamedTuple):
    """A name that is in neither may or may not be used."""

    wanted: tuple[str, ...] = ()
    banned: tuple[str, ...] = ()


def features_on(value: Any) -> frozenset[str]:
    members = {"all": FEATURES, **GROUPS, **{feature: (feature,) for feature in FEATURES}}
    on: set[str] = set()
    for name, switch in _switches(value, "feature", members):
        on = on.union(members[name]) if switch else on.difference(members[name])
    return frozenset(on)


def choice_of_ops(value: Any) -> Choice:
    return _choice(value, "op", OPS)


def choice_of_dtypes(value: Any) -> Choice:
    return _choice(value, "dtype", sorted(dtype.value.lower() for dtype in STORABLE))


def _choice(value: Any, kind: str, names: Collection[str]) -> Choice:
    switches = dict(_switches(value, kind, names))
    wanted = tuple(name for name, switch in switches.items() if switch)
    return Choice(wanted, banned=tuple(name for name in switches if name not in wanted))


def as_switches(value: Any) -> dict[Any, Any]:
    """Reads them from a name, a list of names, or a mapping from names to true and false."""
    if isinstance(value, dict):
        return value
    return dict.fromkeys(map(str, value if isinstance(value, list) else [value]), True)


def _switches(value: Any, kind: str, names: Collection[str]) -> Iterator[tuple[str, bool]]:
    for key, switch in as_switches(value).items():
        name = str(key).lower()
        if name not in names:
            raise ValueError(f"there is no {kind} {key!r:.40}.{did_you_mean(name, names)} docs/reference/ lists them.")
        if not isinstance(switch, bool):
            raise ValueError(f"{name} takes true or false")
        yield name, switch
