import pytest

from fuzzgen.doctor.adapting.names import name_guesses, new_orders
from tests.dialects import dialect


def best(compiler):
    return {str(word): found[0] for word, found in name_guesses(compiler).items()}


@pytest.mark.parametrize(
    ("target", "moved"),
    [
        ("pl", {"pl.concat": "pl.join"}),
        ("pl", {"pl.row_max": "pl.reduce_row_max", "pl.row_min": "pl.reduce_row_min"}),
        ("pl", {"pl.PadValue": "pl.Fill", "pl.Level.CORE_GROUP": "pl.Level.CLUSTER_OF_CORES"}),
        ("pl", {"pl.system": "pl.sys", "pl.BF16": "pl.BFLOAT16"}),
        ("pl", {"backend.reset_for_testing": "backend.reset"}),
        ("cann", {"pypto.amax": "pypto.reduce_max", "pypto.CastMode.CAST_RINT": "pypto.CastMode.NEAREST"}),
    ],
)
def test_a_new_name_is_found_from_signatures(target, moved):
    assert best(dialect(target, moved=moved)) == moved


def test_a_second_name_of_the_same_object_takes_over():
    assert best(dialect(moved={"pl.Mem": None})) == {"pl.Mem": "pl.MemorySpace"}


def test_a_keyword_is_found_in_a_function_that_has_a_new_name_too():
    entry = {"pl.fetch": "(tensor, offsets, shapes, extent=, target_memory=, clamp=, hint=)"}
    compiler = dialect(moved={"pl.load": "pl.fetch", "pl.tile.load": "pl.tile.fetch"}, entries=entry)
    assert best(compiler) == {"pl.load": "pl.fetch", "pl.load(valid_shape=)": "extent"}


def test_nothing_is_guessed_for_a_name_that_is_simply_gone():
    assert best(dialect(moved={"pl.cluster": None})) == {}


def test_parameters_that_have_moved_get_their_new_order():
    assert new_orders(dialect(entries={"pl.reshape": "(shape, input)"})) == {"pl.reshape": ["shape", "input"]}
    assert new_orders(dialect(entries={"pl.reshape": "(tile, shape, hint=)"})) == {}
