"""Both sides of the edge of each rule: words of its message, and an operation in which `[builds|is refused]`."""

SCALES = "16x2 !pto.f8E8M0 scaling"
RIGHT_SCALES = "2x16 !pto.f8E8M0 scaling NN"
MX = f"16x64 left, {SCALES}, 64x16 right, {RIGHT_SCALES} > 16x16 f32 acc"
PATTERN = "{maskPattern = #pto.mask_pattern<P0101>}"
VIEW = "!pto.tensor_view<?x?xf32>"
PREFETCH = "%e = pto.tprefetch_async($0, %context : #0, !pto.prefetch_async_context) -> !pto.async_event"
PIPE = (
    "pto.aiv_initialize_pipe {{slot_size = 1024, {}}} "
    "(gm_slot_buffer = %arg0 : !pto.ptr<f32>, c2v_consumer_buf = $1 : i32, v2c_consumer_buf = $1 : i32)"
)
SLICE_OF_A_RESHAPE = """raw 4x16; =0 index; %r = pto.treshape $0 : #0 -> T(8x8 v8x8)
%s = pto.subview %r[$1, $1] sizes [4, 8] : T(8x8 v8x8) -> T(4x8 v4x8)
"""
HALF = "T(128x192 v128x192)"
THREE_TILES = (
    "raw "
    + "".join(f"%{name} = pto.alloc_tile : {HALF}\n" for name in "abc")
    + "\n".join(
        f"pto.tneg ins({source} : {HALF}) outs({result} : {HALF})"
        for source, result in (("%a", "%b"), ("%a", "{0}"), ("%a", "%a"), ("%b", "{0}"))
    )
)
WITH_PIPE = f"raw P 8x8; =0 i32; {PIPE}"

ON_BOTH = [
    # Tiles and views
    ("may not be empty", "raw [1|0]x8; "),
    ("multiple of 32 bytes", "raw 3x[8|4]; "),
    ("multiple of 32 bytes", "raw [16|8]x3 f16 DN; "),
    ("multiple of 32 bytes", "raw %t = pto.tpop_from_aic {split = 0} -> T(8x[8|4])"),
    ("whole fractals", "raw [16|5]x16 f16 mat; "),
    ("whole fractals", "raw [1|2]x16 f16 mat; "),
    ("whole fractals", "raw 16x[32|16] i8 mat; "),
    ("whole fractals", "raw 5x16 f16 NZ [vec|mat]; "),
    ("must be aligned", "raw 8x8 @[32|16]; "),
    ("must be aligned", "raw 8x8 @[0|-32]; "),
    ("must be aligned", "raw 16x16 acc @[512|256]; "),
    ("must be given exactly", "raw =8 index; %t = pto.alloc_tile valid_row = $0 : T(8x8 v[?|8]x8)"),
    ("must keep the layout", "raw 4x8 [pad1|pad0] in 8x8 pad1; "),
    ("may not be negative", "raw 8x8; =[0|-1] index; %t = pto.subview $0[$1, $1] sizes [4, 8] : #0 -> T(4x8 v4x8)"),
    ("may not be negative", "raw 8x8; =[0|-1] index; pto.set_validshape $0, $1, $1 : #0"),
    ("must state the valid", "raw 8x8; =0 index; %t = pto.subview $0[$1, $1] sizes [4, 8] : #0 -> T(4x8 v[4|?]x8)"),
    ("a subview of fractals", "raw [16|8]x16 acc in 32x16 acc; "),
    ("keep the size", "raw 8x8; %t = pto.treshape $0 : #0 -> T([4x16 v4x16|4x8 v4x8])"),
    ("between a plain tile", "raw 16x8; %t = pto.treshape $0 : #0 -> T(16x8 v16x8 [ND|NZ])"),
    ("leave its valid shape open", "raw 8x8 [v?x?|v8x8]; =4 index; pto.set_validshape $0, $1, $1 : #0"),
    (
        "or come from a queue",
        "raw 8x8; =4 index; %t = pto.tpop_from_aic {split = 0} -> #0\npto.set_validshape [$0|%t], $1, $1 : #0",
    ),
    ("size must be positive", "raw P [1|0]x8; "),
    (
        "offset may not be negative",
        "raw P 8x8; =[0|-1] index; =1 index; %w = pto.make_tensor_view %arg0, shape = [$2, $2], strides = [$2, $2] : "
        f"{VIEW}\n%p = pto.partition_view %w, offsets = [$1, $1], sizes = [$2, $2] : {VIEW} -> #0",
    ),
    (
        "that its strides give",
        "raw P 8x8; =1 index; =8 index; %w = pto.make_tensor_view %arg0, shape = [$2, $2], strides = [$1, $2] "
        f"{{layout = #pto.layout<[dn|nd]>}} : {VIEW}",
    ),
    (
        "is taken for NZ",
        "raw P 8x8; =[15|16] index; =8 index; =1 index; %s = arith.muli $2, $2 : index\n%w = pto.make_tensor_view "
        "%arg0, shape = [$1, $2, $2], strides = [%s, $2, $3] {layout = #pto.layout<nd>} : !pto.tensor_view<?x?x?xf32>",
    ),
    (
        "is taken for NZ",
        "raw P 8x8; =1 index; =8 index; %w = pto.make_tensor_view %arg0, shape = [$2, $2], strides = [$2, $1] "
        f"{{layout = #pto.layout<[nd|nz]>}} : {VIEW}",
    ),
    ("needs a decimal point", "raw %t = arith.constant [0.0|0] : f32"),
    ("needs a decimal point", "raw %t = arith.constant [1.0e-05|1e-05] : f32"),
    ("larger than its memory", "raw %t = pto.alloc_tile : T(64x[256|272] right v64x16)"),
    ("may not be a reshape", SLICE_OF_A_RESHAPE + "[|pto.tneg ins(%s : T(4x8 v4x8)) outs(%s : T(4x8 v4x8))]"),
    ("live together", THREE_TILES.format("[%a|%c]")),
    (
        "both split and whole tiles",
        WITH_PIPE.format("dir_mask = 1") + "\npto.tfree_from_aic {split = 1}\npto.tfree_from_aic {split = [2|0]}",
    ),
    ("in Acc or Vec", "raw 16x16 [acc|mat]; pto.tpush_to_aiv($0 : #0) {split = 0}"),
    ("needs an odd split", "raw 16x16 acc v[16|15]x16; pto.tpush_to_aiv($0 : #0) {split = 1}"),
    (
        "one row of a constant length",
        "raw P [1|2]x32 i8; %context = pto.make_prefetch_async_context(%arg0 : !pto.ptr<i8>) -> "
        f"!pto.prefetch_async_context\n{PREFETCH}",
    ),
    # Vector instructions
    ("one element type", "tadd 8x8, 8x8 [f32|i32] > 8x8"),
    ("no conversion", "tcvt 8x32 [f16|f32] > 8x32 i8"),
    ("its scalar must have", "texpands =1 [f32|i32] > 8x8"),
    ("slope must be an f32", "tlrelu f16: 8x16, =0.5 [f32|f16] > 8x16"),
    ("must be in Vec", "tneg 16x8 [vec|mat] ND > 16x8"),
    ("must be row-major", "tadd 8x8, 8x8 [ND|DN] > 8x8"),
    ("valid shapes that its types state", "tadd 8x8 v4x8, 8x8 [v4x8|v5x8] > 8x8"),
    ("one physical shape", "tpartmax 8x8, [8|4]x8 > 8x8"),
    ("shift may not be negative", "tshls i32: 8x8, =[0|-1] > 8x8"),
    ("high precision needs", "trsqrt 8x8[, 1x8|] > 8x8 {precisionType = #pto<rsqrt_precision high_precision>}"),
    ("must have one shape", "tcvt [8|16]x16 > 8x16 f16"),
    ("valid shapes that its types state", "tcvt 8x16 v8x[16|8] > 8x16 f16 v8x16"),
    ("mask must be of 8-bit", "tcmp 8x32, 8x32 > 8x32 [ui8|ui16]"),
    ("it fills a row-major", "texpands =1 > 8x8 [ND|DN]"),
    ("must be one row", "tci i32: =0 > [1|2]x8"),
    ("source must be row-major", "ttrans 8x8 [ND|DN], 8x8 > 8x8"),
    ("valid rows that its types state", "tconcat 8x8 v[8|4]x8, 8x8 v8x8 > 8x16"),
    ("result must be row-major", "trowexpandmul 8x8, 8x1 DN > 8x8 [ND|DN]"),
    ("first source must be the full", "trowexpandadd [8x8, 8x1 DN|8x1 DN, 8x8] > 8x8"),
    ("physical and valid shape of the result", "tcolexpandmul 8x8 in 8x[8|16], 1x8 > 8x8"),
    ("valid columns that its types state", "tcolmax 8x16 v8x16 > 1x16 v1x[16|8]"),
    ("valid rows that its types state", "trowsum 8x8 v8x8, 8x8 > 8x1 DN v[8|4]x1"),
    ("from a plain tile", "trowexpand 8x1 DN > 8x8 [ND|DN]"),
    ("plain row-major tiles", "tcolmax 8x8 [ND|DN] > 1x8"),
    ("source must be a plain row-major", "trowmax 8x8 [ND|DN], 8x8 > 8x1 DN"),
    ("or a single column", "trowmax 8x8, 8x8 > 8x[1|2] DN"),
    ("of 32-bit integers", "trowargmax 8x8, 8x8 > 8x1 DN [i32|f32]"),
    ("and isBinary", "tcolsum 8x8, 8x8 > 1x8 [{isBinary = true}|]"),
    # Copies
    ("elements of one size", "tload P 8x16 [i32|f16] > 8x16"),
    ("one valid column", "trowexpandmin 8x8, 8x1 DN v8x[1|0] > 8x8"),
    ("with one pad value", "taddc 8x8, 8x8, 8x8 [pad0|pad1] > 8x8"),
    ("cannot load", "tload P 16x1 [dn|nd] > 16x1 DN"),
    ("cannot load", "tload P 16x16 [dn|nd] > 16x16 mat ZN"),
    ("only two dimensions", "tload P [1x32|2x16]x16 > 32x16 mat"),
    ("it stores from", "tstore 16x16 [acc|right] > P 16x16"),
    ("cannot store", "tstore 16x8 [ND|NZ] > P 16x8"),
    ("cannot store", "tstore 8x[1|2] DN > P 8x1"),
    ("as many elements", "tstore 8x8 v[8|4]x8 > P 8x8"),
    ("an accumulator may have", "tstore 16x[4080|4096] acc > P 16x16"),
    ("converts only f32", "tstore 16x16 acc [f32|i32] > P 16x16 f16"),
    ("an atomic add", "tstore [i32|ui32]: 8x8 > P 8x8 {atomicType = #pto<atomic_type atomic_add>}"),
    ("between these memories", "tmov 16x16 mat > 16x16 [left|mat]"),
    ("one physical shape", "tmov 16x16 mat > [16|32]x16 left"),
    ("a copy from Acc converts", "tinsert 16x16 acc [f32|i32], =0 index, =0 index > 16x16 mat f16"),
    ("one element type", "textract 8x16 [f16|bf16], =0 index, =0 index > 8x16 f16"),
    ("from NZ to NZ", "tmov 16x16 acc > 16x16 mat f16 [NZ|ZN]"),
    ("between Vec tiles", "textract 8x8 [ND|DN], =0 index, =0 index > 8x8"),
    ("that the cube reads", "tmov 16x16 mat [NZ|ND] > 16x16 right"),
    ("a bias must be one row", "tmov [1x16 mat ND > 1x16|1x8 mat ND > 1x8] bias"),
    ("whole destination must fit", "textract 8x8, =[4|5] index, =0 index > 4x8"),
    ("source must fit inside", "tinsert 4x8 v4x8, =[4|5] index, =0 index > 8x8"),
    ("elements of one size", "tfillpad 8x16 [f32|f16] > 8x16 pad1"),
    ("name a pad value", "tfillpad 8x8 > 8x8 pad[1|0]"),
    ("one physical shape", "tfillpad 8x8 > [8|16]x8 pad1"),
    ("may not be smaller", "tfillpad_expand 8x8 > [16|4]x8 pad1"),
    # The cube
    ("in Left by one in Right", "tmatmul 16x16 [left|mat], 16x16 right > 16x16 acc"),
    ("does not multiply", "tmatmul 16x16 left f16, 16x16 right [f16|bf16] > 16x16 acc"),
    ("does not multiply", "tmatmul [i8|ui8]: 16x32 left, 32x16 right > 16x16 acc i32"),
    ("M x K", "tmatmul 16x16 left, [16|32]x16 right > 16x16 acc"),
    ("that it adds to", "tmatmul.acc 16x16 [acc|mat], 16x16 left, 16x16 right > 16x16 acc"),
    ("its bias must be", "tmatmul.bias 16x16 left, 16x16 right, 1x16 bias [f32|f16] > 16x16 acc"),
    # Gathers and sorting
    ("row-major and in Vec", "tscatter 8x8, 8x8 i32 [ND|DN] > 8x8"),
    ("indices must be integers of 32 bits, or", "tgather 8x32, 8x32 [i32, 8x32 i32|i8, 8x32 i8] > 8x32"),
    ("may not leave columns out", "tgather 8x8, 8x8 i32, 8x8 i32 > 8x8 v8x[8|4]"),
    ("elements of one size", f"tgather 8x32 > 8x16 [ui32|f16] {PATTERN}"),
    ("fit its pattern", f"tgather 8x16 v8x16 > [8x8 v8x8|8x16 v8x16] {PATTERN}"),
    ("only with eq and gt", "tgather 8x8, =1, 8x32 ui8 > 8x8 i32, 1x8 i32 {cmpMode = #pto<cmp [gt|lt]>}"),
    ("indices must be integers of 32 bits", "mscatter 8x16, 8x16 [i32|i16] > P 128"),
    ("as wide as its data", "tscatter f16: 8x16, 8x16 [i16|i32] > 8x16"),
    ("offsets of 32 bits", "tgatherb 8x8, 8x16 [ui32|ui16] > 8x64"),
    ("its table must be", "mgather P 8x8 [f32|i32], 1x8 i32 > 8x8"),
    ("its data must be", "mgather P 8x8, 1x8 i32 > 8x8 [ND|DN]"),
    ("gathers into NZ", "mgather P 8x16, P 1x16 i32 > 16x16 mat [NZ|ZN] {coalesce = #pto<coalesce row>}"),
    ("a scratch tensor", "mgather P 256, P 16x16 i32[, P 256|] > 16x16 mat {coalesce = #pto<coalesce elem>}"),
    ("must be of ui32", "tsort32 1x32, 1x32 [ui32|i32] > 1x64"),
    ("must be one row", "tmrgsort [1|2]x256, =64 i32 > 1x256"),
    ("one physical shape", "tmrgsort 1x256, =64 i32 > 1x[256|512]"),
    ("be no smaller", "tmrgsort 1x64, 1x64, 1x[128|64] > 1x128, counts"),
]

ON_A2A3 = [
    ("above slot_num", WITH_PIPE.format("dir_mask = 1, slot_num = 2, local_slot_num = [2|3]")),
    ("an odd split needs", WITH_PIPE.format("dir_mask = [1|3]") + "\npto.tfree_from_aic {split = 3}"),
    ("from the cube is loaded", "raw %t = pto.tpop_from_aic {split = 0} -> T(16x16 [ND|NZ])"),
    ("scratch tile must have the element type", "ttrans 8x8, 8x8 [f32|i32] > 8x8"),
    ("must be of ui8", "tprelu 8x8, 8x8, 9x32 [ui8|i8] > 8x8"),
    ("at most 4095 rows", "tload P 8x8 > [4095|4096]x8"),
    ("parent's shape", "tmov 4x8 > 4x8 in 8x[8|16]"),
    ("a copy from Acc converts", "tmov 16x16 acc > 16x16 mat [f16|f32]"),
    ("whole squares", "textract i8: [64|48]x32 mat, =0 index, =0 index > 32x32 right"),
    ("type of its indices", "tgather 8x8, 8x8 i32, 8x8 [i32|f32] > 8x8"),
    ("i32 only with eq", "tgather i32: 8x8, =1, 8x32 ui8 > 8x8, 1x8 {cmpMode = #pto<cmp [eq|gt]>}"),
]

WHILE = """%w = scf.while (%a = $0) : (index) -> (index) {{
scf.condition($1) %a : index
}} do {{
^bb0(%b : index):
%c = arith.cmpi slt, %b, $0 : index
{}
pto.barrier <PIPE_V>
%n = arith.addi %b, $0 : index
scf.yield %n : index
}}"""
LIMITED = "%go = arith.cmpi slt, %a, {} : index\nscf.condition(%go)"
BRANCH = "scf.if %c {\npto.barrier <PIPE_V>\n}"
WITH_A_CONDITION = "raw =0 index; =1 i1; "


def _nested(body):
    return WITH_A_CONDITION + "scf.if $1 {\n" + WHILE.format(body) + "\n}"


LATE_ON_A5 = [
    ("may not be an index", "tadds i32: 8x8, =1 [i32|index] > 8x8"),
    ("with a nested while", WITH_A_CONDITION + "[|scf.if $1 {]\n" + WHILE.format(BRANCH) + "\n[|}]"),
    ("a kernel with a nested", _nested("") + "\n" + WHILE.format(f"[|{BRANCH}]").replace("%w", "%second")),
    ("no while may hold", _nested("scf.if %c {\n[|pto.barrier <PIPE_V>]\n}")),
    ("or a branch", _nested(BRANCH).replace("yield %n", "yield [%b|%n]")),
    ("while may hold a", _nested(BRANCH).replace("scf.condition($1)", LIMITED.format("[$0|%a]"))),
    ("hold a loop", _nested("scf.for %i = $0 to [$0|%b] step $0 {\npto.barrier <PIPE_V>\n}")),
    ("passes a scalar", "tgather 8x8, [8x8 i32, 8x8 i32 > 8x8|=1, 8x32 ui8 > 8x8 i32, 1x8 i32]"),
    ("must be 16 and 2", "tload !pto.f8E8M0: P 16x[2|4] mx_a_zz > 16x4 mat ZZ"),
    ("as many valid columns", "mgather P 8x8, 1x8 i32 > 8x8 {coalesce = #pto<coalesce [elem|row]>}"),
    ("as many valid columns", "mscatter 8x8 [v8x8|v?x?], 8x8 i32 > P 8x8"),
]

ON_A5 = [
    ("split by columns", "raw 16x[32|48] acc; pto.tpush_to_aiv($0 : #0) {split = 2}"),
    ("rows of both lanes", "raw 16x32 i8 NZ; pto.tpush_to_aic($0 : #0) {split = [1|0]}"),
    ("takes no local_slot_num", WITH_PIPE.format("dir_mask = 1, slot_num = 2[|, local_slot_num = 2]")),
    ("an odd split needs", WITH_PIPE.format("dir_mask = 1") + "\npto.tfree_from_aic {split = [1|3]}"),
    ("M x K", "tgemv [16|1]x16 left, 16x16 right > 16x16 acc"),
    ("must be row-major", "tconcat 8x8 [ND|DN], 8x8 > 8x16"),
    ("and its mask must have one physical shape", "tcmp [8x32, 8x32|8x64, 8x64] > 8x32 ui8"),
    ("NZ, ZN and NZ", "tmatmul 16x16 left, 16x16 right [ZN|NZ] > 16x16 acc"),
    ("does not multiply", f"tmatmul.mx [f8E4M3FN|f16]: {MX}"),
    (
        "K must be a multiple",
        f"tmatmul.mx f8E5M2: 16x[64|32] left, {SCALES}, [64|32]x16 right, {RIGHT_SCALES} > 16x16 f32 acc",
    ),
    ("one scale for each", f"tmatmul.mx f8E5M2: {MX.replace('16x2', '16x[2|4]')}"),
]

# These build on a5 as they are, and a2a3 refuses them.
ONLY_A5 = [
    ("does not have it", f"tmatmul.mx f8E5M2: {MX}"),
    ("does not have it", "trandom i32: =1, =2, =3, =4, =5, =6 > 8x8"),
    ("no conversion", "tcvt 8x16 bf16 > 8x16 f16"),
    ("cannot load", "tload P 16x16 dn > 16x16 mat"),
    ("between these memories", "tmov 16x16 NZ > 16x16 mat"),
    ("one physical shape", "tmov 4x8 > 4x8 in 8x16"),
    ("indices must be integers", "tgather f16: 8x16, 8x16 i16, 8x16 i16 > 8x16"),
]

# An operation, a type that a2a3 takes and one that it refuses, and the same for a5.
TYPE_EDGES = [
    ("tadd: 8x32, 8x32 > 8x32", "i16 ui16", "bf16 i64"),
    ("tmax: 8x32, 8x32 > 8x32", "i32 i8", "i8 bf16"),
    ("tmul: 8x32, 8x32 > 8x32", "f16 bf16", "ui16 i8"),
    ("tdiv: 8x32, 8x32 > 8x32", "f16 i32", "i32 i8"),
    ("tsubs: 8x32, =1 > 8x32", "i16 bf16", "bf16 i64"),
    ("tmuls: 8x32, =1 > 8x32", "i32 bf16", "bf16 i8"),
    ("tneg: 8x32 > 8x32", "i32 bf16", "bf16 i8"),
    ("tdivs: 8x32, =1 > 8x32", "i32 ui32", "ui32 i8"),
    ("tabs: 8x32 > 8x32", "f16 i32", "f32 i32"),
    ("texp: 8x32 > 8x32", "f16 i32", "f32 bf16"),
    ("tlrelu: 8x32, =0.5 f32 > 8x32", "f16 i32", "f16 bf16"),
    ("trelu: 8x32 > 8x32", "i32 i16", "i32 bf16"),
    ("trem: 8x32, 8x32, 8x32 > 8x32", "i32 f16", "f16 bf16"),
    ("tfmod: 8x32, 8x32 > 8x32", "f32 i32", "i16 i8"),
    ("tand: 8x32, 8x32 > 8x32", "ui8 f32", "i32 i64"),
    ("tands: 8x32, =1 > 8x32", "i16 i32", "i32 f32"),
    ("tshrs: 8x32, =1 > 8x32", "ui16 i8", "i8 f16"),
    ("tnot: 8x32 > 8x32", "ui16 i32", "i32 f32"),
    ("tcmp: 8x32, 8x32 > 8x32 ui8", "i32 i16", "bf16 i64"),
    ("tcmps: 8x32, =1 > 8x32 ui8", "i16 i8", "i8 bf16"),
    ("texpands: =1 > 8x32", "bf16 i8", "i8 i64"),
    ("tsels: 8x32 ui8, 8x32, 1x32, =1 > 8x32", "ui32 i8", "i8 bf16"),
    ("trowsum: 32x32, 32x32 > 32x1 DN", "i16 bf16", "i32 i8"),
    ("tcolmax: 8x32 > 1x32", "i16 bf16", "bf16 i64"),
    ("tcolprod: 8x32 > 1x32", "i32 bf16", "bf16 i8"),
    ("tcolargmax: 8x32, 8x32 > 1x32 i32", "ui32 i32", "i32 i64"),
    ("trowexpandmul: 32x32, 32x1 DN > 32x32", "i16 i8", "i8 bf16"),
    ("tcolexpandadd: 8x32, 1x32 > 8x32", "i32 ui32", "ui8 bf16"),
    ("tcolexpanddiv: 8x32, 1x32 > 8x32", "f16 i32", "i32 bf16"),
    ("tcolexpandexpdif: 8x32, 1x32 > 8x32", "f16 i32", "f32 i32"),
    ("tpartadd: 8x32, 8x32 > 8x32", "i16 bf16", "bf16 i64"),
    ("tconcat: 8x32, 8x32 > 8x64", "i8 i64", "bf16 f8E5M2"),
    ("tgatherb: 8x32, 8x8 ui32 > 8x32", "ui8 i64", "bf16 f8E5M2"),
    ("tfillpad: 8x32 > 8x32 pad1", "i8 f8E5M2", "f8E5M2 i64"),
    ("tgather: 8x32, 8x32 i32, 8x32 i32 > 8x32", "i16 bf16", "i8 bf16"),
    (f"tgather: 8x64 > 8x32 {PATTERN}", "bf16 i8", "i8 i64"),
    ("tgather: 8x32, =1, 8x32 ui8 > 8x32 i32, 1x8 i32", "i32 i16", "i16 i8"),
    ("mscatter: 8x32, 8x32 i32 > P 256", "i8 f8E5M2", "f8E5M2 i64"),
    ("tsort32: 1x32, 1x32 ui32 > 1x128", "f16 i32", "f32 bf16"),
    ("tci: =1 > 1x32", "ui16 f32", "i32 i8"),
    ("ttri: =1 i32 > 8x32", "ui32 bf16", "bf16 i64"),
    ("trandom: =1 i32, =2 i32, =3 i32, =4 i32, =5 i32, =6 i32 > 8x32", "", "ui32 f32"),
    ("tload: P 8x32 > 8x32", "i64 f8E5M2", "f8E5M2 f64"),
    ("textract: 8x32, =0 index, =0 index > 4x32", "i8 i32", "f8E5M2 i16"),
    ("tinsert: 4x32, =0 index, =0 index > 8x32", "bf16 i32", "i32 i16"),
]
