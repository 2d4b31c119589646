"""Turns the conditions of known-bugs formats 1 and 2 into patterns. conditions.json has those that had a name."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

_PLACES: dict[str, dict[str, Any]] = {
    "loop": {"kind": "loop", "links": {">": 0}},
    "grid": {"kind": "loop", "links": 0},
    "if": {"kind": "if"},
}
_LOOP_KINDS = "range|while|unroll|pipeline|parallel"


@cache
def _table() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes()))


def triggers_as_patterns(triggers: Any, target: object) -> Any:
    if not isinstance(triggers, list) or not all(isinstance(each, list) for each in triggers):
        return triggers
    return [[pattern for condition in each for pattern in _patterns(condition, target)] for each in triggers]


def _patterns(condition: Any, target: object) -> list[Any]:
    if isinstance(condition, dict):
        return [_of_object(condition)]
    if not isinstance(condition, str):
        return [condition]
    if condition.startswith("!"):
        patterns = _patterns(condition[1:], target)
        return [{"not": patterns if len(patterns) > 1 else patterns[0]}]
    named = _table()["names"] | (_table()[target] if target in ("pl", "cann") else {})
    return list(named.get(condition) or [_of_composed_word(condition) or condition])


def _of_object(old: dict[str, Any]) -> dict[str, Any]:
    if not old or "backend" in old or "planner" in old:
        return old
    return _of_loop(old) if "loop" in old else _of_tile(old)


def _of_loop(old: dict[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in old.items() if key != "loop" and value is not None}
    loop = {"kind": "loop" if old["loop"] == "any" else old["loop"], "links": {">": 0}}
    if has := _table()["loop_properties"].get(str(rest.get("has"))):
        del rest["has"]
        loop = {"as": "loop", **loop, **has}
    return {"statement": loop | rest}


def _of_tile(old: dict[str, Any]) -> dict[str, Any]:
    tile = {key: value for key, value in old.items() if value is not None}
    if "inside" in tile:
        tile["inside"] = _PLACES.get(str(tile["inside"]), tile["inside"])
    if "from_outside" in tile:
        role = {"role": tile["read_by"]} if "read_by" in tile else {}
        tile["read_by"] = role | {"from_outside": tile.pop("from_outside")}
    if "reused" in tile:
        tile["uses"] = {">" if tile.pop("reused") else "<=": 1}
    return {"tile": tile}


def _of_composed_word(word: str) -> dict[str, Any] | None:
    """Format 1 had words such as `slice>reshape`."""
    match re.split(r"([>@:])", word):
        case ["computed", ">", maker]:
            return {"tile": {"made_by": maker, **_table()["computed_part"]}}
        case ["outer", ">", reader]:
            return _of_tile({"read_by": reader, "from_outside": True})
        case [maker, ">", reader]:
            return _of_tile({"made_by": maker, "read_by": reader})
        case [inner, "@", place] if place in _PLACES and (inner == "store" or inner in _PLACES):
            return {"statement": {**_PLACES.get(inner, {"kind": inner}), "inside": _PLACES[place]}}
        case [maker, "@", place]:
            return _of_tile({"made_by": maker, "inside": place})
        case ["op", ":", op, *rest] if rest in ([], [":", "tail"]):
            return _of_tile({"op": op, "tail": True if rest else None})
        case [left, ":", right]:
            return _of_pair(left, right)
    return None


def _of_pair(left: str, right: str) -> dict[str, Any] | None:
    if left in ("backend", "planner"):
        return {left: right}
    if left == "moe_finalize":
        return {"routing": f"{left}:{right}"}
    if left == "call_loop":
        return {"call": {"inside": right}}
    if left == "negative_index":
        return {"statement": {"index": {"operator": right, "left": {"operator": "-"}}}}
    if re.fullmatch(_LOOP_KINDS, left):
        if right == "late_start":
            return {"statement": {"kind": left, "start": {"not": 0}}}
        return _of_loop({"loop": left, "has": None if right == "for_loop" else right})
    if axis := re.fullmatch(r"offset([012])", right):
        first = int(axis[1])
        ranks = [{"rank": rank, "axis": {"number": first - rank, "offset": {"not": 0}}} for rank in range(first + 1, 5)]
        return {"tile": {"op": left, "any": ranks}}
    return _of_tile({"made_by": left, right: True}) if right in ("tail", "reused") else None
