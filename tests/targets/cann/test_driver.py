"""The driver on hand-written modules, with the real wheel."""

import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.cann.running import build
from fuzzgen.targets.cann.running.cycles import MODELLED_CYCLES
from fuzzgen.targets.cann.running.driver import CannDriver
from fuzzgen.targets.driver import COMPILE_TIME, Failure, Subject, Verdict
from tests.paths import ROOT


def wheel_is_installed():
    try:
        return metadata.version("pypto") == "0.2.0" and build._calculator_source() is not None
    except metadata.PackageNotFoundError:
        return False


pytestmark = pytest.mark.skipif(not wheel_is_installed(), reason="needs the wheel: pip install 'fuzzgen[cann]'")

DTYPES = {"float32": "FP32", "float16": "FP16", "bfloat16": "BF16", "int32": "INT32"}
X = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)
POISON = np.full_like(X, np.nan)
DRIVER = CannDriver()


@dataclass
class Program:
    body: str
    arguments: dict
    expected: dict
    """The outputs. Every other tensor must stay as it was."""
    tile: str = "16, 16"
    options: str = ""

    def source(self):
        parameters = ", ".join(
            f"{name}: pypto.Tensor({list(value.shape)}, pypto.DT_{DTYPES[value.dtype.name]})"
            if isinstance(value, np.ndarray)
            else f"{name}: int"
            for name, value in self.arguments.items()
        )
        body = f"pypto.set_vec_tile_shapes({self.tile})\n{textwrap.dedent(self.body)}"
        return (
            "import os\nimport pypto\n"
            f"@pypto.frontend.jit(runtime_options={{'run_mode': pypto.RunMode.SIM}}, {self.options})\n"
            f"def main({parameters}):\n{textwrap.indent(body, '    ')}\n"
        )

    def wrong(self, tensors):
        """The names of the tensors that are not as expected."""
        wanted = {**self.arguments, **self.expected}
        return [
            name
            for name, got in tensors.items()
            if not np.allclose(got.astype(float), wanted[name].astype(float), atol=1e-5, equal_nan=True)
        ]

    def subject(self):
        path = Path("program.py").absolute()
        path.write_text(self.source())

        def load():
            spec = importlib.util.spec_from_file_location("program", path)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module

        return Subject(load, lambda: dict(self.arguments), lambda got: not self.wrong(got))


def take_step(step, program, folder):
    os.chdir(folder)
    try:
        return getattr(DRIVER, step)(program.subject())
    except Failure as failure:
        return vars(failure)


@pytest.fixture(scope="module")
def prepared():
    DRIVER.prepare()


@pytest.fixture
def run(prepared, tmp_path):
    """Takes one step in a forked child, as the runner does, and gives its result or its `Failure`."""

    def run(step, program, prefix=None):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            result = child.submit(take_step, step, program, tempfile.mkdtemp(prefix=prefix, dir=tmp_path)).result()
        return Failure(**result) if isinstance(result, dict) and "verdict" in result else result

    return run


@pytest.fixture
def failing_compiler(monkeypatch, tmp_path):
    script = tmp_path / "g++"
    script.write_text("#!/bin/sh\necho out of luck\nexit 1\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def unary(body, expected=X, **more):
    return Program(body, {"x": X, "o": POISON}, {"o": expected}, **more)


def test_every_tile_of_every_tensor_comes_back(run):
    program = unary("o[:] = x + x", 2 * X)
    execution = run("execute", program)
    assert list(execution.tensors) == ["x", "o"]
    assert np.array_equal(execution.tensors["x"], X)
    assert np.array_equal(execution.tensors["o"], 2 * X)
    assert execution.metrics[COMPILE_TIME][0] > 0
    assert run("locate", program) is None


def test_each_dtype_and_a_python_int_reach_the_program(run):
    inputs = {"a": X.astype(np.float16), "b": X.astype(ml_dtypes.bfloat16), "c": (100 * X).astype(np.int32)}
    outputs = {name * 2: value[3:19] + value[3:19] for name, value in inputs.items()}
    body = "\n".join(f"{name * 2}[:] = {name}[n : n + 16, :] + {name}[n : n + 16, :]" for name in inputs)
    blank = {name: np.zeros_like(value) for name, value in outputs.items()}
    program = Program(body, {**inputs, **blank, "n": 3}, outputs)
    assert program.wrong(run("execute", program).tensors) == []


def two_constants(second):
    body = f"a[:] = (x * 1e-7) * 1e7\nb[:] = (x * {second}) * 1e7"
    return Program(body, {"x": X, "a": POISON, "b": POISON}, {"a": X, "b": X * second * 1e7}, tile="32, 32")


def test_two_tiny_constants_taken_for_one_are_caught(run):
    right, miscompiled = two_constants(3e-6), two_constants(3e-7)
    assert right.wrong(run("execute", right).tensors) == []
    assert miscompiled.wrong(run("execute", miscompiled).tensors) in (["a"], ["b"])
    assert run("locate", miscompiled).stage == "InferParamIndex"


def partial_store(suffix):
    expected = np.concatenate([2 * X[:24], -X[24:]])
    return Program(f"t = x * 2.0\no[0:24, :] = t[0:24, :]{suffix}", {"x": X, "o": -X}, {"o": expected}, "16, 32")


def test_a_store_that_runs_past_its_slice_is_caught(run):
    right, miscompiled = partial_store(" * 1.0"), partial_store("")
    assert right.wrong(run("execute", right).tensors) == []
    assert np.array_equal(run("execute", miscompiled).tensors["o"], 2 * X)
    assert run("locate", miscompiled).stage == "RemoveRedundantOp"


def through_scratch(second):
    body = f"""
        first = pypto.tensor([32, 32], pypto.DT_FP32)
        a = pypto.tensor([32, 32], pypto.DT_FP32)
        b = pypto.tensor([32, 32], pypto.DT_FP32)
        for _ in pypto.loop(1):
            first[:] = x + x
        for _ in pypto.loop(1):
            a[:] = (first * 1e-7) * 1e7
            b[:] = (first * {second}) * 1e7
        for i in pypto.loop(4):
            o[i * 8 : i * 8 + 8, :] = a[i * 8 : i * 8 + 8, :] + b[i * 8 : i * 8 + 8, :]
    """
    return unary(body, 2 * X * (1 + second * 1e7), tile="32, 32")


def test_a_wrong_scratch_tensor_reaches_the_output(run):
    right, miscompiled = through_scratch(3e-6), through_scratch(3e-7)
    assert right.wrong(run("execute", right).tensors) == []
    assert miscompiled.wrong(run("execute", miscompiled).tensors) == ["o"]
    assert run("locate", miscompiled).stage == "InferParamIndex"


def test_steps_of_different_branches_run_in_program_order(run):
    body = """
        for i in pypto.loop(4):
            if flags[i] > 0:
                o[:] = o * 2.0
            else:
                o[:] = o + x
    """
    flags = np.array([1, 0, 1, 0, 0, 0, 0, 0], np.int32)
    program = Program(body, {"x": X, "flags": flags, "o": X}, {"o": 7 * X})
    assert program.wrong(run("execute", program).tensors) == []


def test_a_clobbered_input_shows(run):
    program = unary("for _ in pypto.loop(1):\n    o[:] = x + x\nfor _ in pypto.loop(1):\n    x[:] = o + o", 2 * X)
    assert program.wrong(run("execute", program).tensors) == ["x"]


def test_an_output_that_no_step_writes_stays_poisoned(run):
    program = unary("for _ in pypto.loop(0):\n    o[:] = x + x")
    assert np.isnan(run("execute", program).tensors["o"]).all()


def test_values_that_only_the_run_before_the_passes_gets_wrong_pass(run):
    column, block = X[:, :1].copy(), X[:, 8:16].copy()
    program = Program("o[:] = a + b", {"a": column, "b": block, "o": 0 * block}, {"o": column + block})
    assert program.wrong(run("execute", program).tensors) == []


def test_a_throw_before_the_passes_counts_only_if_the_values_end_up_wrong(run):
    body = """
        tail = pypto.view(x, [8, 16], [0, 0], valid_shape=[5, 16])
        pypto.assemble(pypto.cumsum(tail, 1), [0, 0], o)
    """
    ones = np.ones((5, 16), np.float16)
    right, wrong = (Program(body, {"x": ones, "o": 0 * ones}, {"o": o}) for o in (ones.cumsum(1), ones))
    assert right.wrong(run("execute", right).tensors) == []
    failure = run("execute", wrong)
    assert failure.verdict is Verdict.CRASH
    assert "before the passes" in failure.symptom
    assert run("locate", wrong).stage == "front end"


def test_a_program_that_is_wrong_as_written_is_reported_as_the_front_end(run):
    assert run("locate", unary("o[:] = x * x", 2 * X)).stage == "front end"


def test_a_refusal_is_rejected_with_the_line_and_a_symptom_free_of_particulars(run):
    one, other = (run("execute", unary(f"o[:] = x + x[0:{rows}, :]")) for rows in (8, 24))
    assert one.verdict is Verdict.REJECTED
    assert "x + x[0:8, :]" in one.message
    assert "shape not support" in one.symptom
    assert one.symptom == other.symptom


def test_no_pass_is_blamed_for_a_refusal(run):
    assert run("locate", unary("o[:] = x + x[0:8, :]")).stage == "front end"


def test_the_modules_own_options_are_kept(run):
    failure = run("execute", unary("o[:] = x + x", options="pass_options={'no_such_option': 1}"))
    assert failure.verdict is Verdict.REJECTED
    assert "no_such_option" in failure.message


def test_the_modules_own_options_cannot_turn_the_check_off(run):
    options = "host_options={'compile_stage': pypto.CompStage.TILE_GRAPH}, verify_options={'enable_pass_verify': False}"
    program = unary("o[:] = x + x", 2 * X, options=options)
    assert program.wrong(run("execute", program).tensors) == []


def oversized(rows):
    big = np.ones((rows, 512), np.float32)
    return Program("o[:] = x + x", {"x": big, "o": big}, {"o": 2 * big}, tile=f"{rows}, 512")


def test_a_failing_pass_is_a_crash_with_its_name_and_its_cause(run):
    one, other = run("execute", oversized(256)), run("execute", oversized(128))
    assert (one.verdict, one.stage) == (Verdict.CRASH, "OoOSchedule")
    assert one.symptom == other.symptom == "OoOSchedule: Alloc tensor size exceeds MEM_UB size"
    assert "196608" in one.message
    assert run("locate", oversized(128)).stage == "OoOSchedule"


def test_a_late_throw_is_a_crash_that_names_the_op_and_the_code(run, tmp_path):
    wide = np.ones((1, 64), np.float32)
    program = Program("o[:] = pypto.cumsum(x, -1)", {"x": wide, "o": wide}, {"o": wide.cumsum(-1)}, tile="32, 32")
    failure = run("execute", program)
    assert (failure.verdict, failure.symptom) == (
        Verdict.CRASH,
        "EXPAND throws after the passes: out of bounds for storage",
    )
    assert "TILE_EXPAND" in failure.emitted
    assert "./program.py" in failure.emitted and str(tmp_path) not in failure.emitted
    assert run("locate", program).stage == "PadLocalBuffer"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("o[:] = pypto.tril(x, 3)", np.tril(X, 3)),
        ("o[:] = pypto.sign(x)", np.sign(X)),
        ("o[:] = pypto.expand_exp_dif(x, x[:, 0:1])", np.exp(X - X[:, :1])),
    ],
)
def test_the_tap_runs_ops_that_the_interpreter_cannot_run_after_the_passes(run, body, expected):
    program = unary(body, expected)
    assert program.wrong(run("execute", program).tensors) == []


def test_topk_over_two_tiles_takes_no_padding(run):
    x = np.abs(X).reshape(16, 64)
    body = "pypto.set_vec_tile_shapes(16, 32); o[:] = pypto.topk(x, 3, -1, False)[0]"
    program = Program(body, {"x": x, "o": POISON[:16, :3].copy()}, {"o": np.sort(x)[:, :3]})
    assert program.wrong(run("execute", program).tensors) == []


def test_locate_outlives_a_compile_that_dies(run):
    assert run("locate", unary("os.kill(os.getpid(), 9)")) is None


def test_inspect_generates_device_code(run, tmp_path):
    assert run("full_checks", unary("o[:] = pypto.exp(x)")) is None
    assert any("TExp" in path.read_text() for path in tmp_path.glob("**/kernel_aicore/*.cpp"))
    assert run("full_checks", oversized(128)).verdict is Verdict.CRASH


def test_inspect_sees_a_failure_that_comes_after_the_passes(run, failing_compiler):
    program = unary("o[:] = x + x", 2 * X)
    assert program.wrong(run("execute", program).tensors) == []
    failure = run("full_checks", program)
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, "code generation")


def test_a_scratch_folder_may_have_a_space_in_its_path(run):
    assert run("measure", unary("o[:] = x + x"), prefix="two words")[MODELLED_CYCLES][0] > 0


def test_modelled_cycles_tell_one_op_from_nine_and_repeat(run):
    one, again, nine = (run("measure", unary(f"o[:] = {'pypto.exp(' * count}x{')' * count}")) for count in (1, 1, 9))
    assert next(iter(one)) == MODELLED_CYCLES
    assert one == again
    assert 0 < one[MODELLED_CYCLES][0] < nine[MODELLED_CYCLES][0]


def test_an_op_that_the_cost_model_lacks_is_inconclusive(run):
    failure = run("measure", unary("o[:] = pypto.tril(x)"))
    assert (failure.verdict, failure.symptom) == (
        Verdict.INCONCLUSIVE,
        "the cost model has no TRIUL (F92001)",
    )


def test_a_missing_compiler_is_named_with_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FUZZGEN_CACHE", str(tmp_path / "cache"))
    assert not build.status().built
    with pytest.raises(NothingMeasured, match=r"g\+\+ is not installed.*apt install") as raised:
        CannDriver().prepare()
    assert "cmake" not in str(raised.value)
    assert not (tmp_path / "cache").exists()


def test_a_failed_build_shows_its_log_and_caches_nothing(failing_compiler, monkeypatch, tmp_path):
    monkeypatch.setenv("FUZZGEN_CACHE", str(tmp_path / "cache"))
    with pytest.raises(NothingMeasured, match="out of luck"):
        build.ensure_built()
    assert {path.name for path in build.status().cache.iterdir()} <= {"lock"}


def test_nothing_is_left_in_the_home_working_or_temporary_folder(prepared, tmp_path):
    home, work, temporary, scratch = (tmp_path / name for name in ("home", "work", "temporary", "scratch"))
    for folder in (home, work, temporary, scratch):
        folder.mkdir()
    script = f"""
        import os
        from tests.targets.cann.test_driver import DRIVER, oversized, take_step, unary
        DRIVER.prepare()
        for step, program in [("execute", oversized(128)), ("measure", unary("o[:] = x + x"))]:
            if os.fork() == 0:
                print(*take_step(step, program, {str(scratch)!r}), flush=True)
                os._exit(0)
            os.wait()
    """
    environment = {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "FUZZGEN_CACHE": str(build.status().cache.parent),
    }
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=work,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "symptom" in done.stdout and "modelled_cycles" in done.stdout, done.stderr
    assert [path for folder in (home, work, temporary) for path in folder.iterdir()] == []
