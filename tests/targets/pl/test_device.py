"""The path to a platform, with the real compiler, and mocks for the assembler and the runtime's core."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fuzzgen.errors import NothingMeasured
from fuzzgen.targets.driver import Failure, Metric, Verdict
from fuzzgen.targets.pl.running.assembler import SWITCH
from fuzzgen.targets.pl.running.simulator_differences import wrong_instructions
from tests.run.projects import Project
from tests.targets.pl.programs import arguments, module, subject

RUNTIME = "pypto.runtime.device_runner"


@pytest.fixture
def assembler(driver, tmp_path, monkeypatch):
    """Refuses `pto.tmul`, and makes an empty kernel of anything else."""
    script = tmp_path / "ptoas"
    script.write_text(
        "#!/bin/sh\n"
        'if grep -q pto.tmul "$1"; then echo "$1:3:1: error: cannot assemble" >&2; exit 1; fi\n'
        'echo "// empty" > "$3"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PTOAS_ROOT", str(tmp_path))


@pytest.fixture
def runtime(assembler, monkeypatch):
    """Device 3 subtracts, or faults on `pto.tdiv`. There is no other device."""

    def compile_and_assemble(folder, _platform):
        assert (folder / "kernel_config.py").exists()
        return "".join(file.read_text() for file in folder.glob("ptoas/*.pto")), "runtime", {}

    def execute_on_device(code, tensors, _platform, _runtime, device, **_options):
        if device != 3 or "pto.tdiv" in code:
            raise RuntimeError("the core faulted with code 507" if device == 3 else "no such device")
        tensors[-1].copy_(tensors[0] - tensors[1])

    core = SimpleNamespace(compile_and_assemble=compile_and_assemble, execute_on_device=execute_on_device)
    monkeypatch.setitem(sys.modules, RUNTIME, core)


@pytest.mark.parametrize("step", ["execute", "measure"])
def test_without_the_assembler_nothing_is_measured(driver, forked, tmp_path, monkeypatch, step):
    monkeypatch.setenv("PTOAS_ROOT", str(tmp_path))
    with pytest.raises(NothingMeasured, match="needs the assembler ptoas"):
        forked(getattr(driver, step), subject(tmp_path, module(), platform="a2a3"))


def test_a_campaign_without_the_assembler_says_so_once(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("PTOAS_ROOT", str(tmp_path))
    done = Project(tmp_path).run("fuzzgen fuzz --platform a2a3sim --count 5")
    assert (done.returncode, done.stdout.count("needs the assembler ptoas")) == (3, 1)
    assert "Report:" not in done.stdout


def test_without_the_runtime_nothing_is_measured(driver, forked, assembler, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, RUNTIME, None)
    with pytest.raises(NothingMeasured, match="needs PyPTO's runtime"):
        forked(driver.execute, subject(tmp_path, module(), platform="a2a3sim"))


def test_without_the_device_nothing_is_measured(driver, forked, runtime, tmp_path):
    with pytest.raises(NothingMeasured, match=r"device 0, cannot run even a smallest.*no such device"):
        forked(driver.execute, subject(tmp_path, module(), platform="a2a3"))


@pytest.mark.parametrize("jit", [False, True])
def test_the_runtime_writes_the_outputs(driver, forked, runtime, tmp_path, jit):
    case = subject(tmp_path, module(jit=jit, backend="a5"), platform="a5sim", device=3)
    execution = forked(driver.execute, case)
    assert case.agrees(execution.tensors)
    assert "pto.tsub" in execution.emitted
    assert execution.metrics == {}


@pytest.mark.parametrize(
    ("text", "verdict", "stage", "symptom"),
    [
        (module("z = pl.mul(x, y)"), Verdict.CRASH, "assembler", "assembly failed: cannot assemble"),
        (module("z = pl.div(x, y)"), Verdict.CRASH, "runtime", "run failed: the core faulted with code"),
        (module(backend="a5"), Verdict.INCONCLUSIVE, None, "made for another back end"),
    ],
    ids=["assembler", "runtime", "back end"],
)
def test_on_a_working_platform_a_failure_is_the_cases(driver, forked, runtime, tmp_path, text, verdict, stage, symptom):
    with pytest.raises(Failure) as raised:
        forked(driver.execute, subject(tmp_path, text, platform="a2a3", device=3))
    assert (raised.value.verdict, raised.value.stage, raised.value.symptom) == (verdict, stage, symptom)


def test_poison_reaches_the_device_and_a_changed_input_comes_back(driver, forked, assembler, tmp_path, monkeypatch):
    monkeypatch.setenv(SWITCH, "1")

    def execute(case):
        from fuzzgen.targets.pl.capturing.device import MockDevice
        from fuzzgen.targets.pl.capturing.install import install

        def on_launch(launch):
            assert not launch.staged.not_copied_in
            launch.staged.arguments["a"].fill_(float(launch.before["out"].min()))

        install(MockDevice(on_launch))
        return driver.execute(case).tensors

    poisoned = {**arguments(), "out": np.full((16, 16), 777, np.float32)}
    tensors = forked(execute, subject(tmp_path, module(), arguments=lambda: poisoned, platform="a2a3"))
    assert (tensors["a"] == 777).all()


PLAIN_ENTRY = (
    module()
    .replace("(type=pl.FunctionType.InCore)", "(type=pl.FunctionType.Inline)")
    .replace("(type=pl.FunctionType.Orchestration)", "")
    .replace("out = self.kernel", "with pl.at(level=pl.Level.CORE_GROUP):\n            out = self.kernel")
)
NARROWED = 'h = pl.cast(pl.add(x, y), pl.FP16, mode="{}")\nz = pl.cast(h, pl.FP32)'


@pytest.mark.parametrize(
    ("body", "platform", "golden", "excused"),
    [
        (NARROWED.format("floor"), "a2a3sim", np.add, True),
        (NARROWED.format("floor"), "a2a3", np.add, False),
        (NARROWED.format("rint"), "a2a3sim", np.add, False),
        (
            "m = pl.tile.cmp(x, y, cmp_type=4)\nz = pl.tile.sel(m, x, y, pl.create_tile([1, 32], dtype=pl.UINT8))",
            "a2a3sim",
            np.maximum,
            True,
        ),
    ],
    ids=["cast", "on a device", "to nearest", "tsel"],
)
def test_only_the_simulators_own_faults_are_inconclusive(
    driver, forked, runtime, tmp_path, body, platform, golden, excused
):
    case = subject(tmp_path, module(body), golden=lambda a, b, **_: golden(a, b), platform=platform, device=3)
    if excused:
        with pytest.raises(Failure, match="says nothing of a device") as raised:
            forked(driver.execute, case)
        assert raised.value.verdict is Verdict.INCONCLUSIVE
    else:
        assert not case.agrees(forked(driver.execute, case).tensors)


@pytest.mark.parametrize(
    ("emitted", "words"),
    [
        ("pto.tpush_to_aiv(%a : T) {split = 3}", ["gives"]),
        ("pto.tpush_to_aiv(%a : T) {split = 1}", []),
        ("%row = pto.subview %a[%i, %c0]\npto.tload ins(%view : V) outs(%row : T)", ["pads"]),
        ("%row = pto.subview %a[%i, %c0]\npto.tload ins(%view : V) outs(%a : T)", []),
    ],
)
def test_only_odd_splits_and_loads_of_a_part_are_the_simulators_faults(emitted, words):
    assert [each.split()[0] for each in wrong_instructions(emitted)] == words


def test_a_plain_entry_with_a_helper_can_be_called(driver, forked, runtime, tmp_path):
    case = subject(tmp_path, PLAIN_ENTRY, platform="a2a3", device=3)
    assert case.agrees(forked(driver.execute, case).tensors)


@pytest.mark.parametrize(
    ("platform", "times", "metrics"),
    [
        ("a2a3", [7.5, 8.0], {Metric("device_time", "us", False): (7.5, 8.0)}),
        ("a2a3", [0.0, 0.0], {}),
        ("a2a3sim", [0.0, 0.0], {}),
    ],
)
def test_device_times_are_the_latency_unless_they_are_zero(
    driver, forked, runtime, tmp_path, monkeypatch, platform, times, metrics
):
    from pypto.runtime import BenchmarkStats

    def benchmark(_compiled, _arguments, *, rounds, warmup, config):
        assert (config.platform, config.device_id) == (platform, 3)
        return BenchmarkStats(device_wall_us=times, rounds=rounds, warmup=warmup)

    monkeypatch.setattr("pypto.runtime.benchmark", benchmark)
    assert forked(driver.measure, subject(tmp_path, module(), platform=platform, device=3)) == metrics
