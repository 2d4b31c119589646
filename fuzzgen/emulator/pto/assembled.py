"""Respells the assembler's IR as the compiler would have written it, so that one parser reads both.

The IR is what `ptoas --emit-pto-ir` writes: the kernel with its addresses and flags, before it becomes C++.
"""

import re
from collections.abc import Iterable, Iterator

from fuzzgen.emulator.errors import Malformed
from fuzzgen.emulator.pto.builder import NAME, names_in, pattern

_SHORT_TYPE = re.compile(r"!pto\.tile_buf<(\w+), (\d+)x(\d+)x([\w!.]+)((?:, \w+=[^,<>]+)*)>")
_DEFAULT_FIELDS = {"blayout": "row_major", "slayout": "none_box", "fractal": "512", "pad": "0"}
_SEVERAL_RESULTS = re.compile(rf"({NAME}):(\d{{1,3}}) = ")
_PARTITION_EXTENTS = re.compile(r"(?<=!pto\.partition_tensor_view<)(?:[\d?]+x)+")
_RESPELLINGS = [
    (re.compile(short), long)
    for short, long in (
        # What it notes for its own later passes, the defaults that it spells out, and promises that change no value
        (r' \{pto\.view_semantics = "(?!subview)\w+"\}|, pto\.inferred_layout = true| overflow<[\w, ]+>', ""),
        (r", satmode = #pto<saturation_mode OFF>", ""),
        (r"^(pto\.tstore .*?)(?: \{layout = [^,{}]*\}|, layout = [^,{}]*)", r"\1"),
        (r'pto\.target_arch = "a3"', 'pto.target_arch = "a2a3"'),
        (r", gm>", ">"),
        (r"(?<=\w)#(?=\d)", "."),
        # What it leaves out
        (r"(pto\.(?:load|store)_scalar .* : )<", r"\1!pto.ptr<"),
        (r"^call @", "func.call @"),
        (r"barrier_all <gm>", "barrier_all #pto.fence_scope<gm>"),
        (r"arith\.constant true$", "arith.constant 1 : i1"),
        (r"arith\.constant false$", "arith.constant 0 : i1"),
        (r"(scf\.while .* -> )(\w+) \{$", r"\1(\2) {"),
        (r"(pto\.partition_view .* : !pto\.tensor_view(<[^<>]*>))$", r"\1 -> !pto.partition_tensor_view\2"),
    )
]

_CONSTANT = pattern(r"NAME = arith\.constant (\d{1,9}) : i32")
_INITIALIZE = pattern(r"NAME = pto\.initialize_l2(?:g2)?l_pipe ?\{([^{}]*)\} ?\(([^()]*)\).* -> !pto\.pipe")
_DECLARE = pattern(r"NAME = pto\.declare_tile -> TYPE")
_SET_VALID = pattern(r"pto\.set_validshape NAME, NAME, NAME : .*")
_QUEUE = pattern(r"pto\.t(push|pop|free)\((?:NAME, )?NAME : (?:TYPE, )?!pto\.pipe\) \{split = (\d)\}")
_NUMBER = re.compile(r"([\w.]+) = (\d{1,9})")
_TO_THE_VECTOR_CORES, _TO_THE_CUBE = 1, 2

Line = tuple[int, str]


def _long_type(short: re.Match[str]) -> str:
    space, rows, cols, dtype, rest = short.groups()
    fields = _DEFAULT_FIELDS | dict(field.split("=") for field in rest.split(", ")[1:])
    valid_rows, _, valid_cols = fields.pop("valid", f"{rows}x{cols}").partition("x")
    shapes = f"rows={rows}, cols={cols}, v_row={valid_rows}, v_col={valid_cols}"
    others = ", ".join(f"{name}={value}" for name, value in fields.items())
    return f"!pto.tile_buf<loc={space}, dtype={dtype}, {shapes}, {others}>"


def _plain(text: str) -> str:
    text = _SHORT_TYPE.sub(_long_type, text)
    # A partition does not state its type where it is made, so its extents are left open wherever it is used.
    text = _PARTITION_EXTENTS.sub(lambda extents: "?x" * extents[0].count("x"), text)
    if several := _SEVERAL_RESULTS.match(text):
        names = ", ".join(f"{several[1]}#{number}" for number in range(int(several[2])))
        text = f"{names} = {text[several.end() :]}"
    for short, long in _RESPELLINGS:
        text = short.sub(long, text)
    return text


class _Queues:
    """Undoes the assembler's lowering of the queues in one function."""

    def __init__(self, is_cube: bool) -> None:
        self._is_cube = is_cube
        self._constants: dict[str, int] = {}
        self._ids: dict[str, int] = {}
        self._reserved: dict[str, str] = {}
        """The name of the buffer at each address."""
        self._valid_shapes: dict[str, str] = {}
        """Of the tiles that are declared, and not yet popped."""

    def respell(self, text: str) -> Iterator[str]:
        if found := _CONSTANT.fullmatch(text):
            self._constants[found[1]] = int(found[2])
            yield text
        elif found := _INITIALIZE.fullmatch(text):
            yield from self._initialize(*found.groups())
        elif found := _DECLARE.fullmatch(text):
            self._valid_shapes[found[1]] = ""
        elif (found := _SET_VALID.fullmatch(text)) and found[1] in self._valid_shapes:
            self._valid_shapes[found[1]] = f"({found[2]}, {found[3]})"
        elif found := _QUEUE.fullmatch(text):
            yield self._use(*found.groups(""))
        else:
            yield text

    def _initialize(self, pipe: str, attributes: str, operands: str) -> Iterator[str]:
        given = {name: int(number) for name, number in _NUMBER.findall(attributes)}
        # On a device, the two ends of a pipe find each other by the ids of their flags.
        self._ids[pipe] = given["id"] = given.get("flag_base", 0)
        addresses, shared = names_in(operands), ""
        if "!pto.ptr" in operands:
            shared = f"gm_slot_buffer = {operands.partition(', ')[0]}, "
            del addresses[0]
        if not (addresses and {"dir_mask", "slot_size", "slot_num"} <= given.keys()):
            raise Malformed("a pipe needs a dir_mask, a slot_size, a slot_num and an address")
        own = addresses[-1 if self._is_cube else 0]
        is_consumer = given["dir_mask"] & (_TO_THE_CUBE if self._is_cube else _TO_THE_VECTOR_CORES)
        if is_consumer and own in self._constants and own not in self._reserved:
            self._reserved[own] = f"{pipe}.slots"
            size = given["slot_size"] * given.get("local_slot_num", given["slot_num"])
            where = f"#pto.address_space<{'mat' if self._is_cube else 'vec'}>, auto = false"
            yield (
                f'{pipe}.slots = pto.reserve_buffer {{name = "", size = {size}, location = {where}, '
                f"base = {self._constants[own]}}} -> i32"
            )
        kept = [name for name in ("id", "dir_mask", "slot_size", "slot_num", "local_slot_num") if name in given]
        stated, buffer = ", ".join(f"{name} = {given[name]}" for name in kept), self._reserved.get(own, own)
        buffers = f"{shared}c2v_consumer_buf = {buffer} : i32, v2c_consumer_buf = {buffer} : i32"
        yield f"pto.{'aic' if self._is_cube else 'aiv'}_initialize_pipe {{{stated}}} ({buffers})"

    def _use(self, verb: str, tile: str, pipe: str, type: str, split: str) -> str:
        if pipe not in self._ids:
            raise Malformed(f"{pipe} is no pipe")
        peer, attributes = "aiv" if self._is_cube else "aic", f"{{id = {self._ids[pipe]}, split = {split}}}"
        if verb == "push":
            return f"pto.tpush_to_{peer}({tile} : {type}) {attributes}"
        if verb == "pop":
            valid = self._valid_shapes.pop(tile, "")
            return f"{tile} = pto.tpop_from_{peer}{valid} {attributes} -> {type}"
        return f"pto.tfree_from_{peer} {attributes}"


def respelled(lines: Iterable[Line]) -> Iterator[Line]:
    """A line of the IR may give none, or several with its number."""
    queues = _Queues(is_cube=False)
    for number, text in lines:
        if text.startswith("func.func"):
            queues = _Queues(is_cube="#pto.kernel_kind<cube>" in text)
        for each in queues.respell(_plain(text)):
            yield number, each
