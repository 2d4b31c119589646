import pytest

from fuzzgen.targets.cann.running.device_code import digest_of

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
