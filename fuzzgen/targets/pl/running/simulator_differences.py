"""Finds emitted instructions that pto-isa's CPU simulator computes differently from a device."""

import re

_CAST = re.compile(r"pto\.tcvt ins\(.*?round_mode (?P<mode>\w+)>.*?dtype=(?P<source>\w+),.*?dtype=(?P<result>\w+),")
_SUBVIEW = re.compile(r"(%\S+) = pto\.subview ")
_LOADED = re.compile(r"pto\.tload .* outs\((%\S+) ")
_ODD_SPLIT = re.compile(r"\bsplit = [34]\b")
_NARROW_FLOATS = ("f16", "bf16")
_NEAREST_EVEN = ("RINT", "NONE")


def wrong_instructions(emitted: str) -> list[str]:
    """Says, for each kind that the emitted text has, what the simulator does with it."""
    found = []
    if any(_rounds_to_float(cast) and cast["mode"] not in _NEAREST_EVEN for cast in _CAST.finditer(emitted)):
        # include/pto/cpu/TCvt.hpp, convert_value
        found.append("ignores the rounding mode of a cast to a float type")
    if "pto.tsel " in emitted:
        # include/pto/cpu/TSel.hpp, TSel_Impl
        found.append("misreads the mask of a tsel whose rows do not fill the mask's rows")
    if "pto.trandom " in emitted:
        found.append("does not interleave the numbers of a trandom")
    if "dir_mask = 3" in emitted:
        found.append("has one ring for both directions of a two-way pipe")
    if _ODD_SPLIT.search(emitted):
        # include/pto/cpu/TPush.hpp, TPush_c2v
        found.append("gives both lanes the first half of a tile whose split is odd")
    if set(_SUBVIEW.findall(emitted)) & set(_LOADED.findall(emitted)):
        # include/pto/cpu/TLoad.hpp, TLOAD_TILE_IMPL
        found.append("pads the whole tile when it loads a part of one")
    return found


def _rounds_to_float(cast: re.Match[str]) -> bool:
    if cast["result"] == "f32":
        return cast["source"] in ("i32", "i64")
    return cast["result"] in _NARROW_FLOATS
