"""What the rewrites need to know about pl source."""

from fuzzgen.targets.writing.source_forms import SourceForms

SOURCE_FORMS = SourceForms(
    function_mark=r"^pl\.(function|jit)",
    inline_decorators=("@pl.function(type=pl.FunctionType.Inline)", "@pl.jit.inline"),
    accesses={
        **dict.fromkeys(("pl.load", "pl.tile.load"), (0, 1)),
        **dict.fromkeys(("pl.store", "pl.tile.store"), (2, 1)),
        **dict.fromkeys(("pl.slice", "pl.tensor.slice", "pl.assemble", "pl.tensor.assemble"), (0, 2)),
    },
    temporaries=(
        *("{name}_0", "{name}_1", "{name}_iter", "{name}_tile", "{name}_view", "{name}_inline0", "ext_{name}"),
        *("arg0", "arg1", "c0_index", "cst", "t", "ret0", "params_t0", "orch_args", "task_0_outs", "mem_vec_0"),
    ),
    tile_type="pl.Tile[{shape}, pl.{dtype}, pl.Mem.Vec]",
    tensor_type="pl.Tensor[{shape}, pl.{dtype}]",
    keywords={
        "pl.load": ("tensor", "offsets", "shapes"),
        "pl.store": ("tile", "offsets", "output_tensor"),
        "pl.slice": ("input", "shape", "offset"),
        "pl.reshape": ("input", "shape"),
        "pl.cast": ("input", "target_type"),
        **dict.fromkeys(("pl.add", "pl.sub", "pl.mul", "pl.div"), ("lhs", "rhs")),
    },
    views=("pl.slice",),
    operators={},
    annotation="pl.Tile[{shape}, pl.{dtype}]",
)
