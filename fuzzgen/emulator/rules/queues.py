"""Rules for the queues between the cube and the vector cores. Their attributes include those of the pipe."""

from fuzzgen.emulator.rules.table import Use, rule

_ROW_SPLITS = ("1", "3")
_ODD_SPLITS = ("3", "4")


def _has_room_for_its_local_slots(use: Use) -> bool:
    return int(use.attributes.get("local_slot_num", 0)) <= int(use.attributes["slot_num"])


def _may_split_unevenly(use: Use) -> bool:
    through_global_memory = use.arch == "a2a3" and "gm_slot_buffer" in use.attributes
    return use.attributes["split"] not in _ODD_SPLITS or (through_global_memory and use.attributes["dir_mask"] == "1")


def _splits_as_its_extent_does(use: Use) -> bool:
    split = use.attributes["split"]
    extent = use.src.valid[0 if split in _ROW_SPLITS else 1]
    return split == "0" or use.src.space != "acc" or extent is None or extent % 2 == (split in _ODD_SPLITS)


def _fills_whole_columns(use: Use) -> bool:
    """The header declares the slot in Mat as a plain column-major tile."""
    lanes = 2 if use.attributes["split"] in _ROW_SPLITS else 1
    return use.src.space != "vec" or use.src.rows * lanes % use.src.block == 0


rule(
    "initialize_pipe",
    "PTO.cpp:15263",
    "this architecture takes no local_slot_num",
    lambda use: "local_slot_num" not in use.attributes,
    arch="a5",
)
rule("initialize_pipe", "PTO.cpp:15269", "local_slot_num may not be above slot_num", _has_room_for_its_local_slots)
rule(
    "tpush tpop tfree",
    "PTO.cpp:15710",
    "an odd split needs a pipe that goes only to the vector cores, through global memory",
    _may_split_unevenly,
)
rule(
    "tpush tpop tfree",
    "PTOInferValidatePipeInitPass.cpp:174",
    "one pipe may not carry both split and whole tiles",
    lambda use: (use.attributes["split"] == "0") == (use.attributes["first_split"] == "0"),
)
rule("tpush", "PTO.cpp:17434", "its tile must be in Acc or Vec", lambda use: use.src.space in ("acc", "vec"))
rule("tpush", "PTO.cpp:15762", "an odd valid extent needs an odd split, and no other does", _splits_as_its_extent_does)
rule(
    "tpush",
    "a5/TPush.hpp:249",
    "the rows of both lanes together must be a multiple of 32 bytes",
    _fills_whole_columns,
    arch="a5",
)
rule(
    "tpush",
    "a5/TPush.hpp:227",
    "an accumulator that is split by columns must be a multiple of 32 columns wide",
    lambda use: use.src.space != "acc" or use.attributes["split"] != "2" or use.src.cols % 32 == 0,
    arch="a5",
)
rule(
    "tpop",
    "a2a3/TPush.hpp:390, common/arch/memory/tload_common.hpp:332",
    "a tile from the cube is loaded from an ND tensor, so it must be row-major and not in fractals",
    lambda use: use.dst.space != "vec" or use.dst.format == "ND",
    arch="a2a3",
)
