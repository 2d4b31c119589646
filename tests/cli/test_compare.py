import errno
import json
import os
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.hardware.dumps import compare as dumps
from fuzzgen.hardware.dumps import npz

VALUES = np.arange(1, 7, dtype="<f4").reshape(1, 2, 3)
LINE = "output index=0 name=y bytes=32 stride=16 type=0 dims=1,2,3"
REPORT = Path("reports/report.json")
TYPES = ["f4", "f2", "i1", "i4", "u1", None, "i2", "u2", "u4", "i8", "u8", "f8", "?"]


@pytest.fixture(autouse=True)
def matching_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("ref.npz", y=VALUES)
    Path("log").write_text(f"starting\n{LINE}\n")
    dump(VALUES)


def dump(values, padding=4, index=0):
    """The padding reads as NaN, so taking it for data is refused."""
    rows = values.reshape(-1, values.shape[-1])
    data = b"".join(row.tobytes() + b"\xff" * padding for row in rows)
    Path(f"out_{index}.bin").write_bytes(data)
    return f"bytes={len(data)} stride={len(data) // len(rows)}"


def compare(*arguments):
    files = ["--reference", "ref.npz", "--log", "log", "--prefix", "out", "--output", str(REPORT)]
    return CliRunner().invoke(main, ["compare", *files, *arguments], catch_exceptions=False)


def report():
    return json.loads(REPORT.read_text())


def assert_refused(cause, *arguments):
    result = compare(*arguments)
    assert result.exit_code == 2
    assert cause in result.output
    assert not REPORT.parent.exists()


def test_the_report_is_printed_and_saved():
    dump(np.where(VALUES == 5, 8, VALUES))
    result = compare()
    assert (result.exit_code, json.loads(result.output)) == (0, report())
    (output,) = report()["outputs"]
    assert (output["name"], output["shape"], output["worst_index"]) == ("y", [1, 2, 3], [0, 1, 1])
    assert (output["mae"], output["rmse"], output["max_abs"]) == (0.5, 1.5**0.5, 3)
    assert output["cosine"] == pytest.approx(106 / (91 * 130) ** 0.5)
    assert (report()["atol"], report()["within_atol"]) == (None, None)
    assert "not task accuracy" in report()["note"]


@pytest.mark.parametrize(
    ("arguments", "within_atol", "status"),
    [
        ("--atol 3", True, 0),
        ("--atol 2.9", False, 1),
        ("--atol 0", False, 1),
        ("--rtol 0.5", None, 0),
        ("--rtol 0.4", None, 1),
        ("--atol 1 --rtol 0.4", False, 0),
    ],
)
def test_the_tolerances_decide_the_exit_status(arguments, within_atol, status):
    dump(VALUES * 1.5)
    assert compare(*arguments.split()).exit_code == status
    assert (report()["within_atol"], report()["within_tolerance"]) == (within_atol, status == 0)


def test_every_type_is_read_and_matched_by_name():
    arrays, lines = {}, []
    for code, dtype in enumerate(TYPES):
        if dtype:
            values = np.array([[-3, 0], [100, 1]]).astype(f"<{dtype}")
            arrays[f"t{code}"] = values.astype(np.float64)
            lines.append(f"output index={code} name=t{code} {dump(values, 3, code)} type={code} dims=2,2,")
    np.savez_compressed("ref.npz", **arrays)
    Path("log").write_text("\n".join(reversed(lines)))
    assert compare("--atol", "0").exit_code == 0
    assert len(report()["outputs"]) == 12


@pytest.mark.parametrize("piece", [2, 6, 16, 8192])
@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, lambda a: a.astype(">f8")])
def test_the_size_of_a_piece_and_the_layout_of_the_reference_change_nothing(monkeypatch, piece, store):
    monkeypatch.setattr(dumps, "_PIECE", piece)
    values = np.arange(105, dtype="<f4").reshape(3, 5, 7)
    np.savez("ref.npz", y=store(values))
    Path("log").write_text(f"output index=0 name=y {dump(values + (values == 103))} type=0 dims=3,5,7")
    compare()
    (output,) = report()["outputs"]
    assert (output["worst_index"], output["mae"]) == ([2, 4, 5], 1 / 105)


def test_an_existing_report_is_kept():
    compare()
    before = REPORT.read_bytes()
    assert compare("--atol", "1").exit_code == 2
    assert REPORT.read_bytes() == before


@pytest.mark.parametrize("option", ["--atol", "--rtol"])
@pytest.mark.parametrize("value", ["-1", "nan", "inf"])
def test_a_negative_or_non_finite_tolerance_is_refused(option, value):
    assert_refused("finite and not negative", option, value)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("nothing here", "no output line"),
        (LINE.replace("name=y", "name=z"), "'z' is missing from ref.npz"),
        (LINE.replace("name=y", "name="), "the name is missing"),
        (f"{LINE}\n{LINE.replace('index=0', 'index=1')}", "log:2: the name 'y' is repeated"),
        (f"{LINE}\n{LINE.replace('name=y', 'name=z')}", "log:2: the index 0 is repeated"),
        (LINE.replace("1,2,3", ""), "dims must be"),
        (LINE.replace("1,2,3", "1,0,3"), "dims must be"),
        (LINE.replace("bytes=32", "bytes=48"), "out_0.bin: its size is 32"),
        (LINE.replace("stride=16", "stride=8"), "wider than stride"),
        (LINE.replace("stride=16", "stride=20"), "exceed bytes"),
        (LINE.replace("1,2,3", "2,3"), "has the shape [2, 3], but [1, 2, 3]"),
        (LINE.replace("type=0", "type=5"), "unknown type 5"),
        (LINE.replace("index=0", "index=1"), "out_1.bin: cannot read it"),
        (f"{LINE}\n{LINE[:30]}", "log:2: an output line must have"),
    ],
)
def test_a_log_that_does_not_fit_is_refused(log, cause):
    Path("log").write_text(log)
    assert_refused(cause)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"y": VALUES, "z": VALUES}, "'z' is only in the NPZ"),
        ({"y": VALUES.astype(object)}, "pickled"),
        ({"y": VALUES.astype(complex)}, "not real numbers"),
        ({"y": np.where(VALUES == 6, np.inf, VALUES)}, "ref.npz: 'y' is inf at [0, 1, 2]"),
        ({"y": np.full((1, 2, 3), 1e200)}, "beyond the limit"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(arrays, cause):
    np.savez("ref.npz", **arrays)
    assert_refused(cause)


def test_a_name_that_the_reference_repeats_is_refused():
    with zipfile.ZipFile("ref.npz", "a") as archive:
        archive.writestr("y", archive.read("y.npy"))
    assert_refused("the name 'y' is repeated")


def test_a_non_finite_output_is_refused():
    dump(np.where(VALUES == 2, np.nan, VALUES))
    assert_refused("out_0.bin: 'y' is nan at [0, 0, 1]")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_reference_is_refused_or_read_rightly(save):
    save("ref.npz", y=VALUES)
    sound, rng, statuses = Path("ref.npz").read_bytes(), np.random.default_rng(0), set()
    for at in range(len(sound)):
        Path("ref.npz").write_bytes(sound[:at] + rng.bytes(1) + sound[at + 1 :])
        statuses.add(compare("--atol", "0").exit_code)
        REPORT.unlink(missing_ok=True)
    assert statuses == {0, 2}


def test_the_reference_is_opened_once_however_many_outputs_there_are():
    np.savez("ref.npz", **{f"y{index}": VALUES for index in range(5)})
    lines = [f"output index={index} name=y{index} {dump(VALUES, 4, index)} type=0 dims=1,2,3" for index in range(5)]
    Path("log").write_text("\n".join(lines))
    with mock.patch.object(npz.zipfile, "ZipFile", wraps=zipfile.ZipFile) as opened:
        assert compare("--atol", "0").exit_code == 0
    assert opened.call_count == 1


def test_a_full_temporary_folder_is_not_blamed_on_the_reference():
    np.savez("ref.npz", y=np.asfortranarray(VALUES))
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch.object(npz.tempfile, "TemporaryFile", side_effect=full):
        result = compare()
    assert result.exit_code == 3 and "temporary folder: No space left" in result.output


def test_the_report_can_go_through_a_new_link_or_into_a_pipe():
    Path("link").symlink_to("real.json")
    assert compare("--output", "link").exit_code == 0
    assert Path("link").is_symlink() and json.loads(Path("real.json").read_text())["outputs"]
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert compare("--output", "pipe").exit_code == 0
        assert json.load(pipe)["outputs"]
