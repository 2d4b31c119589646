"""Reading text in any usual encoding, and writing files without harm to what is there."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from fuzzgen.errors import InputError
from fuzzgen.store.files import MEBIBYTE, check_writable, parse_json, read_text, write_text

ENGLISH = "# The default settings for the nightly run of the compiler\n" * 40
CHINESE = ["两个内核串联", "测试", "注释", "測試"]
WESTERN = ["café au lait", "Müller, José", "1\xa0234", "“quoted”"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(data):
    Path("file").write_bytes(data)
    return read_text(Path("file"), MEBIBYTE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("before", ["", ENGLISH], ids=["short", "long"])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *((encoding, CHINESE + WESTERN) for encoding in ["utf-8", "utf-8-sig", "utf-16"]),
        ("gbk", CHINESE),
        ("cp1252", WESTERN),
    ],
)
def test_text_reads_the_same_in_every_usual_encoding(before, encoding, words):
    for word in words:
        text = f"{before}name: a\ndescription: {word}\n"
        assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("start", ["BM_", "MZ", "%PDF-", "# coding: utf-16\n", "\x1b[32mok\x1b[0m\n" * 30])
def test_text_is_not_taken_for_another_format(encoding, start):
    assert read(f"{start}卷积,1\n".encode(encoding)) == f"{start}卷积,1\n"


def test_an_empty_file_is_read_without_a_warning(caplog):
    assert (read(b""), caplog.messages) == ("", [])


@pytest.mark.parametrize("count", [1, 2, 500])
@pytest.mark.parametrize("line", ["boot ok\noutput index=0\n", "启动完成\noutput index=0\n"])
def test_nul_bytes_hide_no_line(count, line):
    text = "\0" * count + line
    assert read(text.encode()) == text


def test_a_file_in_two_encodings_says_how_it_was_read(caplog):
    read("name: 卷积测试\n".encode())
    assert not caplog.messages
    read("name: 卷积测试\n".encode() + "# 注释\n".encode("gbk"))
    assert caplog.messages == ["file: read as gb18030. If a name looks wrong, save it as UTF-8."]


def test_a_letter_far_into_a_file_is_read():
    text = "x\n" * 300_000 + "卷积"
    assert read(text.encode()) == text


def test_a_repeated_json_key_is_refused_at_any_depth():
    with pytest.raises(InputError, match="f: the key 'a' is repeated"):
        parse_json('[{"b": {"a": 1, "c": 2, "a": 3}}]', "f")


@pytest.mark.parametrize("exists", [True, False])
def test_a_symbolic_link_is_written_through(exists):
    Path("real").mkdir()
    if exists:
        Path("real/file").write_text("old")
    Path("link").symlink_to("real/file")
    write_text(Path("link"), "new")
    assert Path("link").is_symlink() and Path("real/file").read_text() == "new"


def test_a_pipe_is_written_to_and_stays():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    check_writable(Path("pipe"))
    write_text(Path("pipe"), "new")
    assert os.read(reader, 10) == b"new" and Path("pipe").is_fifo()
    os.close(reader)


def test_standard_output_keeps_its_order_when_it_is_a_file():
    code = "from fuzzgen.store.files import *; print('a'); write_text(Path('/dev/stdout'), 'b\\n'); print('c')"
    with Path("log").open("w") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert Path("log").read_text() == "a\nb\nc\n"


def test_a_replaced_file_keeps_its_permissions_and_nothing_is_left_beside_it():
    path = Path("x" * 250)
    path.write_text("old")
    path.chmod(0o600)
    check_writable(path)
    assert path.read_text() == "old"
    write_text(path, "new")
    assert (stat.S_IMODE(path.stat().st_mode), list(Path().iterdir())) == (0o600, [path])


@pytest.mark.parametrize("name", ["file/below", "folder", "loop", "x" * 300])
@pytest.mark.parametrize("action", [check_writable, lambda path: write_text(path, "")])
def test_a_path_that_cannot_be_written_is_named(name, action):
    Path("file").touch()
    Path("folder").mkdir()
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=f"{name}: cannot write it"):
        action(Path(name))
