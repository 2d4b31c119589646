"""Seeded damage to real compiler output gives a result or a located error, and never another exception."""

import random
import re
import shutil

import pytest

from fuzzgen.emulator import Fault, Malformed, Unsupported, machine, run
from tests.emulator.recorded import RECORDINGS, arguments
from tests.emulator.snippets import Kernel, counting, run_entry

TRIALS = 100
_WORD = re.compile(r"[%\w.]+|\S")
_ODD = [
    "",
    "0",
    "-1",
    "7",
    "9" * 12,
    "9" * 5000,
    "1e999",
    "0.5",
    "{",
    "}",
    "(",
    '"',
    "\0",
    "é",
    "²",
    "i1",
    "f32",
]


def damage(text, rng):
    lines = text.split("\n")
    here, there = rng.randrange(len(lines)), rng.randrange(len(lines))
    match rng.randrange(8):
        case 0:
            return text[: rng.randrange(len(text))]
        case 1:
            return "\n".join(lines[:here] + lines[here + 1 :])
        case 2:
            return "\n".join([*lines[:here], lines[there], *lines[here:]])
    # A word of the same sort most often gets past the parser and into the interpreter.
    words = list(_WORD.finditer(text))
    old = rng.choice([word for word in words if len(word[0]) > 1 or word[0].isdigit() or rng.random() < 0.2])
    alike = [word[0] for word in words if word[0][0] == old[0][0] or (word[0] + old[0]).isdigit()]
    new = rng.choice(rng.choice([_ODD, alike, alike, [word[0] for word in words]]))
    return text[: old.start()] + new + text[old.end() :]


@pytest.mark.parametrize("name", ["ragged", "blocks"])
@pytest.mark.parametrize("suffix", ["pto", "cpp", "json"])
def test_damage_gives_a_result_or_a_located_error(tmp_path, monkeypatch, name, suffix):
    monkeypatch.setattr(machine, "ITERATION_LIMIT", 30)
    folder = shutil.copytree(RECORDINGS / name, tmp_path / name)
    files, rng, refused = sorted(folder.rglob(f"*.{suffix}")), random.Random(name + suffix), 0
    for _ in range(TRIALS):
        path = rng.choice(files)
        text = path.read_text()
        path.write_text(damage(text, rng), encoding="utf-8")
        try:
            run(folder, *arguments(name))
        except (Fault, Malformed, Unsupported) as error:
            refused += 1
            assert (folder / error.file).is_file() and str(error).startswith(error.file)
            assert error.line > 0 or suffix == "json"
        except ValueError as error:
            assert suffix == "json" and " takes " in str(error)
        path.write_text(text)
    assert refused > TRIALS // 10


def test_a_bad_kernel_line_is_named(tmp_path):
    k = Kernel(counting())
    k.add("%t = pto.alloc_tile addr 0")
    with pytest.raises(Malformed, match=r"k\.pto:6: malformed: pto\.alloc_tile: its operands"):
        k.run(tmp_path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("int64_t i = ;", "expected an expression"),
        ("int64_t i = " + "(" * 5000, "nested too deeply"),
        ("int64_t i = 1" + " + 1" * 5000 + ";", "nested too deeply"),
    ],
    ids=["missing", "deep", "long"],
)
def test_a_bad_orchestration_line_is_named(tmp_path, body, message):
    with pytest.raises(Malformed, match=rf"main\.cpp:2: malformed: {message}"):
        run_entry(tmp_path, body, counting())
