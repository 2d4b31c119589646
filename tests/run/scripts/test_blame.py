"""Each mistake is laid to whoever made it, with the line and what to do."""

import textwrap
from pathlib import Path

import pytest

from tests.run.scripts.programs import RUNNING_MAXIMUM, line_of, needs_pl, program, script

pytestmark = needs_pl
T = "pl.Tensor[[16, 32], pl.FP32]"
KERNEL = "with pl.at(level=pl.Level.CORE_GROUP):"
EXAMPLE = (Path(__file__).parents[3] / "examples" / "pl_softmax.py").read_text()
SCATTER = f"""\
import pypto.language as pl
from fuzzgen.contracts import Permutation

@pl.jit
def entry(x: {T}, to: pl.Tensor[[16], pl.INT32], y: pl.Out[{T}]):
    for b in pl.spmd(16):
        row = pl.cast(pl.read(to, [b]), pl.INDEX)
        y[row : row + 1, :] = x[b : b + 1, :]
    return y

INPUTS = {{"to": Permutation()}}
"""
REMOVES_ITS_BUILD = "import os, shutil\nshutil.rmtree(os.environ['PYPTO_PROG_BUILD_DIR'])\nassert torch.equal(y, x)"
SECOND = f"""entry(x, y)
@pl.jit
def second(x: {T}, y: pl.Out[{T}]):
    {KERNEL}
        y[:, :] = pl.add(x[:, :], x[0:3, :])  # here
    return y
second(x, y)"""
STALE = EXAMPLE.replace("pl.exp(pl.row_expand_sub(rows, pl.row_max(rows)))", "pl.exp(pl.mul(rows, SCALE))").replace(
    "    softmax(x, y)", "    for SCALE in (2.0, 1.0):\n        softmax(x, y)"
)


def jit(body, golden="-x"):
    """The line with the mistake is marked."""
    return f"""\
import pypto.language as pl
import torch

@pl.jit
def entry(x: {T}, y: pl.Out[{T}]):
{textwrap.indent(body, "    ")}
    return y

x, y = torch.randn(16, 32), torch.zeros(16, 32)
entry(x, y)
assert torch.allclose(y, {golden}, atol=1e-5)
"""


MISTAKES = {
    "add `filled` to the second's deps=": jit(f"""\
t = pl.create_tensor([16, 32], dtype=pl.FP32)
with pl.manual_scope():
    {KERNEL[:-1]} as filled:
        t[:, :] = pl.neg(x[:, :])
    {KERNEL}  # here
        y[:, :] = t[:, :]"""),
    "block 1 writes them": jit("for b in pl.spmd(2):\n    y[0:8, :] = pl.neg(x[b * 8 : b * 8 + 8, :])  # here"),
    "one 64-byte cache line": jit("for b in pl.spmd(2):\n    pl.write(y, [0, b], pl.read(x, [0, b]))  # here"),
    "Nothing writes y[8:16, :]": jit(f"{KERNEL}\n    y[0:8, :] = pl.neg(x[0:8, :])  # here"),
    "reads elements of t that have no value yet": jit(f"""\
t = pl.create_tensor([16, 32], dtype=pl.FP32)
{KERNEL}
    t[0:8, :] = x[0:8, :]
{KERNEL}
    y[:, :] = pl.neg(t[:, :])  # here"""),
    "adds to elements of t that have no value yet": jit(f"""\
t = pl.create_tensor([16, 32], dtype=pl.FP32)
{KERNEL}
    t = pl.assemble(t, pl.neg(x[:, :]), [0, 0], atomic=pl.AtomicType.Add)  # here
{KERNEL}
    y[:, :] = t[:, :]"""),
    "`exp` makes NaN or infinity": jit(f"{KERNEL}\n    t = pl.exp(pl.mul(x[:, :], 99.0))  # here\n    y[:, :] = t"),
    "Nothing uses the result of line": jit(
        f"{KERNEL}\n    t = x[:, :]\n    u = pl.abs(t)  # here\n    y[:, :] = t", golden="x.abs()"
    ),
    "Nothing reads x[8:16, :]": jit(
        f"{KERNEL}\n    for i in pl.range(0, 16, 8):\n        t = x[0:8, :]  # here\n        y[i : i + 8, :] = t"
    ),
    "had the operands of `sub` the other way round": jit(
        f"{KERNEL}\n    t = pl.sub(pl.abs(x[:, :]), x[:, :])  # here\n    y[:, :] = t", golden="x - x.abs()"
    ),
    "had `row_sum` for `row_max`": EXAMPLE.replace("pl.row_sum(weights))", "pl.row_max(weights))  # here"),
    "a multiple of 32 bytes, with a valid shape": jit(f"{KERNEL}\n    y[:, 0:5] = pl.neg(x[:, 0:5])  # here"),
    "gets both float32 and float16": jit(
        f"{KERNEL}\n    t = pl.cast(x[:, :], pl.FP16)\n    y = pl.assemble(y, t, [0, 0])  # here"
    ),
    "refuses it as a user's error": jit(f"{KERNEL}\n    y[:, :] = pl.neg(x[:, :])").replace("entry(x, y)", SECOND),
    "The largest is [512, 512]": jit(
        f"{KERNEL}\n    t = pl.full([512, 512], dtype=pl.FP32, value=1.0)  # here\n    y[:, :] = t[0:16, 0:32]"
    ),
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_is_laid_to_the_source_with_its_line(check, said):
    status, output = check(MISTAKES[said])
    assert status == 1 and "at fault: the source" in output and said in output, output
    assert f"model.py:{line_of(MISTAKES[said], '# here')}\n" in output.partition("source line:")[2]


@pytest.mark.parametrize(
    ("text", "words", "status", "said"),
    [
        (EXAMPLE, [], 0, "pass"),
        (EXAMPLE.replace("dim=-1))", "dim=-1), rtol=0, atol=0)"), [], 1, "at fault: the golden\n  y is off by"),
        (script(ending="assert torch.equal(y, twice(x))"), [], 1, "at fault: the golden\n  The script's own code"),
        (script(ending=REMOVES_ITS_BUILD), [], 1, "the results are 2 times its values"),
        (SCATTER, [], 3, "at fault: the inputs\n  The drawn inputs may not suit the program. Give to with --inputs"),
        (SCATTER, ["--inputs", "INPUTS"], 0, "pass"),
        (program(RUNNING_MAXIMUM), [], 1, "at fault: the compiler"),
        (STALE, [], 1, "at fault: the compiler\n  @pl.jit ran its earlier build"),
    ],
    ids=["right", "strict", "broken golden", "no build", "drawn indices", "own indices", "miscompile", "stale"],
)
def test_each_party_gets_its_own_failures(check, text, words, status, said):
    exit_code, output = check(text, *words)
    assert (exit_code, said in output) == (status, True), output


def test_a_miscompile_gets_a_diff_that_passes_and_no_try_writes_a_file(check, tmp_path_factory):
    log = tmp_path_factory.mktemp("out") / "log"
    text = script(RUNNING_MAXIMUM, ending=f"open('{log}', 'a', buffering=1).write('ran\\n')")
    status, output = check(text, "--search", "60")
    (added,) = [line[1:] for line in output.splitlines() if line.startswith("+ ")]
    assert status == 1 and "second-name-of-carry" in output, output
    assert log.read_text() == "ran\n"
    name = added.split()[0]
    assert added.strip() == f"{name} = pl.mul({name}, 1)"


@pytest.mark.parametrize("context", ["nullcontext()", "passes.PassContext([])"])
def test_a_planner_replaces_the_files_own(check, tmp_path_factory, context):
    keep, ending = tmp_path_factory.mktemp("out"), f"with {context}:\n    ir.compile(Layer)(x)"
    text = "from contextlib import nullcontext\nfrom pypto import passes\n" + script(ending=ending)
    assert check(text, "--planner", "ptoas", "--keep", str(keep))[0] == 0
    assert {"addr = " in path.read_text() for path in keep.rglob("*.pto")} == {False}
