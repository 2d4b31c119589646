"""`run` on real compiler output, and what it takes as arguments."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fuzzgen.emulator import Fault, Malformed, errors, run
from tests.emulator.recorded import RECORDINGS, arguments


def centred(x, scale):
    return (x - x.max(axis=1, keepdims=True)) * scale


def test_the_miscompiled_swap_shows_as_wrong_values():
    a, b, out = arguments("swap")
    run(RECORDINGS / "swap", a, b, out)
    # Three swaps must give b above a.
    np.testing.assert_array_equal(out, np.vstack([a, b]))


def test_a_while_over_a_dynamic_dimension_handles_the_tail():
    x, scale, out = arguments("ragged")
    run(str(RECORDINGS / "ragged"), x, scale, out)
    np.testing.assert_array_equal(out.astype(np.float32), centred(x, scale))


def test_orchestration_branches_between_a_mixed_and_a_vector_kernel():
    a, b, flags, out = arguments("blocks")
    run(RECORDINGS / "blocks", a, b, flags, out)
    product = a @ b.T
    np.testing.assert_array_equal(out, np.vstack([product[:16] @ b + 1, -product[16:]]))


def test_cost_is_the_same_each_time_and_grows_with_the_work():
    x, scale, out = arguments("ragged")
    cost = run(RECORDINGS / "ragged", x, scale, out)
    assert cost == run(RECORDINGS / "ragged", -x, scale, out)
    assert cost.total > run(RECORDINGS / "ragged", x[:8], scale, out[:8]).total


@pytest.mark.parametrize("contiguous", [True, False])
def test_torch_tensors_are_updated_in_place(contiguous):
    import torch

    x, scale, _ = arguments("ragged")
    out = torch.zeros(19, 16, dtype=torch.bfloat16)
    out = out if contiguous else out.T.contiguous().T
    run(RECORDINGS / "ragged", torch.tensor(x, requires_grad=True), scale, out)
    np.testing.assert_array_equal(out.float().numpy(), centred(x, scale))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, s, o: (x, o), r"takes 3 arguments \(x.*, scale.*, out.*\), not 2"),
        (lambda x, s, o: (x.astype(np.float64), s, o), "elements of float32, not float64"),
        (lambda x, s, o: (x[:, :8], s, o), r"the shape \[-1, 16\], not \[19, 8\]"),
        (lambda x, s, o: (x.tolist(), s, o), "a NumPy array or a torch tensor, not list"),
        (lambda x, s, o: (x, "1", o), "a number of float32, not str"),
        (lambda x, s, o: (x, s, np.broadcast_to(o[0], o.shape)), "read-only"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        run(RECORDINGS / "ragged", *change(*arguments("ragged")))


def test_a_kernel_that_is_never_called_must_build_too(tmp_path):
    folder = shutil.copytree(RECORDINGS / "swap", tmp_path / "swap")
    text = next(folder.rglob("*.pto")).read_text()
    (folder / "kernels" / "unused.pto").write_text(text.replace("arith.constant 0 : i64", "arith.constant 4 : i64"))
    with pytest.raises(Fault, match=r"unused\.pto.*must be aligned"):
        run(folder, *arguments("swap"))


@pytest.mark.parametrize(("operand", "error"), [("", Fault), ("#new_syntax", Malformed)])
def test_no_assembler_takes_an_empty_operand_but_one_may_take_other_text(tmp_path, operand, error):
    folder = shutil.copytree(RECORDINGS / "swap", tmp_path / "swap")
    kernel = next(folder.rglob("*.pto"))
    kernel.write_text(re.sub(r"(pto\.tstore ins\()%\w+", rf"\1{operand}", kernel.read_text()))
    with pytest.raises(error, match="an operand is"):
        run(folder, *arguments("swap"))


def test_a_folder_without_a_program_is_named(tmp_path):
    with pytest.raises(Malformed, match=r"expected one `\.cpp` file in .*orchestration, found 0"):
        run(tmp_path)


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(errors, "SIZE_LIMIT", 100)
    with pytest.raises(Malformed, match="larger than the limit"):
        run(RECORDINGS / "swap", *arguments("swap"))


def test_a_bom_and_crlf_change_nothing(tmp_path):
    folder = shutil.copytree(RECORDINGS / "blocks", tmp_path / "copy")
    for path in folder.rglob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert run(folder, *arguments("blocks")) == run(RECORDINGS / "blocks", *arguments("blocks"))


def test_the_emulator_imports_neither_torch_nor_the_rest_of_fuzzgen():
    code = "import sys, fuzzgen.emulator; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "torch" not in modules
    assert {name.split(".")[1] for name in modules if name.startswith("fuzzgen.")} == {"emulator"}
