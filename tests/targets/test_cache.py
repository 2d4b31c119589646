import pytest

from fuzzgen.targets.cache import install, is_intact


def build(folder):
    (folder / "built").mkdir()
    (folder / "built" / "prelude.h.gch").write_bytes(b"whole")
    return folder / "built"


@pytest.mark.parametrize("damage", [lambda file: file.write_bytes(b"wh"), lambda file: file.unlink()])
def test_a_damaged_build_is_noticed_and_built_again(tmp_path, capsys, damage):
    target = tmp_path / "support"
    install(target, build, "it")
    install(target, None, "it")
    damage(target / "prelude.h.gch")
    assert not is_intact(target)
    install(target, build, "it")
    assert (target / "prelude.h.gch").read_bytes() == b"whole" and "damaged" in capsys.readouterr().err
