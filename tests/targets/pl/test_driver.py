import os
import subprocess
import sys
from functools import partial
from importlib import import_module

import ml_dtypes
import numpy as np
import pytest

from fuzzgen.errors import InputError
from fuzzgen.run.isolate import isolated
from fuzzgen.targets.driver import Failure, Verdict
from tests.targets.pl.programs import SUBTRACT, SWAP, arguments, module, subject


@pytest.fixture
def failure_of(forked):
    def call(step, case):
        with pytest.raises(Failure) as raised:
            forked(step, case)
        return raised.value

    return call


@pytest.fixture
def stage_of(driver, forked):
    return lambda case: getattr(forked(driver.locate, case), "stage", None)


@pytest.fixture
def add_pass(driver, monkeypatch):
    """Puts a faulty pass of our own into the real pipeline, by default just before memory planning."""
    from pypto.ir.pass_manager import PassManager
    from pypto.pypto_core import passes

    def add(name, transform, before=passes.init_mem_ref):
        original = PassManager._get_pass_factories

        def factories(*args, **kwargs):
            steps = list(original(*args, **kwargs))
            steps.insert(steps.index(before), lambda: passes.create_program_pass(transform, name))
            return steps

        monkeypatch.setattr(PassManager, "_get_pass_factories", staticmethod(factories))

    return add


@pytest.fixture
def edit_emitted(driver, monkeypatch):
    """Makes code generation faulty: replaces text in what it emits, under the given planners."""
    compile_module = sys.modules["pypto.ir.compile"]
    original = compile_module.generate

    def edit(old, new, planners=("PYPTO", "DSA_RP", "PTOAS")):
        def generate(*args, **kwargs):
            files = original(*args, **kwargs)
            if kwargs["memory_planner"].name not in planners:
                return files
            assert any(old in text for text in files.values())
            return {name: text.replace(old, new) for name, text in files.items()}

        monkeypatch.setattr(compile_module, "generate", generate)

    return edit


def respell(old, new):
    def transform(program):
        import pypto.language as pl
        from pypto import ir

        return pl.parse_program(ir.python_print(program).replace(old, new))

    return transform


def raising(error):
    def transform(_program):
        raise error

    return transform


def drop_first_load(program):
    from pypto import ir

    class Dropper(ir.IRMutator):
        def visit_seq_stmts(self, block):
            loads = [i for i, statement in enumerate(block.stmts) if "tile.load" in str(statement)]
            return ir.SeqStmts([s for i, s in enumerate(block.stmts) if i not in loads[:1]], block.span)

    return Dropper().visit_program(program)


def run_python(code, folder):
    environment = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder)}
    return subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True)


PREPARE = "from fuzzgen.targets.pl.running.driver import PlDriver; each = PlDriver(); each.prepare(); each.warm_up()"


def test_without_the_compiler_nothing_can_be_measured(tmp_path):
    result = run_python(f"import sys; sys.modules['pypto'] = None; {PREPARE}", tmp_path)
    assert b"NothingMeasured: the pl compiler is not installed" in result.stderr


def test_preparing_is_silent_and_leaves_no_file_but_its_cache_and_no_thread_or_back_end(driver, tmp_path):
    after = "import os, pypto; print(len(os.listdir('/proc/self/task')), pypto.backend.is_backend_configured())"
    result = run_python(f"{PREPARE}; {after}", tmp_path)
    left = [path for path in tmp_path.iterdir() if path.name != ".cache"]
    assert (result.stdout, result.stderr, left) == (b"1 False\n", b"", [])


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(("backend", "planner"), [("a2a3", "PYPTO"), ("a5", "DSA_RP")])
def test_a_right_program_gives_its_values_and_text(driver, forked, tmp_path, jit, backend, planner):
    case = subject(tmp_path, module(jit=jit, backend=backend, planner=planner))
    execution = forked(driver.execute, case)
    assert case.agrees(execution.tensors)
    assert list(execution.tensors) == ["a", "b", "out"]
    names = [line for line in execution.emitted.splitlines() if line.startswith("// file: ")]
    assert names == ["// file: kernels/aiv/kernel.pto", "// file: orchestration/main.cpp"]
    assert f'pto.target_arch = "{backend}"' in execution.emitted


@pytest.mark.parametrize("jit", [False, True])
def test_bfloat16_and_scalar_arguments_reach_the_kernel(driver, forked, tmp_path, jit):
    text = module("z = pl.mul(pl.cast(x, pl.FP32), k)\nz2 = pl.cast(z, pl.BF16)", jit=jit, dtype="BF16")
    text = text.replace("store(z,", "store(z2,").replace("b, out)", "b, k, out)")
    case = subject(
        tmp_path,
        text.replace("out: pl.Out", "k: pl.Scalar[pl.FP32], out: pl.Out"),
        arguments=lambda: dict.fromkeys("ab") | {"k": 2.0} | arguments(ml_dtypes.bfloat16),
    )
    tensors = forked(driver.execute, case).tensors
    assert list(tensors) == ["a", "b", "out"]
    assert np.array_equal(tensors["out"], tensors["a"] + tensors["a"])


def test_an_untimed_run_has_a_repeatable_cost_that_grows_with_the_work(driver, forked, tmp_path):
    bodies = [SUBTRACT, SUBTRACT, "z = pl.abs(pl.sub(x, y))"]
    runs = [forked(driver.execute, subject(tmp_path, module(body))).metrics for body in bodies]
    assert [(m.name, m.unit, m.deterministic) for m in runs[0]] == [
        ("emulator_cost", "cost units", True),
        ("peak_memory", "bytes", True),
        ("compile_time", "s", False),
    ]
    cost, memory, _ = runs[0]
    assert runs[0][cost] == runs[1][cost] < runs[2][cost]
    assert runs[0][memory] >= (2 * 16 * 16 * 4,)
    assert forked(driver.measure, subject(tmp_path, module())) == {}


def test_the_swap_miscompile_gives_wrong_values_and_is_located(driver, stage_of, forked, tmp_path):
    case = subject(tmp_path, module(SWAP))
    tensors = forked(driver.execute, case).tensors
    assert np.array_equal(tensors["out"], tensors["b"] - tensors["a"])
    assert stage_of(case) == "MemoryReuse"


def test_a_fault_is_a_mismatch_with_the_emitted_line(driver, failure_of, tmp_path):
    body = "t = pl.create_tile([16, 16], dtype=pl.FP32)\nz = pl.add(pl.sub(t, x), y)"
    failure = failure_of(driver.execute, subject(tmp_path, module(body)))
    assert failure.verdict is Verdict.MISMATCH
    assert failure.symptom == "unwritten value"
    assert failure.message.startswith("kernels/aiv/kernel.pto:")
    assert "pto.tsub" in failure.emitted.splitlines()[-1]


def test_what_the_emulator_lacks_is_inconclusive(driver, failure_of, edit_emitted, tmp_path):
    edit_emitted("pto.tsub", "pto.tnovel")
    failure = failure_of(driver.execute, subject(tmp_path, module()))
    assert failure.verdict is Verdict.INCONCLUSIVE and "pto.tnovel" in failure.symptom


@pytest.mark.parametrize(
    "text",
    [
        module("z = pl.cast(x, pl.FP32)"),
        module("z = pl.cast(x, pl.FP32)", jit=True),
        module("z = pl.no_such_op(x)"),
        module(dtype="NO_SUCH_DTYPE"),
    ],
    ids=["cast", "jit", "op", "dtype"],
)
def test_a_refusal_by_the_front_end_is_rejected(driver, stage_of, forked, failure_of, tmp_path, text):
    case = subject(tmp_path, text)
    failure = failure_of(driver.execute, case)
    assert (failure.verdict, failure.stage) == (Verdict.REJECTED, "parse")
    assert stage_of(case) == "parse"


@pytest.mark.parametrize(
    ("text", "error", "reason"),
    [
        (module() + "undefined_name", NameError, "undefined_name"),
        (module(planner="other"), InputError, "PLANNER is 'other'. Use 'PYPTO' or 'DSA_RP'"),
        (module() + "del Program", InputError, "neither a `Program` class nor"),
    ],
    ids=["name", "planner", "entry"],
)
def test_a_fault_of_the_module_is_not_blamed_on_the_compiler(driver, forked, tmp_path, text, error, reason):
    with pytest.raises(error, match=reason):
        forked(driver.execute, subject(tmp_path, text))


@pytest.mark.parametrize(
    ("error", "verdict"), [(ValueError("no"), Verdict.REJECTED), (AssertionError("no"), Verdict.CRASH)]
)
def test_a_pass_that_raises_is_the_stage(driver, failure_of, add_pass, tmp_path, error, verdict):
    add_pass("Faulty", raising(error))
    failure = failure_of(driver.execute, subject(tmp_path, module()))
    assert (failure.verdict, failure.stage) == (verdict, "Faulty")


def test_a_codegen_failure_is_a_crash_with_a_clean_message(driver, failure_of, tmp_path, capfd):
    body = "for i in pl.range(3, 0, -1):\n    x = pl.add(x, y)\nz = pl.sub(x, y)"
    failure = failure_of(driver.execute, subject(tmp_path, module(body)))
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, "kernel codegen")
    assert "step" in failure.symptom
    assert not any(noise in failure.message for noise in ("|", "Traceback", "Check failed", str(tmp_path)))
    assert capfd.readouterr() == ("", "")


def test_a_right_program_passes_inspection_and_has_no_bad_stage(driver, stage_of, forked, tmp_path):
    case = subject(tmp_path, module())
    assert forked(driver.full_checks, case) is None
    assert stage_of(case) is None


def test_a_pass_that_breaks_the_ir_is_blamed_before_a_later_one_trips(
    driver, stage_of, forked, failure_of, add_pass, tmp_path
):
    add_pass("Faulty", drop_first_load)
    case = subject(tmp_path, module())
    assert failure_of(driver.execute, case).stage != "Faulty"
    failure = failure_of(driver.full_checks, case)
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, "Faulty")
    assert failure.symptom.startswith("verifier UseAfterDef")
    assert stage_of(case) == "Faulty"


def test_a_round_trip_that_fails_only_in_the_middle_is_found(
    driver, stage_of, forked, failure_of, monkeypatch, tmp_path
):
    from pypto.ir import printer

    original = printer.python_print

    def misprint(program, **options):
        text = original(program, **options)
        passing_form = "__ssa_v" in text and "MemRef" not in text
        return text.replace("tile.sub(", "tile.add(") if passing_form else text

    monkeypatch.setattr(printer, "python_print", misprint)
    case = subject(tmp_path, module())
    failure = failure_of(driver.full_checks, case)
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, "ConvertToSSA")
    assert failure.symptom == "round trip: Operator name mismatch"
    assert failure_of(partial(driver.full_checks, suspect=failure.stage), case).stage == failure.stage
    assert forked(partial(driver.full_checks, suspect="AllocateMemoryAddr"), case) is None
    assert stage_of(case) == "ConvertToSSA"


def test_a_pass_that_changes_the_values_is_located(driver, stage_of, forked, add_pass, tmp_path):
    add_pass("Faulty", respell("tile.sub(", "tile.add("))
    assert stage_of(subject(tmp_path, module())) == "Faulty"


@pytest.fixture
def only_torch_codegen(driver, monkeypatch):
    monkeypatch.setattr("fuzzgen.targets.pl.locating.stages.interpret_snapshot", lambda *_: None)


def test_the_interpreter_covers_a_gap_in_torch_codegen(stage_of, add_pass, monkeypatch, tmp_path):
    add_pass("Faulty", respell("tile.sub(", "tile.add("))
    monkeypatch.setattr("fuzzgen.targets.pl.locating.stages.run_snapshot", lambda *_: None)
    assert stage_of(subject(tmp_path, module())) == "Faulty"


def test_a_pass_is_blamed_if_the_program_is_right_without_it(stage_of, add_pass, monkeypatch, tmp_path):
    add_pass("Faulty", respell("tile.sub(", "tile.add("))
    monkeypatch.setattr("fuzzgen.targets.pl.locating.stages._turning_point", lambda *_: (0, None))
    assert stage_of(subject(tmp_path, module())) == "Faulty"


def test_a_death_after_the_last_pass_is_in_codegen(driver, monkeypatch, tmp_path):
    monkeypatch.setattr(sys.modules["pypto.ir.compile"], "generate", lambda *_, **__: os.abort())
    with pytest.raises(Failure) as raised:
        isolated(lambda: driver.execute(subject(tmp_path, module())), 60)
    assert (raised.value.symptom, raised.value.stage) == ("died of SIGABRT", "codegen")


def test_snapshots_that_cannot_run_widen_the_answer(only_torch_codegen, stage_of, add_pass, monkeypatch, tmp_path):
    add_pass("First", respell("tile.sub(", "tile.mul("))
    add_pass("Second", respell("tile.mul(", "tile.add("))
    monkeypatch.delitem(import_module("pypto.debug.torch_codegen")._OP_MAP, "tile.mul")
    assert stage_of(subject(tmp_path, module())) == "First to Second"


def test_an_endless_snapshot_is_given_up(driver, forked, monkeypatch, tmp_path):
    from fuzzgen.targets.pl.locating.snapshots import run_snapshot

    monkeypatch.setattr(import_module("pypto.debug.torch_codegen"), "torch_codegen", lambda _: "while 1: pass")
    assert forked(run_snapshot, None, arguments()) is None


def test_no_stage_is_blamed_if_no_snapshot_was_ever_right(driver, stage_of, forked, tmp_path):
    assert stage_of(subject(tmp_path, module("z = pl.add(x, y)"))) is None


@pytest.mark.parametrize(
    ("edit", "stage"),
    [
        (("pto.tsub", "pto.tadd", ["PYPTO"]), "MemoryReuse"),
        (("pto.tsub", "pto.tadd"), "kernel codegen"),
        (("add_input(ext_b)", "add_input(undeclared)"), "orchestration codegen"),
    ],
)
def test_below_the_last_pass_the_evidence_picks_the_stage(
    driver, stage_of, forked, edit_emitted, tmp_path, edit, stage
):
    edit_emitted(*edit)
    assert stage_of(subject(tmp_path, module())) == stage


def test_a_gap_in_torch_codegen_blames_no_pass(
    only_torch_codegen, stage_of, add_pass, edit_emitted, monkeypatch, tmp_path
):
    add_pass("Innocent", respell("tile.maximum(", "tile.minimum("))
    operations = import_module("pypto.debug.torch_codegen")._OP_MAP
    monkeypatch.setitem(operations, "tile.minimum", operations["tile.mul"])
    edit_emitted("pto.tsub", "pto.tadd")
    assert stage_of(subject(tmp_path, module("z = pl.sub(pl.maximum(x, x), y)"))) == "Innocent to codegen"


def test_a_location_holds_the_ir_before_and_after_the_pass(driver, forked, add_pass, tmp_path):
    add_pass("Faulty", respell("tile.sub(", "tile.add("))
    location = forked(driver.locate, subject(tmp_path, module()))
    assert "tile.sub(" in location.ir_before and "tile.sub(" not in location.ir_after != ""


def test_a_module_may_set_options_from_the_table(driver, forked, tmp_path):
    from fuzzgen.targets.pl.writing.options import OPTIONS

    case = subject(tmp_path, f"{module()}OPTIONS = {OPTIONS}")
    assert case.agrees(forked(driver.execute, case).tensors)
    with pytest.raises(InputError, match="OPTIONS is"):
        forked(driver.execute, subject(tmp_path, f"{module()}OPTIONS = ('fast',)"))
