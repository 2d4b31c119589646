import pytest

from fuzzgen.targets.areas import Area, ChangedFile, Edit
from fuzzgen.targets.pl import source_map
from fuzzgen.targets.pl.target import PL

PASSES = ("MemoryReuse", "FlattenTileNdTo2D", "CtrlFlowTransform", "BrandNew")


def area(path, heading=None, text=""):
    return PL.area_of(ChangedFile(path, () if heading is None else (Edit(heading, text),)), PASSES, PL.rows_by_key)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("ctrl_flow_transform_pass.cpp", "CtrlFlowTransform"),
        ("flatten_tile_nd_to_2d/rewrite.cpp", "FlattenTileNdTo2D"),
        ("brand_new_pass.cpp", "BrandNew"),
        ("op_conversion_registry.cpp", "ConvertTensorToTileOps"),
    ],
)
def test_a_pass_is_found_by_its_file(file, name):
    assert area(f"src/ir/transforms/{file}").passes == (name,)


def test_a_changed_test_names_the_ops_and_features_that_it_mentions():
    found = area("tests/ut/test_x.py", "def test_rows():", "y: pl.Tensor[[4], pl.FP16] = pl.scatter_update(x)")
    assert found.ops == ("update_rows",) and "fp16" in found.hints


@pytest.mark.parametrize(
    ("file", "heading", "has", "lacks"),
    [
        ("src/ir/op/tile_ops/unary.cpp", "TypePtr DeduceTileCastType(", "widen", "abs"),
        ("src/ir/op/tile_ops/transform.cpp", 'REGISTER_OP("tile.concat")', "concat", "transpose"),
        ("src/ir/op/tile_ops/transform.cpp", None, "transpose", "add"),
        ("src/ir/op/tile_ops/broadcast.cpp", "TypePtr DeduceTileRowExpandType(", "row_add_by", "col_add_by"),
        ("src/ir/op/tile_ops/elementwise.cpp", 'REGISTER_OP("tile.adds")', "adds", "mul"),
        ("src/ir/op/tensor_ops/matmul.cpp", "TypePtr DeduceTensorMatMulType(", "matvec", "mul"),
        ("python/pypto/language/op/unified_ops.py", "def cast(", "widen", "add"),
    ],
)
def test_an_edit_names_its_ops(file, heading, has, lacks):
    found = area(file, heading)
    assert has in found.ops and lacks not in found.ops and not found.is_shared


def test_no_case_reaches_a_new_op_an_unused_pass_or_the_runtime():
    new_op = area("src/ir/op/tile_ops/unary.cpp", 'REGISTER_OP("tile.neg")', 'REGISTER_OP("tile.erf")\n  .set();\n')
    assert not new_op.ops and not new_op.is_shared
    assert area("src/ir/transforms/unused_pass.cpp") == area("python/pypto/runtime/runner.py") == Area()


def test_an_op_on_tensors_is_reached_only_at_the_level_of_tensors():
    found = area("src/ir/op/tensor_ops/unary.cpp")
    assert found.is_reached_by(["tensor_level"], ["exp"], {}) and not found.is_reached_by([], ["exp"], {})


def test_an_edit_of_a_shared_file_gives_hints():
    found = area("src/codegen/orchestration/orchestration_codegen.cpp", "", "rt_submit_dummy_task(")
    assert found.is_shared and "dummy_tasks" in found.hints


def test_the_tables_name_only_features_and_functions_that_exist():
    tables = (*source_map._HINTS.values(), *source_map._FEATURES_OF_A_FILE.values())
    assert {name for names in tables for name in names} <= PL.features
    assert all(area(f"src/ir/op/tile_ops/{stem}.cpp").ops for stem in source_map._FUNCTIONS_OF_A_FILE)
