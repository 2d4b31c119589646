"""The meaning of small programs against NumPy, its tolerances, and where it refuses."""

import textwrap

import numpy as np
import pytest

T = "pl.Tensor[[16, 16], pl.FP32]"
X = np.random.default_rng(0).uniform(-4, 4, (16, 16)).astype(np.float32)
KERNEL = "with pl.at(level=pl.Level.CORE_GROUP):"
SORTED = [
    "s = pl.sort32(pl.reshape(x[0:8, :], [1, 128]), pl.arange(0, [1, 128], dtype=pl.UINT32))",
    "s = pl.mrgsort(s, block_len=64)",
]
LARGEST_FIRST = -np.sort(-X[:8].ravel())
LANES = f"""\
{KERNEL}
    product = pl.matmul(x, x)
    for lane in pl.split_aiv(2, mode=pl.SplitMode.UP_DOWN):
        y = pl.assemble(y, pl.aiv_shard(product), [8 - 8 * lane, 0])"""
BARRIER = """\
t = pl.create_tensor([16, 16], dtype=pl.FP32)
for b in pl.spmd(2):
    t = pl.assemble(t, pl.slice(x, [8, 16], [8 * b, 0]), [8 * b, 0])
    pl.system.syncall(core_type="aiv_only")
    y = pl.assemble(y, pl.neg(pl.slice(t, [8, 16], [8 - 8 * b, 0])), [8 * b, 0])"""


@pytest.fixture
def meaning(driver):
    import pypto.language as pl

    from fuzzgen.run.scripts.reference import reference_from_meaning

    def of(body, x=X, **options):
        head = f"@pl.program\nclass P:\n    @pl.function\n    def main(self, x: {T}, y: pl.Out[{T}]):\n"
        program = pl.parse_program(head + textwrap.indent(body, " " * 8))
        return reference_from_meaning(program, "main", {"x": x, "y": np.full_like(x, 7)}, **options)

    return of


def stored(value, *lines):
    return "\n    ".join([KERNEL, *lines, f"y = pl.assemble(y, {value}, [0, 0])"])


def corner(values):
    whole = np.full_like(X, 7)
    whole[: values.shape[0], : values.shape[1]] = values
    return whole


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (stored("pl.row_expand_div(pl.exp(x), pl.row_sum(pl.exp(x)))"), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        (stored("pl.matmul(x, x, b_trans=True)"), X @ X.T),
        (stored("pl.cast(pl.cast(x, pl.INT32, mode='floor'), pl.FP32)"), np.floor(X)),
        (stored("pl.neg(pl.slice(x, [16, 16], [0, 0], valid_shape=[3, 5]))"), corner(-X[:3, :5])),
        (stored("pl.reshape(pl.slice(x, [4, 16], [0, 0], valid_shape=[2, 16]), [8, 8])"), corner(X[:2].reshape(4, 8))),
        (stored("pl.col_max(pl.slice(x, [16, 16], [0, 0], valid_shape=[3, 5]))"), corner(X[:3, :5].max(0)[None])),
        (
            stored(
                "pl.sub(r, s)",
                "for i, (p, q) in pl.range(3, init_values=(x, pl.neg(x))):",
                "    r, s = pl.yield_(q, p)",
            ),
            -2 * X,
        ),
        (
            stored(
                "t", "t = pl.abs(x)", "for i in pl.range(9):", "    if i == 2:", "        break", "    t = pl.add(t, t)"
            ),
            4 * np.abs(X),
        ),
        (
            "for b in pl.spmd(2):\n    y = pl.assemble(y, pl.slice(x, [8, 16], [8 - 8 * b, 0]), [8 * b, 0])",
            np.roll(X, 8, 0),
        ),
        (
            f"v = pl.slice(y, [1, 16], [0, 0])\n{KERNEL}\n    pl.write(v, [0, 0], pl.read(x, [2, 3]))",
            corner(X[2:3, 3:4]),
        ),
        (stored("pl.part_add(x, pl.slice(x, [16, 16], [0, 0], valid_shape=[3, 16]))"), np.vstack([2 * X[:3], X[3:]])),
        (stored("pl.reshape(pl.gather(s, mask_pattern=1), [8, 16])", *SORTED), corner(LARGEST_FIRST.reshape(8, 16))),
        (
            stored("pl.tensor.scatter(pl.neg(x[:, 0:8]), mask_pattern=2, dst=pl.abs(x))"),
            np.stack([np.abs(X[:, ::2]), -X[:, :8]], axis=-1).reshape(16, 16),
        ),
        (stored("pl.sub(pl.row_max(x), x)"), X.max(1, keepdims=True) - X),
        (LANES, np.roll(X @ X, 8, 0)),
        (BARRIER, -np.roll(X, 8, 0)),
    ],
    ids=[
        "softmax",
        "matmul",
        "rounding mode",
        "valid shape",
        "valid reshape",
        "valid reduction",
        "swap",
        "break",
        "spmd",
        "view",
        "partial",
        "sort",
        "scatter",
        "column first",
        "lanes",
        "barrier",
    ],
)
def test_a_correct_result_is_within_a_tight_tolerance_and_a_wrong_one_is_not(meaning, body, expected):
    reference, before = meaning(body), {"x": X, "y": X}
    assert reference.wrong_elements(before, {"x": X, "y": expected}) == {}
    assert reference.wrong_elements(before, {"x": X, "y": expected * 1.001}).keys() == {"y"}


def test_exact_arithmetic_gets_no_tolerance(meaning):
    assert not meaning(stored("pl.mul(pl.abs(x), 2.0)")).tolerances["y"].any()


def test_only_a_value_next_to_a_rounding_boundary_may_go_either_way(meaning):
    x = np.full_like(X, 3001)
    x[0, 0] = 3000
    tolerance = meaning(stored("pl.cast(pl.cast(pl.mul(x, 0.1), pl.INT32, mode='floor'), pl.FP32)"), x).tolerances["y"]
    assert tolerance[0, 0] >= 1
    assert tolerance.ravel()[1:].max() < 0.001


def test_an_undefined_element_is_not_compared_unless_strict_refuses_it(meaning):
    from fuzzgen.targets.pl.interpreter.values import NoMeaning

    body = stored("pl.set_validshape(pl.neg(pl.slice(x, [16, 16], [0, 0], valid_shape=[15, 16])), 16, 16)")
    assert np.isinf(meaning(body).tolerances["y"]).all(1).tolist() == [False] * 15 + [True]
    with pytest.raises(NoMeaning, match="undefined"):
        meaning(body, strict=True)


@pytest.mark.parametrize(
    ("body", "kind", "reason"),
    [
        (stored("pl.cast(pl.cast(x, pl.FP16, mode='odd'), pl.FP32)"), "NoMeaning", "rounds to odd"),
        (stored("pl.mrgsort(pl.reshape(x, [1, 256]), block_len=64)[:, 0:16]"), "InvalidProgram", "not sorted"),
        (stored("pl.log(x)"), "NoMeaning", "too much of y"),
        ("t = pl.create_tensor([16, 16], dtype=pl.FP32)\n" + stored("pl.neg(t)"), "NoMeaning", "too much of y"),
        (f"{KERNEL}\n    t = pl.neg(x)", "NoMeaning", "changes none"),
        (f"for i in pl.range(9, 10):\n  {KERNEL}\n    t = pl.slice(x, [8, 16], [i, 0])", "InvalidProgram", "at [9, 0]"),
    ],
)
def test_what_it_cannot_tell_is_refused(meaning, body, kind, reason):
    with pytest.raises(Exception, match=reason.replace("[", r"\[")) as raised:
        meaning(body)
    assert raised.type.__name__ == kind
