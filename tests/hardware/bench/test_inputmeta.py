import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.hardware.bench.inputmeta import Port, read_ports
from tests.hardware.bench.mock_board import INPUTMETA


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_the_ports_of_every_database_are_read_however_the_file_was_saved(tmp_path, encoding):
    text = "# 模型的输入\n" + INPUTMETA.replace("shape", "Shape")
    (tmp_path / "m.yml").write_text(text, encoding=encoding, newline="\r\n")
    expected = [Port("image", (1, 3, 4, 4)), Port("mask", (1, 4)), Port("ids", (2,))]
    assert read_ports(tmp_path / "m.yml") == expected


def test_a_lid_is_the_text_that_was_written(tmp_path):
    (tmp_path / "m.yml").write_text(INPUTMETA.replace("image", "007").replace("mask", "1.10"))
    assert [port.lid for port in read_ports(tmp_path / "m.yml")] == ["007", "1.10", "ids"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "input_meta.databases must be a list"),
        ("a:\n\tb: 1", "m.yml:2: not valid YAML"),
        ("a: 2020-13-01", "not valid YAML"),
        (INPUTMETA.replace("lid: ids, ", ""), "databases[1].ports[0].lid must"),
        (INPUTMETA.replace("[2]", "2"), "shape must be a list"),
        (INPUTMETA.replace("[1, 4]", "[0, 4]"), "databases[0].ports[1].shape[0] must"),
        (INPUTMETA.replace("[2]", "[100000, 100000]"), "larger than the limit"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, text, cause):
    (tmp_path / "m.yml").write_text(text)
    with pytest.raises(InputError) as raised:
        read_ports(tmp_path / "m.yml")
    assert cause in str(raised.value)


PIECES = st.sampled_from([*"[]{}:,-?\n\t \"'0.\0", "&a ", "*a", "!!int ", "!!bool ", "<<: ", "~", "true"])


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, len(INPUTMETA)), st.integers(0, 8), st.lists(PIECES, max_size=3))
def test_an_edited_file_gives_ports_or_a_message(tmp_path_factory, at, cut, pieces):
    path = tmp_path_factory.getbasetemp() / "edited.yml"
    path.write_text(INPUTMETA[:at] + "".join(pieces) + INPUTMETA[at + cut :])
    try:
        ports = read_ports(path)
    except InputError as error:
        assert str(error).startswith(f"{path}:")
    else:
        assert ports and all(port.size > 0 for port in ports)
