"""`fuzzgen check` on scripts, and on files that only define a program."""

import json
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from fuzzgen.cli import main
from tests.run.scripts.programs import RUNNING_MAXIMUM, T, line_of, needs_pl, program, rows, script, two_outputs
from tests.targets.pl.assemblers import LOSES_A_FLAG, needs_assembler, real_but, stand_in

NO_MEANING = "z = pl.add(t, pl.load(x, [pl.tile.get_subblock_idx() * 0, 0], [8, 32]))"
PROFILED = """\
from pypto.runtime import RunConfig
torch.testing.assert_close(ir.compile(Layer)(x, config=RunConfig(enable_dep_gen=True)), 2 * x)"""
SMOKE_TEST = "assert y.isfinite().all() and y.abs().max() < 99 and y.std() < 9"
ONE_OF_TWO = "x = torch.randn(8, 32)\ny, double = ir.compile(Layer)(x)\nassert torch.equal(double, 2 * x)"
BREAKS_FUZZGEN = "import fuzzgen.run.scripts.comparing as module\nmodule.meaning_of = lambda launch: 1 / 0\n"
NARROW = "z = pl.mul(pl.cast(pl.cast(pl.exp(t), pl.BF16), pl.FP32), 3.0)"
HALF_WRITTEN = f"""\
import pypto.language as pl
import torch

@pl.jit
def entry(x: {T}, y: pl.Out[{T}]):
    with pl.at(level=pl.Level.CORE_GROUP):
        y[0:4, :] = pl.neg(x[0:4, :])
    return y

x, y = torch.randn(8, 32), torch.full((8, 32), torch.nan)
entry(x, y)
"""
FORGOT_OUT = HALF_WRITTEN.replace(f"pl.Out[{T}]", T).replace(
    "    with pl.at(level=pl.Level.CORE_GROUP):\n        y[0:4, :]",
    "    for b in pl.range(0, 8, 4):\n      with pl.at(level=pl.Level.CORE_GROUP):\n        y[b : b + 4, :]",
)
RACE = """\
import pypto.language as pl

@pl.jit
def entry(x: pl.Tensor[[8, 32], pl.FP32], y: pl.Out[pl.Tensor[[8, 32], pl.FP32]]):
    for block in pl.spmd(2):
        y[0:4, :] = pl.neg(x[block * 4 : block * 4 + 4, :])
    return y
"""
CACHE = """\
import pypto.language as pl
import torch

@pl.jit
def entry(x: pl.Tensor[[8, 32], pl.FP32], cache: pl.Tensor[[16, 32], pl.FP32], y: pl.Out[pl.Tensor[[16, 32], pl.FP32]]):
    with pl.at(level=pl.Level.CORE_GROUP):
        cache[0:8, :] = pl.abs(x[:, :])
    with pl.at(level=pl.Level.CORE_GROUP):
        y[:, :] = pl.neg(cache[:, :])
    return y

y = torch.zeros(16, 32)
entry(torch.ones(8, 32), torch.ones(16, 32), y)
assert (y == -1).all()
"""


@needs_pl
@pytest.mark.parametrize(
    ("text", "words", "status", "said"),
    [
        (script(), [], 0, "reference: the meaning of the source before any pass, and any checks"),
        (script(ending=PROFILED), [], 0, "Launches: 2."),
        (script(NO_MEANING), [], 0, "reference: the script's own checks"),
        (script(ending="print(y)"), [], 0, "reference: the meaning of the source"),
        (script(NO_MEANING, ending="print(y)"), [], 3, "no reference: it uses the index of a lane"),
        (script(NO_MEANING, ending="print(y)"), ["--trust-script"], 0, "reference: the script's own checks"),
        (script(NO_MEANING, ending=SMOKE_TEST), [], 3, "if the first half of y's new values"),
        (script(NO_MEANING, ending="assert torch.equal(y[:4], 2 * x[:4])"), [], 3, "the second half of y"),
        (two_outputs(NO_MEANING, ONE_OF_TWO.replace("equal(double", "equal(y")), [], 3, "half of double"),
        (script("z = pl.sub(t, t)", ending="print(y)"), [], 3, "zeros would pass for y"),
        (script("z = pl.sub(t, t)", ending="assert not y.any()"), [], 0, "they fail on wrong results"),
        (script(RUNNING_MAXIMUM, ending=SMOKE_TEST), [], 1, "The script itself does not notice"),
        (script(RUNNING_MAXIMUM, ending=SMOKE_TEST), ["--trust-script"], 1, "wrong values"),
        (two_outputs(RUNNING_MAXIMUM, ONE_OF_TWO), [], 1, "y [8, 32]: 256 of 256 elements are off"),
        (HALF_WRITTEN + "assert not y.isnan().any()", [], 1, "128 of the 256 elements of y get no value"),
        (HALF_WRITTEN + "assert not y[4:].any()", [], 1, "128 of the 256 elements of y get no value"),
        (HALF_WRITTEN + "assert torch.equal(y[:4], -x[:4])", [], 0, "128 of the 256 elements of y get no value"),
        (HALF_WRITTEN.replace("pl.Out[", "pl.InOut[") + "assert y[4:].isnan().all()", [], 0, "pass"),
        (FORGOT_OUT, [], 1, "y, which is an input and is not copied back"),
        (script(ending="assert (y == x).all()"), [], 1, "The results are what the source means"),
        (script(RUNNING_MAXIMUM), [], 1, "The script fails too"),
        (
            script(ending="ir.compile(Layer).build_call_config(); import pypto; pypto.runtime.benchmark(0)"),
            [],
            3,
            "timing",
        ),
        (
            script("for i in pl.range(2):\n    t = pl.load(x, [i, 0], [8, 32])\nz = pl.neg(t)"),
            [],
            1,
            "at fault: the source\n  At line 12, it reads [8, 32] at [1, 0]",
        ),
        (CACHE.replace("assert (y == -1).all()", ""), [], 1, "The compiler makes cache an output"),
        (program(), [], 0, "reference: the meaning of the source before any pass"),
        (program("z = pl.log(t)"), [], 0, "Inputs: floats from 0.5"),
        (program(NO_MEANING), ["--backend", "a5"], 3, "inconclusive: no reference"),
        (program(NO_MEANING, "def twice(x): return 2 * x"), ["--golden", "twice"], 0, "twice(), with a tolerance"),
        (program(f"{NO_MEANING}\nz = pl.mul(z, 1e-6)", "def f(x): return -2e-6 * x"), ["--golden", "f"], 1, "wrong"),
        (program("z = pl.mul(t, -1e-6)", "def f(x): return 1e-6 * x"), ["--golden", "f"], 1, "golden differ"),
        (program(NARROW, "def f(x): return x.exp() * 3"), ["--golden", "f"], 0, "pass"),
        (program(NARROW, "def f(x): return x.exp() * 3.2"), ["--golden", "f"], 1, "golden differ"),
        (program(rest="def f(x): return -x"), ["--golden", "f", "--atol", "99"], 3, "zeros would pass for y"),
        (program("z = pl.sub(t, t)", "def f(x): return 0 * x"), ["--golden", "f"], 3, "zeros would pass for y"),
        (program("z = pl.sub(t, t)"), [], 3, "zeros would pass for y"),
        (two_outputs("z = pl.neg(t)", "def f(x): return {'y': -x}"), ["--golden", "f"], 2, "no value for double"),
        (two_outputs("z = pl.neg(t)", "def f(x): return -x, 2 * x"), ["--golden", "f"], 0, "pass"),
        (rows(), ["--golden", "twice"], 0, "Sizes: N=8,17,7,24."),
        (rows("N // 8"), ["--golden", "twice"], 1, "Sizes: N=17. It passes at N=8."),
        (rows("N // 8"), [], 1, "32 elements of y get no value"),
        (rows(left="8"), [], 1, "at fault: the source"),
        (rows(left="8"), ["--dim", "N=16,40"], 0, "Sizes: N=16,40."),
        (rows(), ["--dim", "N=16000000"], 2, "the limit is 500,000,000"),
        (BREAKS_FUZZGEN + script(), [], 3, "error: ZeroDivisionError"),
        (BREAKS_FUZZGEN.replace("1 / 0", "bytes(1 << 60)") + script(), [], 0, "more memory than there is"),
        (rows(), ["--dim", "n=16"], 2, "Its dynamic dimensions are N."),
        (program(rest="def near(x): return {'y': 2.01 * x}"), ["--golden", "near"], 1, "source and the golden differ"),
        (program(rest="def near(x): return 2.01 * x"), ["--golden", "near", "--rtol", "0.01"], 0, "pass"),
        (program(rest="def f(x): return x * float('nan')"), ["--golden", "f"], 3, "is no number"),
        (program(rest="def f(x): return x[0]"), ["--golden", "f"], 2, "has the shape [32], not [8, 32]"),
        (program(rest="def f(): pass"), ["--golden", "f"], 2, "called with (x), it raised TypeError"),
        (program(rest="def golden(x): pass"), ["--golden", "goldn"], 2, "Did you mean 'golden'?"),
        (program(), ["--rtol", "1"], 2, "are for --golden"),
        (program() + RACE, [], 2, "several programs: Layer, entry"),
        (program() + RACE, ["--entry", "Layer"], 0, "pass"),
        (program(), ["--entry", "torch"], 2, "neither a @pl.program"),
        (RACE.replace("[[8, 32], pl.FP32]", ""), [], 2, "no inputs can be drawn"),
        (RACE.replace("block * 4 :", "block * 8 :").replace("4 + 4", "8 + 4"), [], 1, "at fault: the source"),
        ("import nowhere", [], 2, "model.py:1: ModuleNotFoundError"),
        ("import torch\ntorch.ones(1 << 30)", ["--memory", "2"], 3, "needs more than 2 GB"),
        (program(rest="I = {'x': 0.5}"), ["--inputs", "I"], 0, "Inputs: I, and else"),
        (program(rest="I = {'z': 0.5}"), ["--inputs", "I"], 2, "no parameter 'z'"),
        (program(rest="I = {'x': torch.ones(3)}"), ["--inputs", "I"], 2, "has the shape [3], not [8, 32]"),
        (program(rest="I = [1]"), ["--inputs", "I"], 2, "must give a dict"),
        (rows() + "import torch\ndef ones(N): return {'x': torch.ones(N, 32)}", ["--inputs", "ones"], 0, "N=8,17"),
        ("x = 1", [], 2, "it runs no program"),
        ("while True: pass", ["--timeout", "0.5"], 3, "the script"),
    ],
    ids=lambda value: "" if "\n" in str(value) else str(value),
)
def test_each_file_gets_its_verdict_and_its_reason(check, text, words, status, said):
    exit_code, output = check(text, *words)
    assert (exit_code, said in output) == (status, True), output


@needs_pl
def test_a_miscompile_is_traced_to_a_line_and_a_pass(check):
    text = program(RUNNING_MAXIMUM)
    status, output = check(text)
    assert status == 1
    assert f"model.py:{line_of(text, 'step = ')}\nfirst bad stage: M" in output


@needs_pl
@pytest.mark.parametrize(
    ("text", "part", "kind"), [(RACE, "y[0:4", "race"), (program("z = pl.add(t, u)"), "u)", "rejected")]
)
def test_a_fault_and_a_refusal_point_to_the_users_line(check, text, part, kind):
    status, output = check(text)
    assert status == 1
    assert kind in output.splitlines()[0]
    assert any(
        line.startswith("source line:") and line.endswith(f"py:{line_of(text, part)}") for line in output.split("\n")
    )


@needs_pl
def test_a_script_runs_in_its_folder_with_its_arguments_and_its_neighbours(check, tmp_path):
    (tmp_path / "helper.py").write_text("FACTOR = 2")
    ending = "import helper, sys\nassert sys.argv[1:] == ['-p', 'a5'] and open('helper.py')\n"
    status, output = check(script(ending=ending + "assert torch.equal(y, helper.FACTOR * x)"), "--", "-p", "a5")
    assert status == 0, output


@needs_pl
def test_a_script_in_a_package_may_use_relative_imports(tmp_path):
    (tmp_path / "layers" / "norms").mkdir(parents=True)
    (tmp_path / "layers" / "sizes.py").write_text("FACTOR = 2")
    path = tmp_path / "layers" / "norms" / "model.py"
    path.write_text(script(ending="from ..sizes import FACTOR\nassert torch.equal(y, FACTOR * x)"))
    result = CliRunner().invoke(main, ["check", str(path)])
    assert result.exit_code == 0, result.output


@needs_pl
def test_the_files_that_a_message_cites_are_kept(check, tmp_path_factory):
    keep = tmp_path_factory.mktemp("out") / "emitted"
    status, output = check(RACE, "--keep", str(keep), "--format", "json")
    report = json.loads(output)
    assert (status, report["verdict"], report["at_fault"]) == (1, "mismatch", "source")
    cited, folder = report["message"].partition(":")[0], report["message"].rpartition(" are in ")[2].rstrip(".")
    assert Path(folder).is_relative_to(keep) and "pto.tstore" in Path(folder, cited).read_text()


@needs_pl
@pytest.mark.parametrize(("body", "status"), [("z = pl.add(t, t)", 0), (NO_MEANING, 3), (RUNNING_MAXIMUM, 1)])
def test_a_script_runs_once_and_saves_only_true_results(tmp_path, body, status):
    ending = "import os\nos.mkdir('results')\ntorch.save((x, y), 'results/y.pt')"
    (tmp_path / "model.py").write_text(script(body, ending))
    result = CliRunner().invoke(main, ["check", str(tmp_path / "model.py")])
    assert result.exit_code == status and "fails" not in result.output, result.output
    x, y = torch.load(tmp_path / "results" / "y.pt")
    assert torch.equal(y, 2 * x) == (status != 1)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--golden", "f", "--atol", "nan"], "nan is not a number"),
        (["--golden", "f", "--rtol", "NaN"], "nan is not a number"),
        (["--golden", "f", "--rtol", "inf"], "not in the range"),
        (["--dim", "N"], "such as S=64,128"),
        (["--dim", "N=8,"], "such as S=64,128"),
        (["--dim", "N=0"], "a size must be 1 to"),
    ],
)
def test_an_option_that_would_check_nothing_is_refused(check, words, said):
    status, output = check(program(), *words)
    assert (status, said in output) == (2, True), output


@needs_pl
@pytest.mark.parametrize("text", [script(), program()], ids=["script", "definition"])
def test_the_timeline_of_a_launch_is_written_as_a_trace(check, tmp_path_factory, text):
    trace = tmp_path_factory.mktemp("out") / "trace.json"
    status, output = check(text, "--trace", str(trace))
    names = [event["name"] for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert (status, names) == (0, ["tload", "tadd", "tstore", "kernel"]) and "modelled cycles" in output


@needs_pl
def test_a_script_that_the_assembler_refuses_fails(check, tmp_path_factory, monkeypatch):
    stand_in(tmp_path_factory.mktemp("tools"), monkeypatch, "echo error: no room >&2; exit 1")
    assert check(script())[0] == 0
    status, output = check(script("z = pl.mul(t, t)", ending="print(y)"))
    assert status == 1 and "assembly failed: no room" in output and "first bad stage: assembler" in output


@needs_pl
@needs_assembler
@pytest.mark.parametrize(
    ("edit", "status", "said"),
    [
        ("", 0, "pass"),
        (LOSES_A_FLAG, 1, "no flag from MTE2 to V"),
        ("s/pto.tadd /pto.tsub /", 1, "other values from the assembler's IR"),
        ("s/pto.tadd /pto.tnew /", 0, "its flags are not checked"),
    ],
)
def test_a_script_runs_on_the_assemblers_ir_too(check, tmp_path_factory, monkeypatch, edit, status, said):
    real_but(tmp_path_factory.mktemp("tools"), monkeypatch, edit)
    result = check(script())
    assert result[0] == status and said in result[1]


@needs_pl
def test_an_inline_function_may_declare_another_shape(check):
    text = """\
import pypto.language as pl
import torch
from pypto import ir

@pl.program
class Program:
    @pl.function(type=pl.FunctionType.Inline)
    def negated(self, x: pl.Tensor[[16, 32], pl.FP32], y: pl.Tensor[[8, 32], pl.FP32]) -> pl.Tensor[[8, 32], pl.FP32]:
        with pl.at(level=pl.Level.CORE_GROUP):
            y = pl.assemble(y, pl.neg(pl.slice(x, [8, 32], [0, 0])), [0, 0])
        return y

    @pl.function(type=pl.FunctionType.Orchestration)
    def main(self, x: pl.Tensor[[16, 32], pl.FP32], y: pl.Out[pl.Tensor[[8, 32], pl.FP32]]):
        lower = pl.slice(x, [8, 32], [8, 0])
        y = self.negated(lower, y)
        return y

ir.compile(Program, platform="a2a3")(torch.randn(16, 32), torch.zeros(8, 32))
"""
    status, output = check(text)
    assert (status, "the meaning of the source" in output) == (0, True), output
