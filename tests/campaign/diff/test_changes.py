import subprocess
from pathlib import Path

import pytest

from fuzzgen.campaign.diff.changes import read_changes
from fuzzgen.errors import InputError

OLD = "void First() {\n  a;\n}\nvoid Second() {\n  b;\n  c;\n  d;\n  e;\n}\n"


def git(words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", *words.split()]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init -q")
    for text in (OLD, OLD.replace("b;", "x;").replace("  d;\n", "")):
        Path("a b.cpp").write_text(text)
        git("add .")
        git("commit -qm t")


def described(source):
    (file,) = read_changes(source, [Path("/"), Path.cwd()])
    return file.path, sorted(file.lines), {edit.heading for edit in file.edits}


EXPECTED = "a b.cpp", [5, 7], {"void Second() {"}


def test_a_range_gives_the_lines_and_the_definitions_that_changed():
    git("config diff.noprefix true")
    assert described("HEAD^1..HEAD") == EXPECTED


@pytest.mark.parametrize("command", ["diff HEAD^1", "show", "format-patch --stdout -1"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_saved_diff_gives_the_same(command, encoding, newline):
    Path("saved").write_bytes(git(command).replace("\n", newline).encode(encoding))
    assert described("saved") == EXPECTED


def test_a_list_of_paths_gives_only_paths():
    Path("saved").write_text("./src\\a.cpp \r\n\r\nsrc/a.cpp")
    assert described("saved") == ("src/a.cpp", [], set())


@pytest.mark.parametrize(
    ("source", "text", "words"),
    [
        ("HEAD~5..HEAD", "", "fetch-depth"),
        ("--output=x..y", "", "no such range"),
        ("missing", "", "missing"),
        ("saved", "a.cpp\nM\tb.cpp\n", "saved:2"),
        ("saved", "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\nwords\n", "not a valid diff"),
    ],
)
def test_what_is_no_change_is_refused(source, text, words):
    Path("saved").write_text(text)
    with pytest.raises(InputError, match=words):
        described(source)
