import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.hardware.dumps.log import read_outputs

LINE = "output index=0 name=cls_8 bytes=25600 stride=16 type=0 dims=1,1600,1"


@pytest.mark.parametrize(
    "data",
    [
        f"[12:00:01] INFO {LINE}, ok\r\n".encode(),
        f"\x1b[32m{LINE}\x1b[0m".encode(),
        LINE.replace(" ", "\t").replace(",", ", ").replace("output", "Output").encode(),
        f"\0boot\n{LINE}\n".encode(),
        f"\0boot.\n{LINE}\n".encode(),
        b"\0" * 300 + LINE.encode() + b"\0",
        LINE.encode("utf-16"),
        f"模型加载成功\n{LINE}".encode("gbk"),
    ],
)
def test_an_output_line_is_found_however_the_log_was_captured(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    (output,) = read_outputs(tmp_path / "log")
    assert (output.name, output.size, output.stride, output.shape) == ("cls_8", 25600, 16, (1, 1600, 1))


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, len(LINE)), st.integers(0, 5), st.text("09,= -\n²x", max_size=25))
def test_an_edited_line_is_consistent_or_refused_with_its_place(tmp_path_factory, at, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "edited.log"
    path.write_text(LINE[:at] + inserted + LINE[at + cut :], encoding="utf-8")
    try:
        (output,) = read_outputs(path)
    except InputError as error:
        assert str(error).startswith(f"{path}:")
    else:
        assert 0 < output.rows * output.row_bytes <= output.size
