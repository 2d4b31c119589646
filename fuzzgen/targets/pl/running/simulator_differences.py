"""Finds emitted instructions that pto-isa's CPU simulator computes differently from a device."""

import re

_CAST = re.compile(r"pto\.tcvt ins\(.*?round_mode (?P<mode>\w+)>.*?dtype=(?P<source>\w+),.*?dtype=(?P<result>\w+),")
_NARROW_FLOATS = ("f16", "bf16")
_NEAREST_EVEN = ("RINT", "NONE")


def wrong_instructions(emitted: str) -> list[str]:
    """Says, for each kind that the emitted text has, what the simulator does with it."""
    found = []
    if any(_rounds_to_float(cast) and cast["mode"] not in _NEAREST_EVEN for cast in _CAST.finditer(emitted)):
        # include/pto/cpu/TCvt.hpp, convert_value
        found.append("it ignores the rounding mode of a cast to a float type")
    if "pto.tsel " in emitted:
        # include/pto/cpu/TSel.hpp, TSel_Impl
        found.append("it misreads the mask of a tsel whose rows do not fill the mask's rows")
    if "pto.trandom " in emitted:
        found.append("it does not interleave the numbers of a trandom")
    if "dir_mask = 3" in emitted:
        found.append("it has one ring for both directions of a two-way pipe")
    return found


def _rounds_to_float(cast: re.Match[str]) -> bool:
    if cast["result"] == "f32":
        return cast["source"] in ("i32", "i64")
    return cast["result"] in _NARROW_FLOATS
