import pytest

from fuzzgen.errors import InputError
from fuzzgen.store.settings import NAME, VARIABLE, Changes, add_changes, read_settings, settings_file

ROWS = Changes(names={'pl.cast(mode="rint")': "even"}, order={"pl.slice": ["x", "y"]}, off=["pl.tri"])


def test_rows_are_added_and_all_that_a_person_wrote_stays(tmp_path):
    file = tmp_path / NAME
    before = '# Ours.\n[dialect.names]\n"pl.exp" = "pl.exponential"  # Since the spring.\n'
    file.write_text(before)
    add_changes(file, ROWS)
    add_changes(file, ROWS | Changes(off=["pl.sin"]))
    assert all(line in file.read_text() for line in before.splitlines())
    assert read_settings(file).dialect == Changes(names={"pl.exp": "pl.exponential"}) | ROWS | Changes(off=["pl.sin"])


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gb18030", "\n")])
def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(tmp_path, encoding, line_end):
    text = '# 编译器改过名字的指令都记在这里\n[dialect]\noff = ["pl.tri"]'
    (tmp_path / NAME).write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_settings(tmp_path / NAME).dialect == Changes(off=["pl.tri"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[dialect\n", "not valid TOML: .* line 1"),
        ("[dialect]\nof = []", "dialect.of: Extra"),
        ("[dialects]", "dialects: Extra"),
        ('[dialect]\noff = "pl.tri"', "dialect.off: .* list"),
        ('[dialect.names]\n"pl.exp" = "os.system(1)"', "dialect.names.pl.exp: "),
        ('[dialect.names]\npl.exp = "pl.e"', "in quotes"),
        ("format = 2", "Upgrade fuzzgen"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / NAME).write_text(text)
    with pytest.raises(InputError, match=f"{NAME}: .*{message}"):
        read_settings(tmp_path / NAME)


def test_the_named_file_comes_first_then_the_compilers_and_then_that_of_the_working_folder(tmp_path, monkeypatch):
    package, work = tmp_path / "compiler/python/pypto", tmp_path / "work"
    for folder in (package, work, tmp_path / "compiler/.git", work / ".git"):
        folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(work)
    monkeypatch.delenv(VARIABLE, raising=False)
    (tmp_path / NAME).touch()
    assert settings_file([package]) is None
    for folder in (work, tmp_path / "compiler"):
        (folder / NAME).touch()
        assert settings_file([package]) == folder / NAME
    monkeypatch.setenv(VARIABLE, str(tmp_path / NAME))
    assert settings_file([package]) == tmp_path / NAME
