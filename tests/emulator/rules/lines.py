"""A short spelling of one operation, for testing whether its kernel builds.

`tadd f16: 8x16, 8x16 > 8x16 {attributes}` has the form, the default element type, `ins`, and `outs`. A tile is its
shape and then any of: an element type, a memory, a format, `v4x8` (a valid shape in its type), `pad1`, `@32` (its
address) and `in 8x16` (the tile that it is a subview of). `P 8x8 dn` is a part of a tensor, and `=3 i32` a constant.
"""

import re

from fuzzgen.emulator.errors import Source
from fuzzgen.emulator.numeric import DTYPES, is_integer
from fuzzgen.emulator.pto.parser import parse_module

_FORMATS = {
    "ND": "row_major, slayout=none_box",
    "DN": "col_major, slayout=none_box",
    "NZ": "col_major, slayout=row_major",
    "ZN": "row_major, slayout=col_major",
    "ZZ": "row_major, slayout=row_major",
    "NN": "col_major, slayout=col_major",
}
_USUAL_FORMATS = {"vec": "ND", "bias": "ND", "mat": "NZ", "left": "NZ", "acc": "NZ", "right": "ZN", "scaling": "ZZ"}


def _word(words, pattern, default):
    return next((word for word in words if re.fullmatch(pattern, word)), default)


def _dtype(words, default):
    return next((word for word in words if word in DTYPES), default)


def type_of(spelling, dtype="f32"):
    shape, *words = spelling.split()
    (rows, cols), dtype = shape.split("x"), _dtype(words, dtype)
    space = _word(words, "|".join(_USUAL_FORMATS), "vec")
    valid_rows, valid_cols = _word(words, r"v.+x.+", "v?x?")[1:].split("x")
    fractal = 1024 if space == "acc" else 32 if dtype.endswith("E8M0") else 512
    return (
        f"!pto.tile_buf<loc={space}, dtype={dtype}, rows={rows}, cols={cols}, v_row={valid_rows}, v_col={valid_cols}, "
        f"blayout={_FORMATS[_word(words, '|'.join(_FORMATS), _USUAL_FORMATS[space])]}, fractal={fractal}, "
        f"pad={_word(words, 'pad.', 'pad0')[3:]}>"
    )


class Text:
    def __init__(self, dtype="f32"):
        self.dtype, self.lines, self.parameters = dtype, [], []

    def value(self, operation):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {operation}")
        return name

    def constants(self, values, type="index"):
        return ", ".join([self.value(f"arith.constant {value} : {type}") for value in values])

    def operand(self, spelling):
        """Its name and its type."""
        words = spelling.split()
        if spelling == "counts":
            return self.constants(["dense<0>"], "vector<4xi16>"), "vector<4xi16>"
        if spelling.startswith("="):
            type = _dtype(words, self.dtype)
            return self.constants([words[0][1:] if is_integer(DTYPES[type]) else float(words[0][1:])], type), type
        return self._part(words) if words[0] == "P" else self._tile(spelling)

    def _tile(self, spelling):
        own, _, parent = spelling.partition(" in ")
        type, shape = type_of(own, self.dtype), own.split()[0].split("x")
        if parent:
            name, parent_type = self._tile(parent)
            type = type_of(f"{own} v{shape[0]}x{shape[1]}", self.dtype)
            where = f"{name}[{self.constants([0, 0])}] sizes [{', '.join(shape)}]"
            return self.value(f"pto.subview {where} : {parent_type} -> {type}"), type
        operands = [f"addr = {self.constants([_word(own.split(), '@.+', '@0')[1:]], 'i64')}"]
        for axis, extent in zip(("row", "col"), shape, strict=True):
            if f"v_{axis}=?" in type:
                operands.append(f"valid_{axis} = {self.constants([extent])}")
        return self.value(f"pto.alloc_tile {' '.join(operands)} : {type}"), type

    def _part(self, words):
        shape, dtype = [int(extent) for extent in words[1].split("x")], _dtype(words, self.dtype)
        layout, pointer = _word(words, "dn|mx_.*", "nd"), f"%arg{len(self.parameters)}"
        self.parameters.append(f"{pointer}: !pto.ptr<{dtype}>")
        unknown = self.value(f"arith.addi {self.constants([0, 1])} : index")
        whole = f"!pto.tensor_view<{'?x' * len(shape)}{dtype}>"
        extents = f"shape = [{self.constants(shape)}], strides = [{', '.join([unknown] * len(shape))}]"
        view = self.value(f"pto.make_tensor_view {pointer}, {extents} {{layout = #pto.layout<{layout}>}} : {whole}")
        type = f"!pto.partition_tensor_view<{words[1]}x{dtype}>"
        where = f"offsets = [{self.constants([0] * len(shape))}], sizes = [{self.constants(shape)}]"
        return self.value(f"pto.partition_view {view}, {where} : {whole} -> {type}"), type

    def clause(self, spellings):
        names, types = zip(*[self.operand(spelling.strip()) for spelling in spellings.split(",")], strict=True)
        return f"{', '.join(names)} : {', '.join(types)}"

    def build(self, arch):
        header = [
            f'module attributes {{pto.target_arch = "{arch}"}} {{',
            f"func.func @k({', '.join(self.parameters)}) {{",
        ]
        parse_module(Source("k.pto", [*header, *self.lines, "}", "}"]))


def build(arch, spelling):
    """Raises the fault of the first rule that the operation breaks.

    After `raw` come operands, each ended by `;`, and then a line in which they are `$0` and their types `#0`.
    """
    if spelling.startswith("raw "):
        *operands, line = spelling.removeprefix("raw ").split(";")
        text = Text()
        made = [text.operand(operand.strip()) for operand in operands]
        line = re.sub(r"T\((.*?)\)", lambda match: type_of(match[1]), line)
        text.lines += re.sub(r"([$#])(\d)", lambda match: made[int(match[2])][match[1] == "#"], line).split("\n")
    else:
        name, dtype, ins, outs, attributes = re.fullmatch(r"(\S+) (?:(\S+): )?(.*?) > ([^{]*)(.*)", spelling).groups()
        text = Text(dtype or "f32")
        text.lines.append(f"pto.{name} ins({text.clause(ins)}) outs({text.clause(outs)}) {attributes}")
    text.build(arch)
