import pytest

from fuzzgen.targets.cann.running.device_code import digest_of, read_kernels

FIRST = b"int sym_7_dim_0 = 4; // /tmp/a/case.py:3\nint sym_9_dim_0 = 8;\nuse(sym_7_dim_0);\n"
SECOND = b"wait();\n"


@pytest.mark.parametrize(
    "kernels",
    [[SECOND, FIRST], [FIRST.replace(b"/tmp/a", b"/tmp/b"), SECOND], [FIRST.replace(b"sym_7", b"sym_12"), SECOND]],
    ids=["order of files", "paths", "numbers of symbols"],
)
def test_what_varies_between_two_compiles_leaves_the_digest_alone(kernels):
    assert digest_of(kernels) == digest_of([FIRST, SECOND])


@pytest.mark.parametrize(
    ("old", "new"), [(b"use(sym_7", b"use(sym_9"), (b"use(sym_7_dim_0", b"use(sym_7_dim_1"), (b"= 4", b"= 5")]
)
def test_other_code_has_another_digest(old, new):
    assert digest_of([FIRST.replace(old, new)]) != digest_of([FIRST])


def kernel(*declarations, used):
    return "".join([*(f"uint64_t {each}; // GET\n" for each in declarations), f"TLoad({used});\n"]).encode()


def test_declarations_that_swap_places_as_their_numbers_change_leave_the_digest_alone():
    one = kernel("sym_998_dim_0 = A", "sym_999_dim_0 = B", "sym_5_dim_0 = sym_999_dim_0", used="sym_5_dim_0")
    same = kernel("sym_1000_dim_0 = B", "sym_998_dim_0 = A", "sym_5_dim_0 = sym_1000_dim_0", used="sym_5_dim_0")
    other = kernel("sym_1000_dim_0 = B", "sym_998_dim_0 = A", "sym_5_dim_0 = sym_998_dim_0", used="sym_5_dim_0")
    assert digest_of([one]) == digest_of([same]) != digest_of([other])


def test_our_own_copy_of_the_control_flow_is_left_out_since_it_names_the_cache(tmp_path):
    folder = tmp_path / "output_1/kernel_aicpu"
    folder.mkdir(parents=True)
    (folder / "flow.cpp").write_bytes(SECOND)
    (folder / "flow.cpp.all.cpp").write_bytes(b'#include "/cache/prelude.h"\n' + SECOND)
    assert read_kernels(tmp_path) == [SECOND]
