from fuzzgen.targets.identity import build_of, git


def package_in(folder):
    (folder / "pypto").mkdir()
    (folder / "pypto" / "__init__.py").write_text("")
    (folder / "pypto" / "core.so").write_bytes(b"1")
    return folder / "pypto"


def test_the_fingerprint_follows_the_code_and_not_its_place_or_its_bytecode(tmp_path):
    package = package_in(tmp_path)
    before = build_of([package]).fingerprint
    package = package.rename(tmp_path / "moved")
    (package / "a.pyc").write_bytes(b"")
    assert build_of([package]).fingerprint == before
    (package / "core.so").write_bytes(b"2")
    assert build_of([package]).fingerprint != before


def test_the_commit_is_that_of_a_checkout_that_tracks_the_package(tmp_path):
    package = package_in(tmp_path)
    git(tmp_path, "init")
    git(tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m", "first")
    assert build_of([package]).commit is None
    git(tmp_path, "add", ".")
    assert len(build_of([package]).commit) == 40
