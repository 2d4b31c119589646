"""The element types that each instruction takes: those that both the assembler and the header accept."""

from fuzzgen.emulator.errors import FaultKind
from fuzzgen.emulator.numeric import dtype_named, name_of
from fuzzgen.emulator.rules.table import Use, family, rule

_FLOATS = "f16 f32"
_SIGNED = f"{_FLOATS} i16 i32"
_WORDS = f"{_SIGNED} ui16 ui32"
_BYTES = "i8 ui8"
_INTEGERS = f"{_BYTES} i16 ui16 i32 ui32"
_PLAIN = f"{_WORDS} bf16 {_BYTES}"
_FP8 = "f8E4M3FN f8E5M2"
_LOW_PRECISION = f"{_FP8} !pto.f8E8M0 !pto.f4E2M1x2"
_ARITHMETIC = "add sub mul max min"

# The forms, the types on a2a3 and on a5, and where that is written.
TYPES = [
    ("tadd tmin", _SIGNED, _PLAIN, "PTO.cpp:5361 and 7884, a2a3/TAdd.hpp:57"),
    ("tsub tmax", _SIGNED, f"{_WORDS} {_BYTES}", "PTO.cpp:12620 and 7866, a2a3/TSub.hpp:61"),
    ("tmul", _SIGNED, _WORDS, "PTO.cpp:9736, a2a3/TMul.hpp:61"),
    ("tdiv", _FLOATS, _WORDS, "PTO.cpp:6441"),
    ("tadds tsubs tmaxs tmins", _SIGNED, _PLAIN, "PTO.cpp:4728, a2a3/TAddS.hpp:52"),
    ("tmuls", _SIGNED, f"{_WORDS} bf16", "a2a3/TMulS.hpp:52, a5/TMulS.hpp:57"),
    ("tneg", _SIGNED, f"{_WORDS} bf16", "PTO.cpp:9823, and the headers of tmuls, which it calls"),
    ("tdivs", _SIGNED, _WORDS, "PTO.cpp:6467, a2a3/TDivS.hpp:220, a5/TDivS.hpp:138"),
    ("tabs", _FLOATS, _FLOATS, "PTO.cpp:3864"),
    ("texp tlog tsqrt trsqrt trecip", _FLOATS, _FLOATS, "PTO.cpp:6514, 7813, 12507, 12133 and 10783"),
    ("tlrelu tprelu", _FLOATS, _FLOATS, "PTO.cpp:7827 and 10241"),
    ("trelu", f"{_FLOATS} i32", f"{_FLOATS} i32", "PTO.cpp:10800, a5/TUnaryOp.hpp:247"),
    ("trem trems", "f32 i32", _WORDS, "PTO.cpp:10825, a2a3/TRem.hpp:177"),
    ("tfmod tfmods", "f32", _WORDS, "PTO.cpp:10874, a2a3/TFmod.hpp:70"),
    ("tand tor txor tshl tshr", _INTEGERS, _INTEGERS, "PTO.cpp:5485, 9906, 12748 and 12444"),
    ("tands tors txors", f"{_BYTES} i16 ui16", _INTEGERS, "PTO.cpp:5742, 9940 and 12793"),
    ("tshls tshrs", "i16 ui16 i32 ui32", _INTEGERS, "PTO.cpp:9774, a2a3/TBitwiseSOp.hpp:24"),
    ("tnot", "i16 ui16", _INTEGERS, "PTO.cpp:9872"),
    ("tcmp", f"{_FLOATS} i32", _PLAIN, "PTO.cpp:5892, a2a3/TCmp.hpp:115"),
    ("tcmps", f"{_SIGNED} ui16", f"{_WORDS} {_BYTES}", "PTO.cpp:5964, a2a3/TCmps.hpp:153"),
    ("tsel texpands", f"{_WORDS} bf16", _PLAIN, "PTO.cpp:12313 and 6532"),
    ("tsels", _WORDS, f"{_WORDS} {_BYTES}", "PTO.cpp:12376"),
    (family("trow", "sum max min prod argmax argmin"), _SIGNED, _SIGNED, "PTO.cpp:2111, a2a3/TRowReduceOps.hpp:197"),
    ("tcolsum tcolmax tcolmin", _SIGNED, _PLAIN, "PTO.cpp:4782, a2a3/TColReduceOps.hpp:87"),
    ("tcolprod", _SIGNED, f"{_WORDS} bf16", "PTO.cpp:6355, a2a3/TColReduceOps.hpp:87"),
    ("tcolargmax tcolargmin", f"{_FLOATS} ui16 ui32", _PLAIN, "PTO.cpp:2214, a2a3/TColReduceIdx.hpp:26"),
    (family("trowexpand", _ARITHMETIC), _SIGNED, f"{_WORDS} {_BYTES}", "PTO.cpp:11757, a2a3/TRowExpandMax.hpp:40"),
    (family("tcolexpand", _ARITHMETIC), _SIGNED, f"{_WORDS} {_BYTES}", "PTO.cpp:6039, a2a3/TColExpandBinOp.hpp:86"),
    ("trowexpanddiv tcolexpanddiv", _FLOATS, f"{_WORDS} {_BYTES}", "PTO.cpp:11726 and 6114"),
    ("trowexpandexpdif tcolexpandexpdif", _FLOATS, _FLOATS, "PTO.cpp:12002 and 6133"),
    (family("tpart", "add mul max min"), _SIGNED, _PLAIN, "PTO.cpp:9994, a2a3/TPartAdd.hpp:68"),
    ("trowexpand tcolexpand tconcat ttrans", _PLAIN, _PLAIN, "PTO.cpp:11299, 6019, 5519 and 12667"),
    ("tscatter/index tscatter/mask tgatherb", _PLAIN, _PLAIN, "PTO.cpp:12163 and 7762"),
    ("tfillpad tfillpad_expand", _PLAIN, f"{_PLAIN} {_LOW_PRECISION}", "PTO.cpp:7402"),
    ("tgather/index", _WORDS, f"{_WORDS} {_BYTES} {_FP8}", "PTO.cpp:1879 and 7505"),
    ("tgather/mask", f"{_WORDS} bf16", f"{_PLAIN} {_FP8}", "PTO.cpp:1889 and 7505"),
    ("tgather/compare", f"{_FLOATS} i32", _WORDS, "PTO.cpp:7505, a2a3/TGather.hpp:303"),
    ("mgather/vec mgather/mat mscatter", _PLAIN, f"{_PLAIN} {_FP8}", "PTO.cpp:4169"),
    ("tsort32 tmrgsort/runs tmrgsort/lists", _FLOATS, _FLOATS, "PTO.cpp:12480 and 9659"),
    ("tci", "i16 ui16 i32 ui32", "i16 ui16 i32 ui32", "PTO.cpp:5829"),
    ("ttri", _WORDS, _PLAIN, "PTO.cpp:5859"),
    ("trandom", "", "i32 ui32", "PTO.cpp:6402"),
    ("tload tstore tmov", f"{_PLAIN} i64 ui64", f"{_PLAIN} i64 ui64 {_LOW_PRECISION}", "PTO.cpp:3312, 3690 and 7902"),
    ("textract", f"{_FLOATS} bf16 {_BYTES}", f"{_FLOATS} bf16 {_BYTES} {_LOW_PRECISION}", "PTO.cpp:6580"),
    ("tinsert", f"{_FLOATS} bf16 {_BYTES}", f"{_FLOATS} bf16 {_BYTES} i32 ui32 {_LOW_PRECISION}", "PTO.cpp:6828"),
]
# These may convert, and their row is about the result.
_BY_RESULT = ("textract", "tinsert")

CASTS = {
    "a2a3": {  # a2a3/TCvt.hpp:18. For any other pair it writes nothing.
        "f32": "f32 f16 bf16 i16 i32 i64",
        "f16": "f32 i8 ui8 i16 i32",
        "bf16": "f32 i32",
        "i8": "f16",
        "ui8": "f16",
        "i16": "f16 f32",
        "i32": "f16 f32 i16 i64",
        "i64": "f32 i32",
    },
    "a5": {  # The overloads of `castData` in a5/TCvt.hpp.
        "f32": f"f32 f16 bf16 i16 i32 i64 {_FP8}",
        "f16": "f32 i8 ui8 i16 i32",
        "bf16": "f32 f16 i32 !pto.f4E2M1x2",
        "i8": "f16 i16 i32",
        "ui8": "f16 ui16",
        "i16": "f16 f32 ui8 i32 ui32",
        "i32": "f32 ui8 i16 ui16 i64",
        "ui32": "ui8 i16 ui16",
        "i64": "f32 i32",
        "f8E4M3FN": "f32",
        "f8E5M2": "f32",
        "!pto.f4E2M1x2": "bf16",
    },
}

_CONVERTING = family("t", "load store mov extract insert fillpad fillpad_expand gather/mask gatherb").split()
_FORMS_OF_ONE_TYPE = [form for forms, *_ in TYPES for form in forms.split() if form not in _CONVERTING]
rule(
    " ".join([*_FORMS_OF_ONE_TYPE, family("t", "addc subc addsc subsc")]),
    "PTO.cpp:4478",
    "its tiles must have one element type",
    lambda use: all(tile.dtype == use.src.dtype for tile in use.tiles),
    kind=FaultKind.TYPE,
)


def _define(forms: str, arch: str, names: str, source: str) -> None:
    allowed = {dtype_named(name) for name in names.split()}
    position = -1 if forms in _BY_RESULT else 0
    requirement = f"it does not take this element type (only {names.replace(' ', ', ')})"
    if not names:
        requirement = "this architecture does not have it"
    rule(forms, source, requirement, lambda use: use.tiles[position].dtype in allowed, arch=arch)


for _forms, _on_a2a3, _on_a5, _source in TYPES:
    _define(_forms, "a2a3", _on_a2a3, _source)
    _define(_forms, "a5", _on_a5, _source)


def _is_one_instruction(use: Use) -> bool:
    return name_of(use.dst.dtype) in CASTS[use.arch].get(name_of(use.src.dtype), "").split()


rule("tcvt", "a2a3/TCvt.hpp:18, a5/TCvt.hpp", "it has no conversion between these types", _is_one_instruction)
rule(
    "texpands tci trems tfmods tsetval tgather/compare",
    "PTO.cpp:6532, 5829, 10882, 10927, 8957 and 7505",
    "its scalar must have the element type of the tile",
    lambda use: use.scalars[-1].dtype == use.src.dtype,
)
rule("tlrelu", "PTO.cpp:7827", "its slope must be an f32", lambda use: name_of(use.scalars[0].dtype) == "f32")
rule(
    family("t", "adds subs muls maxs mins addsc subsc fmods rems expands cmps sels setval ands ors xors shls shrs"),
    "ScalarType in PTOOps.td, checked by PTO.cpp",
    "its scalar may not be an index",
    lambda use: use.scalars[-1].type != "index",
    is_late=True,
)
