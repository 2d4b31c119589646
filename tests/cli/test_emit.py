"""`fuzzgen emit`: what it writes, and what it leaves alone."""

import ast
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.errors import InputError
from fuzzgen.generate.emit.folder import replace_modules
from fuzzgen.generate.emit.module import read_module


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text("shape: [16, 32]\nnum_kernels: 1\ncases: [{name: a, num_instances: 2}, {name: b}]")


def emit(*arguments, status=0):
    result = CliRunner().invoke(main, ["emit", "--config", "c.yaml", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def files(folder="generated"):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def in_new_python(commands, **environment):
    """Runs the commands in one process, and gives the modules that it imported."""
    code = "import sys; from fuzzgen.cli import main\n"
    code += "".join(f"main({command.split()}, standalone_mode=False)\n" for command in commands)
    code += "print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_the_bytes_do_not_depend_on_the_hash_seed_and_no_compiler_or_torch_is_imported():
    Path("r.json").write_text(json.dumps({"results": {"a": 1.0}}))
    for seed in "12":
        commands = [f"emit --config all --count 10 --target {each} --out {each}{seed}" for each in ("pl", "cann")]
        imported = in_new_python([*commands, "--help", "judge --old r.json --new r.json"], PYTHONHASHSEED=seed)
        assert "fuzzgen.latency_judge.rules" in imported and not {"torch", "pypto"} & imported
    assert len(files("pl1")) == 10 and files("pl1") == files("pl2") and files("cann1") == files("cann2")


def test_a_case_does_not_depend_on_the_count():
    assert "Wrote 3 " in emit()
    few = files()
    emit("--count", "7")
    assert len(files()) == 7 and few.items() <= files().items()


@pytest.mark.parametrize("config", ["c.yaml", "测试 配置.yaml", "it's a\\b.yaml", "coding=gbk.yaml", "coding: x.yaml"])
def test_the_command_in_a_header_makes_the_module_again(config):
    Path("c.yaml").rename(config)
    emit("--config", config, "--seed", "9", "--target", "cann")
    for name, text in files().items():
        command = shlex.split(text.decode().splitlines()[1].partition(": fuzzgen ")[2])
        assert CliRunner().invoke(main, [*command, "--out", "again"]).exit_code == 0
        assert files("again")[name] == text


def test_emitting_again_replaces_only_its_own_untouched_files():
    emit()
    edited, copied, stale = sorted(Path("generated").iterdir())
    edited.write_text(edited.read_text() + "# mine\n")
    Path("generated/test_keep.py").write_bytes(copied.read_bytes())
    Path("generated/test_mine_0123456789.py").write_bytes(b"\xff\0def test(): pass")
    Path("generated/notes.txt").write_text("mine")
    kept = {name: text for name, text in files().items() if name not in (copied.name, stale.name)}
    for seed in "10":
        assert f"kept {edited}" in emit("--seed", seed)
        assert kept.items() <= files().items()
        assert stale.exists() == (seed == "0")
    assert len(files()) == len(kept) + 2


def test_nothing_changes_when_a_case_cannot_be_made():
    def modules():
        yield "a_0123456789", "text"
        raise InputError("no valid case")

    emit()
    before = files()
    with pytest.raises(InputError):
        replace_modules(Path("generated"), modules())
    assert files() == before


def test_bad_input_gives_status_2_and_writes_nothing():
    assert "c.yaml: cannot write there" in emit("--out", "c.yaml", status=2)
    assert "--count" in emit("--count", "1000001", status=2)
    Path("c.yaml").write_text("name: a\nmode: x")
    assert "error: c.yaml:2: mode:" in emit(status=2)
    assert not Path("generated").exists()


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_a_name_a_description_and_a_path_stay_text(target):
    text = "../\"\"\"'''\\\r\nmarker()\u2028{{ 7 * 7 }} 测试\nCASE = 'x' # coding: utf-7"
    config = Path("coding:utf-7\nmarker().yaml")
    config.write_text(json.dumps({"name": text, "description": text, "shape": [16, 32]}))
    emit("--config", str(config), "--target", target)
    (path,) = Path("generated").iterdir()
    tree = ast.parse(path.read_bytes())
    assert not any(isinstance(node, ast.Name) and node.id == "marker" for node in ast.walk(tree))
    case = read_module(path).unedited().case
    assert (case.label, case.description) == (text, text)


@pytest.mark.parametrize("options", [["--target", "cann"], ["--target", "pl"], ["--target", "pl", "--harness"]])
def test_a_renamed_or_linked_module_is_kept_even_with_its_hash(options):
    emit(*options)
    first, second, untouched = sorted(Path("generated").iterdir())
    renamed = first.rename(first.with_name(first.name.replace("test_", "test_keep_")))
    second.symlink_to(second.rename("elsewhere.py").resolve())
    emit(*options, "--seed", "1")
    assert renamed.exists() and second.is_symlink() and not untouched.exists()
