"""What the rewrites need to know about cann source."""

from fuzzgen.targets.writing.source_forms import SourceForms

SOURCE_FORMS = SourceForms(
    function_mark=r"\bpypto\.|^def helper_",
    inline_decorators=None,
    accesses={"pypto.view": (0, 2), "pypto.assemble": (2, 1)},
    temporaries=("{name}_0", "{name}_1", "loop_idx_0", "TENSOR_0"),
    tile_type="pypto.Tensor",
    tensor_type="pypto.Tensor",
    keywords={
        "pypto.view": ("input", "shape", "offsets"),
        "pypto.reshape": ("input", "shape"),
        "pypto.cast": ("input", "dtype", "mode"),
        **dict.fromkeys(("pypto.add", "pypto.sub", "pypto.mul", "pypto.div"), ("input", "other")),
    },
    views=("pypto.view",),
    operators={"pypto.add": "+", "pypto.sub": "-", "pypto.mul": "*", "pypto.div": "/"},
    annotation="pypto.Tensor",
)
