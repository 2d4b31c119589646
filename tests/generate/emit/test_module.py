"""What counts as an edit of a generated module."""

import ast

import pytest

from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import module_text, read_module
from fuzzgen.generate.program import validate
from tests.cases import doubling

CASE = doubling()
TEXT = module_text(validate(CASE), "by hand")
HEADER = TEXT.partition("\n")[0]


@pytest.fixture
def read(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "test_a.py").write_bytes(text.encode(encoding))
        return read_module(tmp_path / "test_a.py")

    return saved


LAYOUTS = {
    "untouched": TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "comments": f"# A licence\n{TEXT}# A note\n",
    "reformatted": f"{HEADER}\n{ast.unparse(ast.parse(TEXT))}",
    "wrapped": TEXT.replace("\nCASE = ", "\nCASE = (\n    ").replace("\nDIGEST", "\n)\nDIGEST"),
}
EDITS = {
    "op": TEXT.replace("pl.mul(", "pl.add("),
    "golden": TEXT.replace("torch.mul(", "torch.add("),
    "tolerance": TEXT.replace("ATOL = ", "ATOL = 1 + "),
    "case": TEXT.replace('"scalar":2.0', '"scalar":3.0'),
    "no case": TEXT.partition("\nCASE = ")[0],
    "appended code": f"{TEXT}ATOL = 1\n",
    "code in place of the digest": TEXT.partition("DIGEST")[0] + "golden = None\n",
    "syntax error": TEXT.replace("def golden(", "def golden(("),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_comments_and_encoding_are_no_edit(read, layout, encoding):
    assert read(LAYOUTS[layout], encoding).unedited().case == CASE


@pytest.mark.parametrize("edit", EDITS)
def test_any_change_of_the_code_is_an_edit(read, edit):
    assert read(EDITS[edit]).unedited() is None


def test_a_module_without_a_header_or_of_a_later_format_is_refused(read):
    with pytest.raises(InputError, match="line is missing"):
        read(TEXT.replace(HEADER, ""))
    with pytest.raises(InputError, match="Upgrade fuzzgen"):
        read(TEXT.replace("module format 1", "module format 99"))
